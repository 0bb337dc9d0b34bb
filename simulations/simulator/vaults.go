package simulator

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"path"
	"slices"
	"strings"
	"time"

	"github.com/holdfast/holdfast/actors/vault"
	"github.com/holdfast/holdfast/actors/workspace"
	"github.com/holdfast/holdfast/host/api"
	"github.com/holdfast/holdfast/simulations/simdisk"
	"github.com/holdfast/holdfast/storage/snapshot"
	"github.com/holdfast/holdfast/storage/store"
)

// "far" is fixed, and keeps everything. "usb" is a removable mirror with two disks.
const vaultSettings = `vaults: [{name: far, path: /simulated/far}, {name: usb, path: /simulated/usb, removable: true, mirror: true}]
profiles: [{name: default, vaults: [far, usb]}]
`

// vaults are given to each host that starts after the verb "vaults". Their rules:
//   - whatever a vault lists restores, now and after a power cut;
//   - the store gives up no snapshot that the fixed vault does not durably have, unless a person forgets it;
//   - the mirror drops nothing that the store has, and never a dataset's last snapshot;
//   - nothing is written to a mount point without its disk;
//   - once faults stop, both have all that the store has, and the mirror little else.
type vaults struct {
	*world
	enabled bool
	bays    map[string]*bay
	disks   map[string]*vaultDisk
}

func newVaults(w *world) feature {
	v := &vaults{world: w}
	w.queueOptions.Outside = append(w.queueOptions.Outside, vault.Kind)
	w.machine.hasCrashed = append(w.machine.hasCrashed, v.crash)
	whenEnabled := func(do func(*arguments)) func(*arguments) {
		return func(a *arguments) {
			if v.enabled {
				do(a)
			}
			a.words = nil
		}
	}
	update := func(eject bool) func(*arguments) {
		return whenEnabled(func(a *arguments) {
			id := w.newJobID()
			submit(w, "POST /v1/vaults/updates", id, api.VaultRequest{Job: id, Vault: a.oneOf("usb", "far"), Eject: eject})
		})
	}
	return feature{
		verbs: []verb{
			{name: "vaults", weight: 12, fault: true, do: func(*arguments) { v.enable() }},
			{name: "sync", weight: 1, invent: func() string { return pick(w, "far", "usb") }, do: update(false)},
			{name: "eject", weight: 1, invent: func() string { return "usb" }, do: update(true)},
			{
				name: "plug", weight: 4, invent: func() string {
					return pick(w, "a", "b", "none") + pick(w, "", fmt.Sprint(" at-write ", 1+w.random.IntN(20)))
				},
				do: whenEnabled(func(a *arguments) {
					usb, next := v.bays["usb"], v.disks[a.oneOf("a", "b", "none")]
					if usb.next, usb.writesLeft = next, 0; a.has("at-write") {
						usb.writesLeft = a.number()
					} else {
						usb.plug(next)
					}
				}),
			},
			{
				name: "vault-away", weight: 2, invent: func() string { return w.someTime(10 * time.Minute) },
				do: whenEnabled(func(a *arguments) {
					v.bays["far"].plug(nil)
					w.after(a.duration(), v.mendFar)
				}),
			},
			{
				name: "fill-vault", weight: 1, invent: func() string { return fmt.Sprint(w.random.IntN(8), " ", w.someTime(5*time.Minute)) },
				do: whenEnabled(func(a *arguments) {
					v.disks["far"].Fill(int64(a.number())*simdisk.BlockBytes, false)
					w.after(a.duration(), v.mendFar)
				}),
			},
		},
		wire:     v.wire,
		check:    v.check,
		heal:     v.heal,
		conclude: v.conclude,
	}
}

func (v *vaults) enable() {
	if v.enabled {
		return
	}
	v.enabled, v.disks = true, map[string]*vaultDisk{}
	for _, name := range []string{"far", "a", "b"} {
		v.disks[name] = &vaultDisk{Disk: simdisk.New(simdisk.Options{CapacityBytes: diskBytes}), name: name}
		if _, err := store.OpenOrCreate(store.Directory{Path: storeDir, FS: v.disks[name].Disk}, store.Options{Random: v.ids}); err != nil {
			v.violate("vault disk %s: %v", name, err)
		}
	}
	v.bays = map[string]*bay{"far": {vaults: v, name: "far", disk: v.disks["far"]}, "usb": {vaults: v, name: "usb", disk: v.disks["a"]}}
	v.features = append(v.features, feature{settings: vaultSettings})
	v.machine.restart()
}

func (v *vaults) wire(p *process) {
	if len(p.settings.Vaults) == 0 {
		return
	}
	s, space := p.server.Vaults, p.server.Workspace
	own, others, before := space.Backend, space.Checkpoint, p.storage.Before
	locks := map[string]*lock{"far": {process: p}, "usb": {process: p}}
	space.Guard, space.Backend = vault.Guard, func(at workspace.Location) store.Backend {
		if at.Vault == "" {
			return own(at)
		}
		return bayBackend{v.bays[at.Vault], p, at.MinFree, locks[at.Vault]}
	}
	space.Checkpoint = func(ctx context.Context, dataset string) error {
		return errors.Join(others(ctx, dataset), s.Checkpoint(ctx, dataset))
	}
	p.storage.Before = func(op simdisk.Op) error {
		err := before(op)
		if err == nil && isRecordRemoval(op) {
			v.checkPinned(op.Path)
		}
		return err
	}
	s.Engine, s.MountOf = p.server.Engine, func(directory string) string {
		if !p.alive() {
			return ""
		}
		return fmt.Sprint(v.bays[path.Base(directory)].mounts)
	}
	register(p, s.Workflow())
	p.modules = append(p.modules, s.Module(20*time.Second))
}

func isRecordRemoval(op simdisk.Op) bool {
	return op.Verb == simdisk.Remove && strings.HasPrefix(op.Path, storeDir+"/snapshots/")
}

func hasFile(disk *simdisk.Disk, name string) bool {
	_, err := disk.Copy().Stat(name)
	return !errors.Is(err, fs.ErrNotExist)
}

// checkPinned relies on a record having the same path in every store that is not encrypted.
func (v *vaults) checkPinned(record string) {
	forgotten := slices.ContainsFunc(v.snapshots.acknowledged, func(a *acknowledged) bool { return a.forgotten && fmt.Sprint(a.number) == path.Base(record) })
	if !forgotten && hasFile(v.machine.storage, record) && !hasFile(v.disks["far"].PowerCut(0), record) {
		v.violate("the store gives up %s, which the fixed vault does not have", record)
	}
}

func (v *vaults) checkDropped(from *vaultDisk, record string) {
	siblings, _ := from.Copy().List(path.Dir(record))
	if from.name == "far" || hasFile(v.machine.storage, record) || len(siblings) < 2 {
		v.violate("rule 5: vault disk %s drops %s, which it must keep", from.name, record)
	}
}

func (v *vaults) check() {
	for _, name := range slices.Sorted(maps.Keys(v.disks)) {
		if disk := v.disks[name]; disk.changed {
			disk.changed = false
			for _, state := range []*simdisk.Disk{disk.Copy(), disk.PowerCut(pick(v.world, 0, v.random.Uint64()))} {
				state.Resize(diskBytes)
				if _, err := v.snapshots.read(state, false); err != nil {
					v.violate("rule 2, vault disk %s: %v", name, err)
				}
			}
		}
	}
}

// crash has the disks lose their power with the host, or not. Either way the dead process keeps the old ones.
func (v *vaults) crash() {
	for _, name := range slices.Sorted(maps.Keys(v.disks)) {
		if disk := v.disks[name]; v.percent(50) {
			disk.cutPower(v.world)
		} else {
			disk.Disk = disk.Copy()
		}
	}
}

func (v *vaults) mendFar() {
	v.disks["far"].Resize(diskBytes)
	if far := v.bays["far"]; far.disk == nil {
		far.plug(v.disks["far"])
	}
}

func (v *vaults) heal() {
	if v.enabled {
		v.mendFar()
		v.bays["usb"].writesLeft = 0
		v.bays["usb"].plug(v.disks[pick(v.world, "a", "b")])
	}
}

// conclude looks often, since the schedules keep giving the vaults more to do. A failed update is left alone for an hour.
func (v *vaults) conclude() {
	if v.enabled {
		v.converge(2*time.Hour, v.difference)
	}
}

func (v *vaults) difference() string {
	stored, _ := v.snapshots.readAll(v.machine.storage.Copy()) // the audits report what cannot be read
	for _, name := range []string{"far", "usb"} {
		vaulted, _ := v.snapshots.read(v.bays[name].disk.Copy(), false)
		for _, each := range slices.Sorted(maps.Keys(stored)) {
			if vaulted[each] == nil {
				return fmt.Sprintf("vault %s lacks %s", name, each)
			}
		}
		for _, a := range v.snapshots.acknowledged {
			if name == "usb" && vaulted[a.name()] != nil && stored[a.name()] == nil && newerThan(a, vaulted) >= keepLast {
				return "the mirror still has " + a.name()
			}
		}
	}
	return ""
}

func newerThan(a *acknowledged, listed map[string]*snapshot.Snapshot) (count int) {
	for _, other := range listed {
		if other.Dataset == a.dataset && other.Number > a.number {
			count++
		}
	}
	return count
}
