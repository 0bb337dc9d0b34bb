package view

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"strconv"
	"strings"
	"time"

	"golang.org/x/sys/unix"

	"github.com/holdfast/holdfast/storage/dirfd"
	"github.com/holdfast/holdfast/storage/durable"
	"github.com/holdfast/holdfast/storage/volume"
)

// A Runner runs a command in a process group of its own, and kills the group when its time or the context ends.
type Runner func(context.Context, Command) error

// A Command is one run of one of the Exec driver's commands.
type Command struct {
	// Line is the program and its arguments, and Env is added to the environment.
	Line, Env []string
	Timeout   time.Duration
	// Started is told the id of the process group.
	Started func(group int)
}

// planExec gives a volume the Exec driver. What its commands copy is the mount, or on btrfs the subvolume.
func (s *survey) planExec(v *Volume, at site) {
	v.Driver, v.Top, v.Home = Exec, at.mount.Mountpoint, s.Settings.State
	if top, _, found := subvolumeOf(v.Dir, at); found && at.kind == unix.BTRFS_SUPER_MAGIC {
		v.Top = top
	}
	rest, _ := volume.Below(at.mount.Mountpoint, v.Top)
	v.Device, v.Within = at.mount.Source, strings.TrimPrefix(path.Join(at.mount.Root, rest), "/")
}

// scripted is an image that the user's commands make.
type scripted struct {
	Volume
	Commands
	run Runner
	// name is unique on the host, and mount is where the image is to appear.
	name, mount string
}

func (p Plan) scripted(id string, index int, run Runner) scripted {
	v := p.images()[index]
	return scripted{
		Volume: v, Commands: p.Settings.Commands, run: run, name: fmt.Sprintf("holdfast-%s-%d", plain(id), index),
		mount: filepath.Join(v.Home, volume.ViewsName, viewName(Exec, id), strconv.Itoa(index)),
	}
}

// note is a file that exists for as long as the remove command is owed. It names the process of the latest command.
func (s scripted) note() string { return s.mount + ".owed" }

// announce makes it durable that the image may exist from now on.
func (s scripted) announce(view *viewDir) error {
	if err := errors.Join(os.Mkdir(s.mount, 0o700), os.WriteFile(s.note(), nil, 0o600)); err != nil {
		return err
	}
	home := filepath.Dir(view.path)
	return durable.Sync(s.note(), view.path, home, filepath.Dir(home))
}

// withdraw takes the announcement back, once there is no image. It never deletes what a directory holds, since that
// could be a volume which is still mounted.
func (s scripted) withdraw() error {
	if err := os.Remove(s.mount); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return fmt.Errorf("the remove command must leave HOLDFAST_MOUNT empty and unmounted: %w", err)
	}
	return os.Remove(s.note())
}

func (s scripted) command(ctx context.Context, verb string, line []string) error {
	err := s.run(ctx, Command{
		Line: line, Timeout: s.Timeout,
		Env: []string{"HOLDFAST_VOLUME=" + s.Top, "HOLDFAST_DEVICE=" + s.Device, "HOLDFAST_VIEW=" + s.name, "HOLDFAST_MOUNT=" + s.mount},
		Started: func(group int) {
			_ = os.WriteFile(s.note(), []byte(describeProcess(group)), 0o600) // without it, remove does not wait
		},
	})
	if err != nil {
		return fmt.Errorf("%s the view of %s: %w", verb, s.Top, err)
	}
	return nil
}

// open opens a directory of the image. What was mounted may be the whole of a file system of which Top is a part.
func (s scripted) open(below string, original *unix.Statx_t) (*dirfd.Dir, error) {
	for _, rest := range []string{below, path.Join(s.Within, below)} {
		dir, err := dirfd.OpenBelow(s.mount, rest)
		if err != nil {
			continue
		}
		if dir.Identity() == dirfd.IdentityOf(original) {
			dir.Close()
			return nil, fmt.Errorf("the mount command put the live %s at HOLDFAST_MOUNT, and not a snapshot of it", s.Top)
		}
		if dir.Status.Ino == original.Ino && dir.Status.Btime == original.Btime {
			return dir, nil
		}
		dir.Close()
	}
	return nil, fmt.Errorf("the mount command did not put a snapshot of %s at HOLDFAST_MOUNT; a copy, with other inodes, does not do", s.Top)
}

func (s scripted) remove(ctx context.Context) error {
	process, err := os.ReadFile(s.note())
	if errors.Is(err, fs.ErrNotExist) {
		_ = os.Remove(s.mount) // it was never announced
		return nil
	}
	if err == nil {
		err = s.outlast(ctx, string(process))
	}
	if err == nil {
		err = s.command(ctx, "remove", s.Remove)
	}
	if err != nil {
		return err
	}
	return s.withdraw()
}

// outlast waits for a command that a host left running when it died. It could otherwise create the image just after
// that was removed. Past its time, it is killed.
func (s scripted) outlast(ctx context.Context, process string) error {
	for deadline := time.Now().Add(s.Timeout); isRunning(process); {
		if s.Timeout > 0 && time.Now().After(deadline) {
			_ = unix.Kill(-idOf(process), unix.SIGKILL)
		}
		select {
		case <-ctx.Done():
			return context.Cause(ctx)
		case <-time.After(20 * time.Millisecond):
		}
	}
	return nil
}

func idOf(process string) int {
	text, _, _ := strings.Cut(process, " ")
	id, _ := strconv.Atoi(text)
	return id
}

func isRunning(process string) bool {
	return process != "" && describeProcess(idOf(process)) == process
}

// describeProcess returns a running process's id and what tells it from any other with that id, or "".
func describeProcess(id int) string {
	const state, startTime = 0, 19 // the fields after the name, in proc_pid_stat(5)
	status, _ := os.ReadFile(fmt.Sprintf("/proc/%d/stat", id))
	fields := strings.Fields(string(status[strings.LastIndexByte(string(status), ')')+1:]))
	if len(fields) <= startTime || fields[state] == "Z" {
		return ""
	}
	boot, _ := os.ReadFile("/proc/sys/kernel/random/boot_id")
	return fmt.Sprintf("%d %s %s", id, fields[startTime], boot)
}
