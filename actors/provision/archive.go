package provision

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"github.com/holdfast/holdfast/storage/changelist"
	"github.com/holdfast/holdfast/storage/home"
	"github.com/holdfast/holdfast/storage/snapshot"
	"github.com/holdfast/holdfast/storage/store"
	"github.com/holdfast/holdfast/storage/verify"
)

// archiveName is the dataset of an identity's archives. A name that comes back with another id gets another.
func archiveName(order home.Order) string {
	const tagLength = 8
	if CheckName(order.Name) != nil {
		order.Name = "unnamed"
	}
	return fmt.Sprintf("home-%.50s-%s", order.Name, home.Tag(order.ID)[:tagLength])
}

// archive makes sure that the store has a held snapshot of a home as it is now, and returns its name.
func (l *Local) archive(ctx context.Context, order home.Order, path string, readBack bool) (name string, err error) {
	opened, err := l.space.OpenOrCreate(l.store())
	if err != nil {
		return "", err
	}
	taken, err := l.snapshotOf(ctx, opened, order, path)
	if err != nil {
		return "", fmt.Errorf("archive it: %w", err)
	}
	if readBack {
		var damage error
		_, err = verify.Run(ctx, opened, verify.Options{Only: taken, Scratch: l.space.Scratch(), Workers: l.space.Workers}, func(found verify.Finding) error {
			if found.Snapshot != "" {
				damage = cmp.Or(damage, found.Err, errors.New("it is damaged"))
			}
			return nil
		})
		if err := cmp.Or(err, damage); err != nil {
			return "", fmt.Errorf("its archive %s cannot be read back, so it is not removed: %w", taken.Name(), err)
		}
	}
	return taken.Name(), nil
}

func (l *Local) snapshotOf(ctx context.Context, in *store.Store, order home.Order, path string) (*snapshot.Snapshot, error) {
	dataset := archiveName(order)
	writer, err := in.NewWriter(ctx, l.space.Workers)
	if err != nil {
		return nil, err
	}
	defer writer.Close()
	record, err := l.homes.Read(ctx, writer, path)
	if err != nil {
		return nil, err
	}
	record.Dataset, record.HostID, record.HostName, record.Time = dataset, l.space.HostID, l.space.HostName, l.space.Now()
	taken, err := snapshot.New(record)
	if err != nil {
		return nil, err
	}
	previous, err := snapshot.NewestIntact(in, dataset)
	differs := true
	if err == nil && previous != nil {
		differs, err = changelist.Differs(ctx, writer.Reader, &previous.Top, &taken.Top)
	}
	if err == nil && differs {
		err = writer.Commit(record)
	} else if err == nil {
		taken = previous
		_, err = in.Adopt(dataset, "", previous.Number-1) // an attempt that was cut off may not have synced it
	}
	if err != nil {
		return nil, err
	}
	who := home.Who{IsGroup: order.Shared, Name: order.Name}
	return taken, in.Hold(dataset, store.Hold{
		Number: taken.Number, Time: l.space.Now(), By: Kind, Reason: fmt.Sprintf("the home of the deleted %s, whose id was %q", who, order.ID),
	})
}
