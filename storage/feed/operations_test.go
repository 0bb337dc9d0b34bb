package feed_test

import (
	"errors"
	"fmt"
	"io/fs"
	"math/rand/v2"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"time"
	"unsafe"

	"golang.org/x/sys/unix"

	"github.com/holdfast/holdfast/simulations/trees"
)

const page = 4096

// A meddler does random things inside a dataset and beside it. Many fail, as a rename of a directory into itself does.
type meddler struct {
	*rand.Rand
	tops        []string
	files, dirs []string
	// held stay open from one backup to the next, and mapped stay mapped with their descriptors closed.
	held   []*os.File
	mapped [][]byte
	aio    uintptr
	rooted bool
	// done counts the operations that have succeeded, and log names them.
	done map[string]int
	log  []string
}

var operations = []struct {
	name string
	do   func(*meddler) error
}{
	{"create", func(m *meddler) error { return os.WriteFile(m.newName(), m.noise(m.IntN(3*page)), 0o644) }},
	{"create many", func(m *meddler) (err error) {
		for dir, i := m.dir(), 0; i < 120 && err == nil; i++ {
			err = os.Symlink("target", filepath.Join(dir, fmt.Sprint("link", m.IntN(1000))))
		}
		return nil
	}},
	{"write", func(m *meddler) error {
		return m.with(0, func(f *os.File) error { return second(f.WriteAt(m.noise(9), 5)) })
	}},
	{"truncate", func(m *meddler) error { return os.Truncate(m.file(), m.Int64N(3*page)) }},
	{"remove", func(m *meddler) error { return os.Remove(m.file()) }},
	{"rename", func(m *meddler) error { return os.Rename(m.file(), m.newName()) }},
	{"rename over", func(m *meddler) error { return os.Rename(m.file(), m.file()) }},
	{"exchange files", func(m *meddler) error { return exchange(m.file(), m.file()) }},
	{"link", func(m *meddler) error { return os.Link(m.file(), m.newName()) }},
	{"write through a passing link", func(m *meddler) error {
		name := filepath.Join(m.tops[1], "passing")
		return errors.Join(os.Link(m.file(), name), os.WriteFile(name, m.noise(page), 0o644), os.Remove(name))
	}},
	{"symlink", func(m *meddler) error { return os.Symlink("nowhere", m.newName()) }},
	{"fifo", func(m *meddler) error { return unix.Mkfifo(m.newName(), 0o600) }},

	{"mkdir", func(m *meddler) error { return os.MkdirAll(m.newName()+"/inner", 0o755) }},
	{"remove a tree", func(m *meddler) error { return os.RemoveAll(m.subdirectory()) }},
	{"move a directory", func(m *meddler) error { return unix.Rename(m.subdirectory(), m.newName()) }},
	{"move a directory over another", func(m *meddler) error {
		target := m.subdirectory()
		return errors.Join(os.RemoveAll(target), os.Mkdir(target, 0o700), unix.Rename(m.subdirectory(), target))
	}},
	{"exchange directories", func(m *meddler) error { return exchange(m.subdirectory(), m.subdirectory()) }},
	{"exchange a file and a directory", func(m *meddler) error { return exchange(m.file(), m.subdirectory()) }},
	{"change a directory while it is away", func(m *meddler) error {
		dir, away := m.subdirectory(), filepath.Join(m.tops[1], "away")
		if err := unix.Rename(dir, away); err != nil {
			return err
		}
		return errors.Join(os.WriteFile(away+"/abroad", m.noise(9), 0o644), unix.Rename(away, dir))
	}},
	{"change the dataset while its parent is away", func(m *meddler) error {
		above := filepath.Dir(m.tops[0])
		if m.rooted {
			return fs.ErrPermission
		}
		return errors.Join(unix.Rename(above, above+"2"), os.WriteFile(above+"2/data/abroad", m.noise(9), 0o644), unix.Rename(above+"2", above))
	}},

	{"chmod", func(m *meddler) error { return os.Chmod(m.any(), fs.FileMode(0o700|m.IntN(0o100))) }},
	{"chown", func(m *meddler) error { return os.Lchown(m.any(), m.IntN(9), m.IntN(9)) }},
	{"set times", func(m *meddler) error { return os.Chtimes(m.any(), time.Time{}, time.Unix(m.Int64N(1e9), 0)) }},
	{"set an attribute", func(m *meddler) error { return unix.Setxattr(m.any(), "user.a", m.noise(9), 0) }},
	{"set an ACL", func(m *meddler) error {
		return unix.Setxattr(m.any(), "system.posix_acl_access", trees.ACL(m.Uint32N(99)), 0)
	}},
	{"remove an attribute", func(m *meddler) error { return unix.Removexattr(m.any(), "system.posix_acl_access") }},

	{"punch a hole", func(m *meddler) error {
		return m.with(0, func(f *os.File) error {
			return unix.Fallocate(int(f.Fd()), unix.FALLOC_FL_PUNCH_HOLE|unix.FALLOC_FL_KEEP_SIZE, 0, page)
		})
	}},
	{"write directly", func(m *meddler) error {
		return m.with(unix.O_DIRECT, func(f *os.File) error {
			aligned, err := unix.Mmap(-1, 0, page, unix.PROT_READ|unix.PROT_WRITE, unix.MAP_ANON|unix.MAP_PRIVATE)
			copy(aligned, m.noise(page))
			return errors.Join(err, second(f.WriteAt(aligned, 0)), unix.Munmap(aligned))
		})
	}},
	{"clone", func(m *meddler) error {
		return m.between(func(from, to int) error { return unix.IoctlFileClone(to, from) })
	}},
	{"deduplicate", func(m *meddler) error {
		return m.between(func(from, to int) error {
			return unix.IoctlFileDedupeRange(from, &unix.FileDedupeRange{Src_length: page, Info: []unix.FileDedupeRangeInfo{{Dest_fd: int64(to)}}})
		})
	}},
	{"copy a range", func(m *meddler) error {
		return m.between(func(from, to int) error {
			return second(unix.CopyFileRange(from, new(int64), to, new(int64(1)), page, 0))
		})
	}},
	{"splice", func(m *meddler) error {
		return m.between(func(from, to int) error { return second(unix.Sendfile(to, from, new(int64(2)), page)) })
	}},

	{"hold open", func(m *meddler) error { return m.hold(m.file(), 0) }},
	{"hold open under a lost name", func(m *meddler) error {
		name := m.file()
		return errors.Join(m.hold(name, 0), os.Link(name, m.newName()), os.Remove(name))
	}},
	{"link a temporary file", func(m *meddler) error {
		if err := m.hold(m.dir(), unix.O_TMPFILE); err != nil {
			return err
		}
		return unix.Linkat(unix.AT_FDCWD, fmt.Sprint("/proc/self/fd/", m.held[len(m.held)-1].Fd()), unix.AT_FDCWD, m.newName(), unix.AT_SYMLINK_FOLLOW)
	}},
	{"write what is held", func(m *meddler) error {
		return m.withHeld(func(f *os.File) error { return second(f.WriteAt(m.noise(9), 0)) })
	}},
	{"write asynchronously", func(m *meddler) error { return m.withHeld(m.writeAsynchronously) }},
	{"write and close", func(m *meddler) error {
		return m.withHeld(func(f *os.File) error {
			m.held = slices.DeleteFunc(m.held, func(other *os.File) bool { return other == f })
			return errors.Join(m.writeAsynchronously(f), f.Close())
		})
	}},
	{"map", func(m *meddler) error {
		return m.with(0, func(f *os.File) error {
			data, err := unix.Mmap(int(f.Fd()), 0, page, unix.PROT_READ|unix.PROT_WRITE, unix.MAP_SHARED)
			if err == nil {
				m.mapped = append(m.mapped, data)
			}
			return err
		})
	}},
	{"write what is mapped", (*meddler).writeMapped},
	{"write and unmap", func(m *meddler) error {
		if err := m.writeMapped(); len(m.mapped) == 0 {
			return err
		}
		first := m.mapped[0]
		m.mapped = m.mapped[1:]
		return unix.Munmap(first)
	}},
}

func second[T any](_ T, err error) error { return err }

func exchange(a, b string) error {
	return unix.Renameat2(unix.AT_FDCWD, a, unix.AT_FDCWD, b, unix.RENAME_EXCHANGE)
}

func (m *meddler) meddle(times int) {
	for i := range times {
		if i%4 == 0 {
			m.survey()
		}
		operation := operations[m.IntN(len(operations))]
		if m.log = append(m.log, "\n"+operation.name); operation.do(m) == nil {
			m.done[operation.name]++
		}
	}
}

// survey finds the files and directories, and makes some where there are few.
func (m *meddler) survey() {
	m.files, m.dirs = nil, nil
	for _, top := range m.tops {
		_ = filepath.WalkDir(top, func(path string, entry fs.DirEntry, err error) error {
			if err == nil && entry.IsDir() {
				m.dirs = append(m.dirs, path)
			} else if err == nil && entry.Type().IsRegular() {
				m.files = append(m.files, path)
			}
			return nil
		})
	}
	for len(m.dirs) < 12 {
		name := m.newName()
		m.dirs, _ = append(m.dirs, name), os.Mkdir(name, 0o755)
	}
	for len(m.files) < 30 {
		name := m.newName()
		m.files, _ = append(m.files, name), os.WriteFile(name, m.noise(2*page), 0o644)
	}
}

func (m *meddler) pick(from []string) string {
	m.log = append(m.log, from[m.IntN(len(from))])
	return m.log[len(m.log)-1]
}

func (m *meddler) file() string { return m.pick(m.files) }
func (m *meddler) dir() string  { return m.pick(m.dirs) }
func (m *meddler) any() string  { return m.pick(slices.Concat(m.files, m.dirs)) }

func (m *meddler) subdirectory() string {
	return m.pick(slices.DeleteFunc(slices.Clone(m.dirs), func(dir string) bool { return slices.Contains(m.tops, dir) }))
}

// newName is now and then one that the dataset excludes.
func (m *meddler) newName() string {
	return filepath.Join(m.dir(), m.pick([]string{fmt.Sprint("name", m.IntN(1e4))})+[]string{".tmp", "", "", "", "", "", "", ""}[m.IntN(8)])
}

func (m *meddler) noise(size int) []byte { return trees.Noise(m.Uint64(), size) }

func (m *meddler) open(name string, flags int) (*os.File, error) {
	return os.OpenFile(name, os.O_RDWR|unix.O_NOFOLLOW|flags, 0o644)
}

func (m *meddler) with(flags int, use func(*os.File) error) error {
	file, err := m.open(m.file(), flags)
	if err != nil {
		return err
	}
	return errors.Join(use(file), file.Close())
}

func (m *meddler) between(use func(from, to int) error) error {
	return m.with(0, func(from *os.File) error {
		return m.with(0, func(to *os.File) error { return use(int(from.Fd()), int(to.Fd())) })
	})
}

func (m *meddler) hold(name string, flags int) error {
	file, err := m.open(name, flags)
	if err == nil {
		m.held = append(m.held, file)
	}
	return err
}

func (m *meddler) withHeld(use func(*os.File) error) error {
	if len(m.held) == 0 {
		return fs.ErrNotExist
	}
	file := m.held[m.IntN(len(m.held))]
	m.log = append(m.log, file.Name())
	return use(file)
}

// writeMapped has the kernel do the stores, which then fail rather than kill if a file has been cut short.
func (m *meddler) writeMapped() error {
	err := fs.ErrNotExist
	for _, data := range m.mapped {
		if _, _, errno := unix.Syscall(unix.SYS_GETRANDOM, uintptr(unsafe.Pointer(&data[0])), 8, 0); errno == 0 {
			err = nil
		}
	}
	return err
}

// writeAsynchronously uses the kernel's AIO, which has no event.
func (m *meddler) writeAsynchronously(file *os.File) error {
	if m.aio == 0 {
		if _, _, errno := unix.Syscall(unix.SYS_IO_SETUP, 1, uintptr(unsafe.Pointer(&m.aio)), 0); errno != 0 {
			return errno
		}
	}
	const write = 1
	data := m.noise(9)
	request := &struct {
		_            [16]byte
		operation, _ uint16
		fd           uint32
		data         *byte
		size         uint64
		_            [24]byte
	}{operation: write, fd: uint32(file.Fd()), data: &data[0], size: uint64(len(data))}
	var pinned runtime.Pinner
	pinned.Pin(request)
	defer pinned.Unpin()
	if _, _, errno := unix.Syscall(unix.SYS_IO_SUBMIT, m.aio, 1, uintptr(unsafe.Pointer(&request))); errno != 0 {
		return errno
	}
	var result [4]int64
	if _, _, errno := unix.Syscall6(unix.SYS_IO_GETEVENTS, m.aio, 1, 1, uintptr(unsafe.Pointer(&result)), 0, 0); errno != 0 || result[2] < 0 {
		return fmt.Errorf("the write ended with %d: %w", result[2], errno)
	}
	return nil
}

func (m *meddler) close() {
	for _, file := range m.held {
		_ = file.Close()
	}
	for _, data := range m.mapped {
		_ = unix.Munmap(data)
	}
	_, _, _ = unix.Syscall(unix.SYS_IO_DESTROY, m.aio, 0, 0)
}
