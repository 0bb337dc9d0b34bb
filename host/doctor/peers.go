package doctor

import (
	"context"
	"errors"
	"net"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/holdfast/holdfast/config"
	"github.com/holdfast/holdfast/host/api"
	"github.com/holdfast/holdfast/host/client"
	"github.com/holdfast/holdfast/host/setup"
)

const dialTimeout = 4 * time.Second

func (e *examination) checkPeers(ctx context.Context) {
	if e.lacksHost() {
		return
	}
	hosts, err := e.host.Hosts(ctx)
	if err != nil {
		e.fail("restart the daemon", "list the hosts: %v", err)
		return
	}
	// A sender calls this host, and is never called.
	peers := slices.DeleteFunc(hosts, func(h api.KnownHost) bool {
		return h.Relation == "self" || h.Relation == "sender" || h.State == "revoked"
	})
	for _, peer := range peers {
		e.checkPeer(ctx, peer)
	}
	replicates := len(e.settings.Replicas) > 0 || slices.ContainsFunc(e.datasets(), func(d config.Dataset) bool { return *d.Replicate })
	if replicates && !slices.ContainsFunc(peers, func(h api.KnownHost) bool { return h.Relation == "counterpart" }) {
		e.fail(`run "holdfast invite standby" on the primary, and "holdfast join TOKEN" on the standby`,
			"the settings ask for replication, and no other system is paired with this one")
	} else if len(peers) == 0 {
		e.ok("this host calls no other")
	}
}

// checkPeer takes the daemon's word where it has one, since that has been through the handshake.
func (e *examination) checkPeer(ctx context.Context, peer api.KnownHost) {
	const reach = "start the daemon there; its host.listen, and any firewall, must let this host in"
	switch peer.State {
	case "reachable":
		e.ok("%s %s answers", peer.Relation, peer.Host)
	case "refusing":
		e.fail("join it again with a new token, or run holdfast hosts revoke "+setup.ShellWord(peer.Host), "%s %s no longer knows this host", peer.Relation, peer.Host)
	case "unreachable":
		e.fail(reach, "%s %s does not answer: %s", peer.Relation, peer.Host, peer.Error)
	default:
		if address, err := firstOpen(ctx, peer.Addresses); err != nil {
			e.fail(reach, "%s %s does not answer: %v", peer.Relation, peer.Host, err)
		} else {
			e.ok("%s %s has its port open, at %s", peer.Relation, peer.Host, address)
		}
	}
}

func firstOpen(ctx context.Context, addresses []string) (string, error) {
	if len(addresses) == 0 {
		return "", errors.New("it has given no address")
	}
	var failures []string
	for _, address := range addresses {
		connection, err := (&net.Dialer{Timeout: dialTimeout}).DialContext(ctx, "tcp", address)
		if err == nil {
			connection.Close()
			return address, nil
		}
		failures = append(failures, err.Error())
	}
	return "", errors.New(strings.Join(failures, "; "))
}

func (e *examination) checkVaults(ctx context.Context) {
	if e.lacksHost() {
		return
	}
	if len(e.status.Vaults) == 0 {
		e.ok("none is configured")
	}
	for _, vault := range e.status.Vaults {
		if vault.State == "absent" || vault.State == "ejected" {
			e.add(Skipped, "plug in one of its disks; a new one needs holdfast vault init "+setup.ShellWord(vault.Vault), "vault %q is %s", vault.Vault, vault.State)
			continue
		}
		limited, cancel := bounded(ctx)
		err := e.host.ProbeVault(limited, vault.Vault)
		cancel()
		switch {
		case client.HasStatus(err, http.StatusNotFound):
			e.fail("mount its disk or, if it is new, run holdfast vault init "+setup.ShellWord(vault.Vault), "vault %q is not at %s", vault.Vault, vault.Place)
		case err != nil:
			e.fail("check that "+vault.Place+" can be reached, and the vault's key and credentials", "vault %q does not open: %v", vault.Vault, err)
		default:
			e.ok("vault %q opens, and is %s", vault.Vault, vault.State)
		}
	}
}
