package feed

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/moby/sys/mountinfo"
	"golang.org/x/sys/unix"

	"github.com/holdfast/holdfast/storage/dirfd"
	"github.com/holdfast/holdfast/storage/volume"
)

// An upper is a directory that an overlay file system writes to. Its Identity is zero if the path leads nowhere from here.
//
// What a process has open or mapped through the overlay does not show as the upper file, so an upper is scanned in full
// while its overlay is mounted. On older kernels overlays are silent besides: none of their writes has an event. There the
// feed must know of every overlay that has been mounted at any time since the snapshot.
type upper struct {
	dirfd.Identity
	path string
}

// overlaysAreSilent errs on the safe side by one release. Overlays opened their upper files with FMODE_NONOTIFY until commit
// bc2473c90fca ("ovl: enable fsnotify events on underlying real files"), which was merged for Linux 6.5.
func overlaysAreSilent() bool { return isKernelBefore(6, 6) }

func (w *writers) addOverlays(task string) error {
	namespace, err := os.Readlink(task + "/ns/mnt")
	if err != nil || w.namespaces[namespace] {
		return err
	}
	if err := w.read(task + "/mountinfo"); errors.Is(err, unix.EINVAL) {
		return nil // it is ending
	} else if err != nil {
		return err
	}
	w.namespaces[namespace] = true
	overlays, err := mountinfo.GetMountsFromReader(&w.buffer, mountinfo.FSTypeFilter("overlay"))
	for _, overlay := range overlays {
		for option := range strings.SplitSeq(overlay.VFSOptions, ",") {
			if path, found := strings.CutPrefix(option, "upperdir="); found {
				w.uppers = append(w.uppers, upperAt(unescapeOption.Replace(path)))
			}
		}
	}
	return err
}

var unescapeOption = strings.NewReplacer(`\040`, " ", `\011`, "\t", `\012`, "\n", `\054`, ",", `\075`, "=", `\134`, `\`)

func upperAt(path string) upper {
	if filepath.IsAbs(path) {
		path = volume.Resolve(path)
		if found := dirfd.Identities([]string{path}); len(found) > 0 {
			return upper{found[0], path}
		}
	}
	return upper{path: path}
}

func (r *root) distrustOverlays(uppers []upper) {
	for _, upper := range uppers {
		_, inside := volume.Below(upper.path, r.path)
		switch dir := r.directories[upper.Inode]; {
		case upper.Inode == 0:
			if r.hub.silentOverlays {
				r.lose(fmt.Errorf("an overlay file system writes to %s, which cannot be found, and this kernel has no events for that", upper.path))
			}
		case inside || upper.Identity == (dirfd.Identity{Device: r.device, Inode: r.standing.top.number}):
			r.lose(fmt.Errorf("an overlay file system writes to %s", upper.path))
		case dir != nil && upper.Device == r.device:
			r.mark(dir.parent, dir.name)
		}
	}
}

var errOverlayMounted = errors.New("an overlay file system may have been mounted, and this kernel has no events for its writes")

// mayMountOverlay says that an event could be an overlay's first. Each mount makes a directory "work" anew, on the file
// system of its upper.
func (e *event) mayMountOverlay() bool {
	return e.has(unix.FAN_CREATE) && e.has(unix.FAN_ONDIR) && string(e.name) == "work"
}

// findSilentOverlays is for a feed that has just begun to listen. These may be gone again before its first Cut.
func (h *Hub) findSilentOverlays() ([]upper, error) {
	if !h.silentOverlays {
		return nil, nil
	}
	open, err := h.findWriters()
	if err != nil {
		return nil, err
	}
	return open.uppers, nil
}
