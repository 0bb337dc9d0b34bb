package trees

import (
	"errors"
	"fmt"
	"io/fs"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"golang.org/x/sys/unix"
)

// Random builds and edits a tree. The same seed gives the same steps. Only root gets other owners and devices.
type Random struct {
	t      testing.TB
	root   string
	random *rand.Rand
	names  int
}

// NewRandom works in a directory, which it creates if need be.
func NewRandom(t testing.TB, root string, seed uint64) *Random {
	t.Helper()
	r := &Random{t: t, root: root, random: rand.New(rand.NewPCG(seed, 0))}
	r.check(os.MkdirAll(root, 0o755))
	return r
}

// Grow adds so many entries, of every type.
func (r *Random) Grow(entries int) {
	r.t.Helper()
	dirs := append(r.find(fs.FileMode.IsDir), r.root)
	for range entries {
		if path := r.freeName(pick(r, dirs)); r.random.IntN(4) == 0 {
			r.makeDirectory(path)
			dirs = append(dirs, path)
		} else {
			r.makeOther(path)
		}
	}
}

// check lets an edit fail on a file system that has no extended attributes.
func (r *Random) check(err error) {
	r.t.Helper()
	if err != nil && !errors.Is(err, unix.ENOTSUP) {
		r.t.Fatal(err)
	}
}

func pick[T any](r *Random, from []T) T { return from[r.random.IntN(len(from))] }

// find lists the entries below the top whose type is wanted.
func (r *Random) find(wanted func(fs.FileMode) bool) (paths []string) {
	r.check(filepath.WalkDir(r.root, func(path string, entry fs.DirEntry, err error) error {
		if err == nil && path != r.root && wanted(entry.Type()) {
			paths = append(paths, path)
		}
		return err
	}))
	return paths
}

var oddNames = []string{"\xfe", "\xff", "new\nline", "[", "`id`", "-rf", " ", "...", "a\\b", "*", "é", "e\u0301", strings.Repeat("n", 255)}

func (r *Random) freeName(dir string) string {
	if r.random.IntN(5) == 0 && len(dir) < 1000 { // so that renames keep every path below PATH_MAX
		path := filepath.Join(dir, pick(r, oddNames))
		if _, err := os.Lstat(path); err != nil {
			return path
		}
	}
	for {
		r.names++
		path := filepath.Join(dir, fmt.Sprintf("%c%d", 'a'+r.random.IntN(26), r.names))
		if _, err := os.Lstat(path); err != nil {
			return path
		}
	}
}

func (r *Random) makeDirectory(path string) {
	r.check(os.Mkdir(path, 0o755))
	r.decorate(path)
}

func (r *Random) makeOther(path string) {
	switch choice := r.random.IntN(20); {
	case choice < 2:
		r.check(os.Symlink(pick(r, []string{"nowhere", ".", "/no/such/place", "\xff\n"}), path))
	case choice == 2:
		r.check(unix.Mknod(path, pick(r, []uint32{unix.S_IFIFO, unix.S_IFSOCK})|0o640, 0))
	case choice == 3 && os.Geteuid() == 0:
		// Major 240 is set aside for local use, and no driver answers to it.
		r.check(unix.Mknod(path, pick(r, []uint32{unix.S_IFCHR, unix.S_IFBLK})|0o600, int(unix.Mkdev(240, r.random.Uint32N(300)))))
	case choice < 6 && r.link(path):
		return
	case choice == 6:
		r.check(os.WriteFile(path, nil, 0o644))
		r.check(os.Truncate(path, r.random.Int64N(4<<20)))
		for range r.random.IntN(4) {
			r.writeAt(path, r.noise(9000), r.random.Int64N(4<<20))
		}
	default:
		r.check(os.WriteFile(path, r.noise(pick(r, []int{1, 100, 100, 100, 5000, 5000, 5000, 70_000, 1500_000})), 0o644))
	}
	r.decorate(path)
}

func (r *Random) link(path string) bool {
	others := r.find(func(mode fs.FileMode) bool { return !mode.IsDir() })
	if len(others) > 0 {
		r.check(os.Link(pick(r, others), path))
	}
	return len(others) > 0
}

func (r *Random) noise(sizeMax int) []byte { return Noise(r.random.Uint64(), r.random.IntN(sizeMax)) }

func (r *Random) writeAt(path string, data []byte, offset int64) {
	file, err := os.OpenFile(path, os.O_WRONLY, 0)
	r.check(err)
	_, err = file.WriteAt(data, offset)
	r.check(errors.Join(err, file.Close()))
}

func (r *Random) decorate(path string) {
	for r.random.IntN(3) == 0 {
		r.changeMetadata(path)
	}
}

func (r *Random) lstat(path string) (status unix.Stat_t) {
	r.check(unix.Lstat(path, &status))
	return status
}

func (r *Random) setMtime(path string, mtime unix.Timespec) {
	r.check(unix.UtimesNanoAt(unix.AT_FDCWD, path, []unix.Timespec{{Nsec: unix.UTIME_OMIT}, mtime}, unix.AT_SYMLINK_NOFOLLOW))
}

// changeMetadata leaves the owner's rights alone, so that any user can go on editing.
func (r *Random) changeMetadata(path string) {
	kind := r.lstat(path).Mode & unix.S_IFMT
	takesXattrs := slices.Contains([]uint32{unix.S_IFREG, unix.S_IFDIR}, kind)
	switch choice := r.random.IntN(7); {
	case choice == 0 && os.Geteuid() == 0:
		r.check(os.Lchown(path, 1000+r.random.IntN(3), 2000+r.random.IntN(3)))
	case choice == 1 && kind != unix.S_IFLNK:
		r.check(unix.Chmod(path, 0o700|r.random.Uint32N(0o10000)))
	case choice == 2 && takesXattrs:
		r.check(unix.Lsetxattr(path, pick(r, []string{"user.a", "user.\xff=%"}), r.noise(40), 0))
	case choice == 3 && kind != unix.S_IFLNK:
		r.check(unix.Lsetxattr(path, AccessACL, ACL(3000+r.random.Uint32N(3)), 0))
	case choice == 4 && kind == unix.S_IFDIR:
		r.check(unix.Lsetxattr(path, DefaultACL, ACL(4000), 0))
	case choice == 5 && takesXattrs:
		_ = unix.Lremovexattr(path, pick(r, []string{"user.a", AccessACL})) // it may have none
	default:
		r.setMtime(path, unix.Timespec{Sec: r.random.Int64N(1 << 31), Nsec: r.random.Int64N(1e9)})
	}
}
