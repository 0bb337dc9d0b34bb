package simulator

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"path"
	"time"

	"github.com/holdfast/holdfast/actors/backup"
	"github.com/holdfast/holdfast/storage/scan"
	"github.com/holdfast/holdfast/storage/store"
	"github.com/holdfast/holdfast/storage/view"
)

// volumes implements backup.Volumes for one process. Each dataset is one volume with atomic snapshots.
type volumes struct {
	*sources
	process *process
}

func (v volumes) Check(source scan.Source) error {
	if !v.process.alive() {
		return errKilled
	}
	if v.unmounted[path.Base(source.Paths[0])] {
		return fmt.Errorf("%s does not exist", source.Paths[0])
	}
	return nil
}

func (v volumes) Choose(source scan.Source, settings view.Settings, need view.Need) (view.Plan, error) {
	dir := source.Paths[0]
	return view.Plan{Settings: settings, Need: need, Volumes: []view.Volume{{Dir: dir, Top: dir, Driver: view.Btrfs}}}, v.Check(source)
}

func (v volumes) Capture(order backup.Order, into *store.Writer, options scan.Options) (backup.Capture, error) {
	return &capture{volumes: v, order: order, writer: into, options: options}, nil
}

func (volumes) Expose(context.Context, backup.Order) ([]string, error) {
	return nil, errors.ErrUnsupported
}

func (v volumes) Remove(_ context.Context, dataset string, _ *slog.Logger) error {
	if !v.process.alive() {
		return errKilled
	}
	delete(v.views, dataset)
	return nil
}

func (volumes) Trim(context.Context, string, int, []uint64, *slog.Logger) error { return nil }

type capture struct {
	volumes
	order   backup.Order
	writer  *store.Writer
	options scan.Options
	files   manifest
}

func (c *capture) Prepare(context.Context) error { return c.Check(c.order.Source) }

func (c *capture) Freeze(ctx context.Context) error {
	if err := c.Check(c.order.Source); err != nil {
		return err
	}
	dataset := c.order.Dataset
	if c.restless[dataset] > 0 {
		c.restless[dataset]--
		c.edit(dataset)
		c.edit(dataset)
	}
	c.files, c.views[dataset] = maps.Clone(c.sources.files[dataset]), true
	return c.application.whileFreezing(ctx, c.process, c.order)
}

func (c *capture) Read(ctx context.Context) (*store.Record, error) {
	if !c.process.alive() {
		return nil, errKilled
	}
	lane := c.writer.NewLane()
	takes := cmp.Or(c.nextScanTakes, c.upTo(pick(c.world, time.Millisecond, 100*time.Millisecond, time.Minute/2)))
	c.nextScanTakes = 0
	if !c.process.sleep(takes) || ctx.Err() != nil {
		return nil, context.Canceled
	}
	top, err := writeTree(lane, c.files)
	if err != nil {
		return nil, err
	}
	if !c.process.alive() {
		return nil, errKilled
	}
	record := &store.Record{Roots: []store.Root{{Path: c.order.Source.Paths[0]}}, Tree: top.Encode(), Consistency: store.ConsistencyCrash}
	if c.options.Previous != nil {
		record.Parent = c.options.Previous.Number
	}
	c.scanned[string(record.Tree)] = c.files
	return record, nil
}

func (*capture) Attach(context.Context, *store.Record, []scan.Attachment) error {
	return errors.ErrUnsupported
}
func (*capture) Keep(*store.Record) error { return errors.ErrUnsupported }
func (*capture) Close()                   {}
