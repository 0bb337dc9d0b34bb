package testbed

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"golang.org/x/sys/unix"
)

// Kind is a type of file system.
type Kind string

// The kinds of disk. All but Tmpfs are a sparse file on a loop device.
const (
	Ext4  Kind = "ext4"
	XFS   Kind = "xfs"   // at least 300 MiB
	Btrfs Kind = "btrfs" // at least 128 MiB
	Tmpfs Kind = "tmpfs" // loses its files when unmounted
)

// Disk is a file system that a test made and mounted. It is unmounted when the test ends.
type Disk struct {
	// Dir is the mount point.
	Dir string

	t       testing.TB
	kind    Kind
	size    int64
	image   string
	mounted bool
	device  uint64
	isDead  bool
}

// Mount makes an empty file system of a size in bytes, and mounts it where any user can reach it.
func Mount(t testing.TB, kind Kind, size int64) *Disk {
	t.Helper()
	return MountAt(t, kind, size, filepath.Join(OpenDir(t), "disk"))
}

// MountAt is Mount on a given directory, which it creates if need be.
func MountAt(t testing.TB, kind Kind, size int64, dir string) *Disk {
	t.Helper()
	NeedRoot(t, "mount "+string(kind))
	NeedProgram(t, "mount")
	must(t, os.MkdirAll(dir, 0o755))
	d := &Disk{Dir: dir, t: t, kind: kind, size: size}
	if kind != Tmpfs {
		d.format()
	}
	if err := d.mount(); err != nil {
		Unavailable(t, "cannot mount %s: %v", kind, err)
	}
	t.Cleanup(func() {
		if d.mounted {
			d.Detach()
		}
	})
	return d
}

func (d *Disk) format() {
	d.t.Helper()
	mkfs, options := "mkfs."+string(d.kind), []string{"-q"}
	NeedProgram(d.t, mkfs)
	if d.kind == Ext4 {
		// A small disk would otherwise get small blocks and inodes, and with those coarse times.
		options = append(options, "-b", "4096", "-I", "256")
	}
	d.image = filepath.Join(d.t.TempDir(), "image")
	must(d.t, errors.Join(os.WriteFile(d.image, nil, 0o600), os.Truncate(d.image, d.size)))
	must(d.t, run(mkfs, append(options, d.image)...))
}

func (d *Disk) mount() error {
	source, options := d.image, "loop"
	if d.kind == Tmpfs {
		source, options = "tmpfs", fmt.Sprintf("size=%d,mode=755", d.size)
	}
	if err := run("mount", "-t", string(d.kind), "-o", options, source, d.Dir); err != nil {
		return err
	}
	var status unix.Stat_t
	err := unix.Stat(d.Dir, &status)
	d.mounted, d.device = true, status.Dev
	return err
}

// open returns the root of the disk, after making sure that it is that. Ioctls and remounts act on whatever file system
// holds a path, which after a failed mount is the machine's own.
func (d *Disk) open() (*os.File, error) {
	root, err := os.Open(d.Dir)
	if err != nil {
		return nil, err
	}
	var here, above unix.Stat_t
	err = errors.Join(unix.Fstat(int(root.Fd()), &here), unix.Stat(filepath.Dir(d.Dir), &above))
	if err == nil && (!d.mounted || here.Dev != d.device || here.Dev == above.Dev) {
		err = fmt.Errorf("%s is not the mount point of the test's disk", d.Dir)
	}
	if err != nil {
		return nil, errors.Join(err, root.Close())
	}
	return root, nil
}

func (d *Disk) mustBeMounted() {
	d.t.Helper()
	root, err := d.open()
	must(d.t, err)
	must(d.t, root.Close())
}

// Unmount unmounts the disk, which nothing may be using.
func (d *Disk) Unmount() {
	d.t.Helper()
	var err error
	// A process that a parallel test has just forked holds this one's descriptors until it execs.
	WaitFor(d.t, d.Dir+" to be out of use", func() bool {
		err = unix.Unmount(d.Dir, 0)
		return !errors.Is(err, unix.EBUSY)
	})
	must(d.t, err)
	d.mounted = false
}

// Detach unmounts the disk under whatever is using it, like umount -l.
func (d *Disk) Detach() {
	d.t.Helper()
	must(d.t, unix.Unmount(d.Dir, unix.MNT_DETACH))
	d.mounted = false
}

// MountAgain mounts a disk that was unmounted.
func (d *Disk) MountAgain() {
	d.t.Helper()
	// A mount namespace that any process has made meanwhile keeps the dead file system, and mounting would give that back.
	WaitFor(d.t, "the dead file system of "+d.Dir+" to go", func() bool { return !d.isDead || !d.isAttached() })
	d.isDead = false
	must(d.t, d.mount())
}

func (d *Disk) isAttached() bool {
	d.t.Helper()
	devices, err := exec.Command("losetup", "--associated", d.image).Output()
	must(d.t, err)
	return len(devices) > 0
}

// ReadOnly remounts the disk read-only.
func (d *Disk) ReadOnly() {
	d.t.Helper()
	d.mustBeMounted()
	var err error
	WaitFor(d.t, "the writers of "+d.Dir+" to close", func() bool {
		err = unix.Mount("", d.Dir, "", unix.MS_REMOUNT|unix.MS_RDONLY, "")
		return !errors.Is(err, unix.EBUSY)
	})
	must(d.t, err)
}

// From the kernel's headers: FS_IOC_SHUTDOWN, and FS_SHUTDOWN_FLAGS_NOLOGFLUSH.
const (
	shutdownRequest    = 0x8004587d
	shutdownNoLogFlush = 2
)

// Shutdown stops an ext4 or XFS disk dead: what was not synced is lost, and all I/O fails until it is mounted again.
func (d *Disk) Shutdown() {
	d.t.Helper()
	root, err := d.open()
	must(d.t, err)
	defer root.Close()
	must(d.t, unix.IoctlSetPointerInt(int(root.Fd()), shutdownRequest, shutdownNoLogFlush))
	d.isDead = true
}

// PowerCut leaves an ext4 or XFS disk as a reboot after a power cut would find it. Nothing may be using it.
func (d *Disk) PowerCut() {
	d.t.Helper()
	d.Shutdown()
	d.Unmount()
	d.MountAgain()
}

// Fill takes every block that is free, and returns the file that holds them.
func (d *Disk) Fill() (filler string) {
	d.t.Helper()
	d.mustBeMounted()
	filler = filepath.Join(d.Dir, "filler")
	file, err := os.OpenFile(filler, os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o600)
	must(d.t, err)
	defer file.Close()
	for _, size := range []int{1 << 20, 4096} {
		var err error
		for block := make([]byte, size); err == nil; {
			_, err = file.Write(block)
		}
		if !errors.Is(err, unix.ENOSPC) {
			d.t.Fatal(err)
		}
	}
	return filler
}

func run(program string, arguments ...string) error {
	if output, err := exec.Command(program, arguments...).CombinedOutput(); err != nil {
		return fmt.Errorf("%s: %w: %s", program, err, output)
	}
	return nil
}
