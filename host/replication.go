package host

import (
	"context"
	"crypto/tls"
	"io"
	"path/filepath"

	"github.com/holdfast/holdfast/actors/entity"
	"github.com/holdfast/holdfast/actors/module"
	"github.com/holdfast/holdfast/actors/replica"
	"github.com/holdfast/holdfast/actors/topology"
	"github.com/holdfast/holdfast/host/memory"
	"github.com/holdfast/holdfast/host/peer"
)

// replicaProtocol names the direct connections that carry replicas.
const replicaProtocol = "replica"

// replicaModules gives a daemon its replication.
func (h *Host) replicaModules(entities *entity.Runtime) []module.Module {
	s, heap := h.server, new(memory.Watch)
	s.Replicas = replica.New(replica.Options{
		Runtime: entities, Workspace: s.Workspace, Settings: s.ReplicaSettings(), Peers: counterparts{s.Topology, s.Peers}, Watch: h.watchReplica,
		State: filepath.Join(h.options.Config.State, "replicas"), Tidy: func() { s.Engine.Nudge(); heap.ReleaseIfQuiet() },
	})
	s.Peers.Accept(replicaProtocol, func(ctx context.Context, connection *tls.Conn, from peer.Peer) {
		s.Replicas.Accept(ctx, direct{connection}, replica.Host{Key: from.Key, Name: from.Name})
	}, topology.Counterpart)

	s.Repository.OnChange(func() { s.Replicas.RefreshSoon(); s.Lookout.Wake() })
	checkpoint := s.Workspace.Checkpoint
	s.Workspace.Checkpoint = func(ctx context.Context, dataset string) error {
		s.Replicas.Checkpoint(dataset)
		return checkpoint(ctx, dataset)
	}
	for _, added := range h.options.Modules.Modules() {
		if user, uses := added.(replica.User); uses {
			user.UseReplicas(s.Replicas)
		}
	}
	return s.Replicas.Modules()
}

// counterparts are the hosts of the other system, as replication sees them.
type counterparts struct {
	topology *topology.Topology
	network  *peer.Network
}

func (c counterparts) Standing() replica.Standing {
	view := c.topology.View()
	standing := view.Standing()
	return replica.Standing{Sends: standing.Sends, Receives: standing.Receives, Epoch: standing.Epoch, Paired: view.System().Partner != ""}
}

func (c counterparts) Receiver(dataset string) (replica.Host, bool) {
	found, known := c.topology.View().Receiver(dataset)
	return replica.Host{Key: found.Key, Name: found.Name}, known
}

func (c counterparts) Dial(ctx context.Context, to replica.Host) (io.ReadWriteCloser, error) {
	found, known := c.topology.View().WithKey(to.Key, topology.Counterpart)
	if !known {
		return nil, topology.ErrNoHost
	}
	connection, err := c.network.Dial(ctx, found, replicaProtocol)
	if err != nil {
		return nil, err
	}
	return direct{connection}, nil
}

func (c counterparts) Admit(from replica.Host, dataset string, epoch uint64) error {
	return c.topology.View().Admit(peer.Peer{Key: from.Key, Name: from.Name}, dataset, epoch)
}

// direct closes without TLS's farewell, which would wait for a peer that has gone. The protocols mark their own ends.
type direct struct{ *tls.Conn }

func (d direct) Close() error { return d.NetConn().Close() }

func (d direct) Write(data []byte) (int, error) { return peer.WriteGathered(d.Conn, data) }
