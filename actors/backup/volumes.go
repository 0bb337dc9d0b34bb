package backup

import (
	"context"
	"log/slog"

	"github.com/holdfast/holdfast/plugins/command"
	"github.com/holdfast/holdfast/storage/scan"
	"github.com/holdfast/holdfast/storage/store"
	"github.com/holdfast/holdfast/storage/view"
)

// Volumes are the means to read a dataset's directories. Package view says what each method does.
type Volumes interface {
	Check(source scan.Source) error
	Choose(source scan.Source, settings view.Settings, need view.Need) (view.Plan, error)
	// Capture and Expose make views, which stay until Remove, whatever dies.
	Capture(order Order, into *store.Writer, options scan.Options) (Capture, error)
	Expose(ctx context.Context, order Order) (directories []string, err error)
	// Remove takes away all of a dataset's views that are not kept. Its backups never overlap, so none is in use.
	Remove(ctx context.Context, dataset string, log *slog.Logger) error
	// Trim leaves the kept views of the latest count of the listed snapshots.
	Trim(ctx context.Context, dataset string, count int, listed []uint64, log *slog.Logger) error
}

// An Order says what to make views of.
type Order struct {
	Dataset, Job string
	Source       scan.Source
	Plan         view.Plan
	// Log is given the output of a driver's commands.
	Log *slog.Logger
}

// A Capture is one reading of a dataset: before the window, inside it, and after it.
type Capture interface {
	Prepare(ctx context.Context) error
	Freeze(ctx context.Context) error
	Read(ctx context.Context) (*store.Record, error)
	Attach(ctx context.Context, record *store.Record, attachments []scan.Attachment) error
	Keep(record *store.Record) error
	Close()
}

// LocalVolumes are those of this machine.
type LocalVolumes struct{ State string }

// Check implements Volumes.
func (LocalVolumes) Check(source scan.Source) error {
	_, err := scan.Check(source, scan.Options{})
	return err
}

// Choose implements Volumes.
func (LocalVolumes) Choose(source scan.Source, settings view.Settings, need view.Need) (view.Plan, error) {
	return view.Choose(source, settings, need)
}

// Capture implements Volumes.
func (LocalVolumes) Capture(order Order, into *store.Writer, options scan.Options) (Capture, error) {
	if err := view.Owe(order.Plan, order.Dataset, order.Job); err != nil {
		return nil, err
	}
	return localCapture{view.New(order.Plan, order.Job, runner(order.Log), into, order.Source, options), into, options}, nil
}

// Expose implements Volumes.
func (LocalVolumes) Expose(ctx context.Context, order Order) ([]string, error) {
	if err := view.Owe(order.Plan, order.Dataset, order.Job); err != nil {
		return nil, err
	}
	return view.Expose(ctx, order.Plan, order.Job, runner(order.Log), order.Source)
}

// Remove implements Volumes.
func (v LocalVolumes) Remove(ctx context.Context, dataset string, log *slog.Logger) error {
	return view.RemoveOwed(ctx, v.State, dataset, runner(log))
}

// Trim implements Volumes.
func (v LocalVolumes) Trim(ctx context.Context, dataset string, count int, listed []uint64, log *slog.Logger) error {
	return view.Trim(ctx, v.State, dataset, count, listed, runner(log))
}

// TrimForgotten removes the kept views of all the snapshots that a store no longer lists.
func (v LocalVolumes) TrimForgotten(ctx context.Context, in *store.Store, log *slog.Logger) error {
	return view.TrimForgotten(ctx, v.State, in, runner(log))
}

func runner(log *slog.Logger) view.Runner {
	return func(ctx context.Context, c view.Command) error {
		return command.Command{Line: c.Line, Env: c.Env, Timeout: c.Timeout, Started: c.Started, Log: log}.Run(ctx)
	}
}

type localCapture struct {
	*view.Capture
	writer  *store.Writer
	options scan.Options
}

func (c localCapture) Attach(ctx context.Context, record *store.Record, attachments []scan.Attachment) error {
	return scan.Attach(ctx, c.writer, record, attachments, scan.Options{Workers: c.options.Workers, Scratch: c.options.Scratch, Meter: c.options.Meter, Feed: c.options.Feed})
}
