package server

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"

	"github.com/holdfast/holdfast/actors/job"
	"github.com/holdfast/holdfast/actors/topology"
	"github.com/holdfast/holdfast/actors/vault"
	"github.com/holdfast/holdfast/actors/workspace"
	"github.com/holdfast/holdfast/config"
	"github.com/holdfast/holdfast/host/access"
	"github.com/holdfast/holdfast/host/api"
	"github.com/holdfast/holdfast/projections"
	"github.com/holdfast/holdfast/storage/store"
)

// vaultRoutes are about the whole host, since a vault serves datasets of any profile.
func (s *Server) vaultRoutes(r router) {
	answer(r, route{storageGroup, "GET /v1/vaults", "List vaults", everywhere(access.View)}, s.listVaults)
	answer(r, route{storageGroup, "GET /v1/senders", "List the hosts that send to this one", everywhere(access.View)}, s.listSenders)
	if s.Engine != nil {
		answer(r, route{storageGroup, "PUT /v1/vaults/{vault}", "Initialise a vault", everywhere(access.Configure)}, s.initVault)
		answer(r, route{engineGroup, "POST /v1/vaults/updates", "Start an update of a vault", everywhere(access.Backup)}, s.startVaultUpdate)
	}
}

func (s *Server) findVault(name string) (config.Vault, error) {
	found, configured := s.Settings().Vault(name)
	if !configured {
		return found, statusError{fmt.Errorf("there is no vault %q; \"holdfast vault\" lists those in the configuration", name), http.StatusNotFound}
	}
	return found, nil
}

type vaultPath struct {
	Vault string `path:"vault"`
}

func (s *Server) initVault(ctx context.Context, in *vaultPath) (api.VaultMade, error) {
	to, err := s.findVault(in.Vault)
	if err != nil {
		return api.VaultMade{}, err
	}
	made, err := s.Vaults.Init(ctx, to)
	if err != nil {
		if made.NewKey {
			err = fmt.Errorf("%w (its key has been made, in %s; keep a copy elsewhere)", err, to.KeyFile)
		}
		err = conflict(fmt.Errorf("vault %q: %w", to.Name, err))
	}
	return api.VaultMade{
		Vault: to.Name, Place: to.Place(), Disk: made.Disk, Created: made.NewVault, KeyFile: to.KeyFile, NewKey: made.NewKey, SharesDisk: made.SharesDisk,
	}, err
}

func (s *Server) startVaultUpdate(ctx context.Context, in *submission[api.VaultRequest]) (api.Job, error) {
	return once(ctx, s, in, in.Body.Job, func(id string, asked workspace.Asked) error {
		to, err := s.findVault(in.Body.Vault)
		if err != nil {
			return err
		}
		if in.Body.Eject && !to.Removable {
			return invalid(fmt.Errorf("vault %q is not removable; only one with removable: true is ejected", to.Name))
		}
		return s.Vaults.Submit(ctx, id, vault.Job{Asked: asked, Vault: to.Name, Eject: in.Body.Eject})
	})
}

func vaultResult(j projections.Job) *api.VaultResult {
	data, err := job.Decode[vault.Job](j)
	if err != nil {
		return nil
	}
	r := data.Result
	return &api.VaultResult{
		Job: j.ID, Vault: data.Vault, Disk: r.Disk, Sent: r.Sent, SentBytes: r.SentBytes, Dropped: r.Dropped, FreedBytes: r.FreedBytes, Ejected: data.Eject,
	}
}

func (s *Server) standings(ctx context.Context) (standings []vault.Standing, err error) {
	for _, each := range s.Settings().Vaults {
		standing, err := s.Vaults.Standing(ctx, each)
		if err != nil {
			return nil, err
		}
		standings = append(standings, standing)
	}
	slices.SortFunc(standings, func(a, b vault.Standing) int { return cmp.Compare(a.Name, b.Name) })
	return standings, nil
}

func (s *Server) listVaults(ctx context.Context, in *Paging) (api.Page[api.Vault], error) {
	standings, err := s.standings(ctx)
	var vaults []api.Vault
	for _, standing := range standings {
		vaults = append(vaults, describeVault(standing))
	}
	return pageOf(vaults, func(v api.Vault) string { return v.Vault }, *in), err
}

func describeVault(s vault.Standing) api.Vault {
	described := api.Vault{
		Vault: s.Name, Place: s.Place(), Removable: s.Removable, Encrypted: s.KeyFile != "", Updated: s.LastUpToDate(),
		LagSeconds: s.Lag.Seconds(), MaxAgeSeconds: s.Patience().Seconds(), Overdue: s.IsOverdue(),
		Job: s.Update.ID, Error: api.Printable(s.Failure), Datasets: []api.VaultDataset{}, Disks: []api.VaultDisk{},
	}
	behind := false
	for _, delivery := range s.Deliveries {
		dataset, sent := api.VaultDataset{Dataset: delivery.Dataset}, uint64(0)
		for _, disk := range delivery.Disks {
			sent = max(sent, disk.Through)
		}
		if sent > 0 {
			dataset.Snapshot = store.SnapshotName(delivery.Dataset, sent)
		}
		if sent < delivery.Newest {
			dataset.Owed = store.SnapshotName(delivery.Dataset, delivery.Newest)
		}
		described.Datasets, behind = append(described.Datasets, dataset), behind || delivery.Progress(s.Disk).Through < delivery.Newest
	}
	for _, visit := range s.Disks {
		described.Disks = append(described.Disks, api.VaultDisk{Disk: visit.Disk, Updated: visit.Time, Present: visit.Disk == s.Disk})
	}
	switch {
	case s.Absent:
		described.State = "absent"
	case s.Ejected:
		described.State = "ejected"
	case s.Update.Status == projections.Waiting:
		described.State, described.Error = "waiting", api.Printable(s.Update.Reason)
	case s.Update.ID != "":
		described.State = "updating"
	case s.Failure != "":
		described.State = "failed"
	case behind:
		described.State = "behind"
	default:
		described.State = "current"
	}
	return described
}

func (s *Server) listSenders(_ context.Context, in *Paging) (api.Page[api.Sender], error) {
	ids, err := s.Vaults.Receiver.Senders()
	var senders []api.Sender
	for _, id := range ids {
		holding, failure := s.Vaults.Receiver.Review(id)
		paired, _ := s.Topology.View().Find(id, topology.Sender) // a revoked sender keeps its store
		senders, err = append(senders, api.Sender{
			Sender: cmp.Or(paired.Name, id), Path: api.Bytes(holding.Path), Snapshots: holding.Snapshots, Bytes: holding.Bytes, LastArrival: holding.LastArrival,
		}), errors.Join(err, failure)
	}
	return pageOf(senders, func(sender api.Sender) string { return string(sender.Path) }, *in), err
}

// ofVaults also returns them, for a caller who may view the whole host.
func (a *attention) ofVaults(ctx context.Context) (vaults []api.Vault, err error) {
	awaited, err := a.stillAwaited()
	for _, each := range awaited {
		a.add(api.Attention{Kind: "recovery", Dataset: each.Dataset}, "dataset %q: %v", each.Dataset, errNotRestored(each))
	}
	if err != nil || !a.may(ctx, access.View, "") {
		return nil, err
	}
	standings, err := a.standings(ctx)
	for _, standing := range standings {
		item := api.Attention{Kind: "vault", Vault: standing.Name, Job: standing.Update.ID}
		if trouble := standing.Trouble(); trouble != "" {
			a.add(item, "%s", trouble)
		} else if standing.Update.Status == projections.Waiting && !standing.IsAway() {
			a.add(item, "an update is waiting: %s", standing.Update.Reason)
		}
		vaults = append(vaults, describeVault(standing))
	}
	return vaults, err
}

// tellVaults has a dataset's mirrors follow a removal at once. If that fails, the daemon or the next backup sees to it.
func (s *Server) tellVaults(ctx context.Context, dataset string) {
	if slices.ContainsFunc(s.VaultsOf(dataset), func(each config.Vault) bool { return each.Mirror }) {
		_ = s.Vaults.Checkpoint(ctx, dataset)
	}
}
