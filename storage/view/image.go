package view

import (
	"context"
	"fmt"
	"path"
	"slices"
	"strconv"
	"time"

	"golang.org/x/sync/errgroup"
	"golang.org/x/sys/unix"

	"github.com/holdfast/holdfast/storage/dirfd"
	"github.com/holdfast/holdfast/storage/scan"
)

// An image is the frozen copy of one volume, which the Btrfs or Exec driver makes.
type image struct {
	Volume
	// top is the live directory, and name that of its copy in the view.
	top  *dirfd.Dir
	view *viewDir
	name string
	// scripted is set for Exec once it is announced, and begun once its create command may have run.
	scripted *scripted
	begun    bool
	armedAt  time.Time
}

// imagesAtOnce are made at the same time. Snapshots that btrfs is asked for together can share one commit.
const imagesAtOnce = 16

// prepareImages does all that can be done before the window.
func (c *Capture) prepareImages() error {
	for _, v := range c.plan.Volumes {
		var original unix.Statx_t
		if v.Driver.makesImage() {
			// The plan's paths have no links, so one that is there now was put there to lead the backup astray.
			dir, err := dirfd.OpenExact(v.Dir, 0)
			if err != nil {
				return err
			}
			original = dir.Status
			dir.Close()
		}
		c.originals = append(c.originals, original)
	}
	for i, v := range c.plan.images() {
		made := &image{Volume: v, name: strconv.Itoa(i)}
		var err error
		if made.view, err = c.viewFor(v); err != nil {
			return err
		}
		if made.top, err = dirfd.OpenExact(v.Top, 0); err != nil {
			return err
		}
		if c.images = append(c.images, made); v.Driver == Exec {
			made.scripted = new(c.plan.scripted(c.id, i, c.run))
			if err := made.scripted.announce(made.view); err != nil {
				return err
			}
		}
	}
	return nil
}

// viewFor returns the directory for a volume's image, which it creates for the first that goes there.
func (c *Capture) viewFor(v Volume) (*viewDir, error) {
	for _, other := range c.images {
		if other.Home == v.Home && other.Driver == v.Driver {
			return other.view, nil
		}
	}
	view, err := createView(v.Home, viewName(v.Driver, c.id))
	if err == nil {
		c.views = append(c.views, view)
	}
	return view, err
}

// writeBack writes the volume's files to its disk. An array copies only what is there, and the flush that btrfs makes for a
// snapshot can pass over a file that is being rewritten. It is also done ahead, which leaves little for the window.
func (i *image) writeBack(clock func() time.Time) error {
	i.armedAt = clock()
	if err := unix.Syncfs(i.top.Fd()); err != nil {
		return fmt.Errorf("sync %s: %w", i.Top, err)
	}
	return nil
}

func (c *Capture) makeImages(ctx context.Context) error {
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(imagesAtOnce)
	for _, image := range c.images {
		group.Go(func() error {
			if ctx.Err() != nil {
				return context.Cause(ctx)
			}
			return image.create(ctx, c.options.Clock)
		})
	}
	return group.Wait()
}

func (i *image) create(ctx context.Context, clock func() time.Time) error {
	if !i.Frozen { // freezing has written it back
		if err := i.writeBack(clock); err != nil {
			return err
		}
	}
	if i.Driver == Btrfs {
		return snapshotSubvolume(i)
	}
	i.begun = true
	return i.scripted.command(ctx, "create", i.scripted.Create)
}

func (c *Capture) imageOf(v Volume) *image {
	return c.images[slices.IndexFunc(c.images, func(i *image) bool { return i.sharesImage(v) })]
}

// showImages mounts what needs it, and tells the scanner where each volume is to be read.
func (c *Capture) showImages(ctx context.Context) (shown []scan.Image, err error) {
	for _, image := range c.images {
		if image.Driver == Exec {
			if err := image.scripted.command(ctx, "mount", image.scripted.Mount); err != nil {
				return nil, err
			}
		}
	}
	for i, v := range c.plan.Volumes {
		if !v.Driver.makesImage() {
			shown = append(shown, scan.Image{Location: v.Location})
			continue
		}
		image, original := c.imageOf(v), &c.originals[i]
		shown = append(shown, scan.Image{
			Location: v.Location, Original: dirfd.IdentityOf(original), ArmedAt: image.armedAt,
			MountPoint: original.Attributes&unix.STATX_ATTR_MOUNT_ROOT != 0,
			Open:       func() (*dirfd.Dir, error) { return image.open(v, original) },
		})
	}
	return shown, nil
}

// open opens the copy of a volume's directory.
func (i *image) open(v Volume, original *unix.Statx_t) (*dirfd.Dir, error) {
	if i.Driver == Exec {
		return i.scripted.open(v.below(), original)
	}
	return i.view.OpenBelow(path.Join(i.name, v.below()))
}

func (i *image) close() {
	if i.top.Close(); i.scripted != nil && !i.begun {
		_ = i.scripted.withdraw() // or else the remove command runs, and finds nothing
	}
}
