package feed

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/holdfast/holdfast/storage/dirfd"
)

// writers are what can change files without an event. A write through a mapping or by AIO has none, but it needs a file
// that was opened for writing, and the last close of that has one. So whoever lists the open files first and drains the
// events afterwards knows of every such write.
type writers struct {
	// files are open for writing, or mapped in any way: a private mapping puts off the last close too. Their Device is 0
	// where it is not known.
	files  map[dirfd.Identity]struct{}
	uppers []upper

	visited, namespaces map[string]bool
	buffer              bytes.Buffer
}

// initialProcessNamespace has the same number on every Linux.
const initialProcessNamespace = "pid:[4026531836]"

// listingsMax bounds how often the processes are listed again, for those that inherited a file from one that has ended.
const listingsMax = 3

func findWriters() (*writers, error) {
	if namespace, _ := os.Readlink("/proc/self/ns/pid"); namespace != initialProcessNamespace || !seesAllProcesses() {
		return nil, errors.New("the change feed must see the open files of every process, which it cannot in a container or without CAP_SYS_PTRACE")
	}
	w := &writers{files: map[dirfd.Identity]struct{}{}, visited: map[string]bool{}, namespaces: map[string]bool{}}
	// Some systems shield their init even from root. It is no application, so it alone is then passed over.
	if err := w.read("/proc/1/maps"); errors.Is(err, fs.ErrPermission) {
		w.visited["1"] = true
	}
	for listings, known := 0, -1; listings < listingsMax && known < len(w.visited); listings++ {
		known = len(w.visited)
		if err := eachName("/proc", w.addProcess); err != nil {
			return nil, fmt.Errorf("the files that are open cannot be listed: %w", err)
		}
	}
	return w, w.addKernel()
}

// seesAllProcesses rules out that /proc hides some, as it can from whoever may not trace them.
func seesAllProcesses() bool {
	var sets [2]unix.CapUserData
	err := unix.Capget(&unix.CapUserHeader{Version: unix.LINUX_CAPABILITY_VERSION_3}, &sets[0])
	return err == nil && sets[0].Effective&(1<<unix.CAP_SYS_PTRACE) != 0
}

// eachName passes over whatever has ended or been closed meanwhile.
func eachName(path string, visit func(dir *dirfd.Dir, name string) error) error {
	dir, err := dirfd.Open(path)
	if err != nil {
		return unlessGone(err)
	}
	defer dir.Close()
	var failure error
	err = dir.Names(func(names []string) {
		for i := 0; failure == nil && i < len(names); i++ {
			failure = unlessGone(visit(dir, names[i]))
		}
	})
	return errors.Join(failure, unlessGone(err))
}

func unlessGone(err error) error {
	if errors.Is(err, fs.ErrNotExist) || errors.Is(err, unix.ESRCH) {
		return nil
	}
	return err
}

func (w *writers) addProcess(_ *dirfd.Dir, name string) error {
	if name[0] < '0' || name[0] > '9' || w.visited[name] {
		return nil
	}
	w.visited[name] = true
	if err := unlessGone(w.addTask("/proc/" + name)); err != nil {
		return err
	}
	// A thread may have descriptors of its own, and has all there are once the first thread has ended.
	return eachName("/proc/"+name+"/task", func(_ *dirfd.Dir, thread string) error {
		if thread == name || shareDescriptors(name, thread) {
			return nil
		}
		return w.addTask("/proc/" + name + "/task/" + thread)
	})
}

func shareDescriptors(a, b string) bool {
	const kcmpFiles = 2
	first, _ := strconv.Atoi(a)
	second, _ := strconv.Atoi(b)
	order, _, errno := unix.Syscall6(unix.SYS_KCMP, uintptr(first), uintptr(second), kcmpFiles, 0, 0, 0)
	return errno == 0 && order == 0
}

// addTask reads the descriptors before the mappings, since a file can pass only from the one to the other.
func (w *writers) addTask(task string) error {
	if err := eachName(task+"/fd", func(dir *dirfd.Dir, name string) error { return w.addDescriptor(task, dir, name) }); err != nil {
		return err
	}
	if err := w.read(task + "/maps"); err != nil || w.buffer.Len() == 0 {
		return err
	}
	for line := range bytes.Lines(w.buffer.Bytes()) {
		if file, isFile := mappedFile(line); isFile {
			w.files[file] = struct{}{}
		}
	}
	return w.addOverlays(task)
}

func (w *writers) read(path string) error {
	file, err := os.Open(path)
	if err != nil {
		return err
	}
	defer file.Close()
	w.buffer.Reset()
	_, err = w.buffer.ReadFrom(file)
	return err
}

func (w *writers) addDescriptor(task string, dir *dirfd.Dir, name string) error {
	var status unix.Statx_t
	if err := dir.Lstat(name, &status); err != nil || status.Mode&unix.S_IWUSR == 0 {
		return err
	}
	// DONT_SYNC asks no server, which may be down.
	if unix.Statx(dir.Fd(), name, unix.AT_STATX_DONT_SYNC, unix.STATX_INO, &status) == nil {
		w.files[dirfd.IdentityOf(&status)] = struct{}{}
		return nil
	}
	if err := w.read(task + "/fdinfo/" + name); err != nil {
		return err
	}
	var file dirfd.Identity
	_, rest, _ := strings.Cut(w.buffer.String(), "\nino:")
	_, err := fmt.Sscan(rest, &file.Inode)
	w.files[file] = struct{}{}
	return err
}

// mappedFile reads a line such as "7f20-7f21 rw-s 00000000 fe:00 1234 /path".
func mappedFile(line []byte) (file dirfd.Identity, isFile bool) {
	var fields [5][]byte
	for i := range fields {
		fields[i], line, _ = bytes.Cut(line, []byte{' '})
	}
	if file.Inode, _ = strconv.ParseUint(string(bytes.TrimSpace(fields[4])), 10, 64); file.Inode == 0 {
		return file, false
	}
	majorText, minorText, _ := bytes.Cut(fields[3], []byte{':'})
	major, _ := strconv.ParseUint(string(majorText), 16, 32)
	minor, _ := strconv.ParseUint(string(minorText), 16, 32)
	file.Device = unix.Mkdev(uint32(major), uint32(minor))
	return file, true
}

// addKernel adds the files of loop devices. The NFS and SMB servers need nothing, since their writes have events.
func (w *writers) addKernel() error {
	for _, pattern := range []string{"/sys/kernel/config/target/core/fileio_*", "/sys/kernel/config/nvmet/subsystems/*"} {
		if targets, _ := filepath.Glob(pattern); len(targets) > 0 {
			return errors.New("the kernel serves iSCSI or NVMe targets, which can write to files without an event")
		}
	}
	return eachName("/sys/block", func(block *dirfd.Dir, name string) error {
		if !strings.HasPrefix(name, "loop") || unix.Faccessat(block.Fd(), name+"/loop", unix.F_OK, 0) != nil {
			return nil //nolint:nilerr // only a loop device that is attached has that directory
		}
		status, err := loopStatus("/dev/" + name)
		switch {
		case errors.Is(err, unix.ENXIO): // it has just been detached
		case err != nil:
			return fmt.Errorf("the file behind /dev/%s cannot be told: %s", name, err.Error())
		default:
			w.files[dirfd.Identity{Device: status.Device, Inode: status.Inode}] = struct{}{}
		}
		return nil
	})
}

func loopStatus(device string) (*unix.LoopInfo64, error) {
	fd, err := unix.Open(device, unix.O_RDONLY|unix.O_CLOEXEC, 0)
	if err != nil {
		return nil, err
	}
	defer unix.Close(fd)
	return unix.IoctlLoopGetStatus64(fd)
}
