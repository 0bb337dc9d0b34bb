package events

import (
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"syscall"
	"testing"
)

// mountSmallDisk returns the root of an empty file system of 64 MiB.
func mountSmallDisk(t *testing.T, kind string) string {
	t.Helper()
	dir, image := t.TempDir(), filepath.Join(t.TempDir(), "image")
	commands := [][]string{{"mount", "-t", "tmpfs", "-o", "size=64m", "tmpfs", dir}}
	if kind == "ext4" {
		commands = [][]string{{"mkfs.ext4", "-q", "-b", "4096", image, "64M"}, {"mount", "-o", "loop", image, dir}}
	}
	for _, command := range commands {
		if output, err := exec.Command(command[0], command[1:]...).CombinedOutput(); err != nil {
			reason := fmt.Sprintf("needs root, to mount %s: %s: %v: %s", kind, command[0], err, output)
			if os.Getenv("HOLDFAST_TEST_REQUIRE_ALL") == "1" {
				t.Fatal(reason)
			}
			t.Skip(reason)
		}
	}
	t.Cleanup(func() { check(t, syscall.Unmount(dir, syscall.MNT_DETACH)) })
	return dir
}

// fillDisk takes every free block, as a backup to the same disk might.
func fillDisk(t *testing.T, root string) {
	t.Helper()
	file, err := os.OpenFile(filepath.Join(root, "filler"), os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o600)
	check(t, err)
	for _, size := range []int{1 << 20, 4096} {
		for block := make([]byte, size); err == nil; {
			_, err = file.Write(block)
		}
		wantError(t, err, syscall.ENOSPC)
		err = nil
	}
	check(t, file.Close())
}

func onSmallDisks(t *testing.T, test func(t *testing.T, root, dir string)) {
	for _, kind := range []string{"tmpfs", "ext4"} {
		t.Run(kind, func(t *testing.T) {
			t.Parallel()
			root := mountSmallDisk(t, kind)
			test(t, root, filepath.Join(root, "journal"))
		})
	}
}

func TestJournalWorksRunAfterRunOnAFullDisk(t *testing.T) {
	onSmallDisks(t, func(t *testing.T, root, dir string) {
		j := open(t, dir, Options{})
		fillDisk(t, root)
		for run := range uint64(30) {
			check(t, j.Append(write("a", run, "the store is full")))
			check(t, j.Close())
			fillDisk(t, root)
			j = open(t, dir, Options{})
		}
	})
}

func TestSpentReserveIsAnErrorAndLosesNothing(t *testing.T) {
	onSmallDisks(t, func(t *testing.T, root, dir string) {
		j := open(t, dir, Options{})
		fillDisk(t, root)
		var acknowledged uint64
		text := make([]byte, 100<<10)
		for {
			_, _ = io.ReadFull(rand.Reader, text)
			err := j.Append(write("a", acknowledged, string(text)))
			if err != nil {
				wantError(t, err, ErrFull)
				break
			}
			acknowledged++
		}
		if acknowledged < 20 {
			t.Errorf("the reserve lasted for only %d appends", acknowledged)
		}
		check(t, j.Close())

		fillDisk(t, root)
		j = open(t, dir, Options{})
		var read uint64
		for _, err := range j.Read(0) {
			check(t, err)
			read++
		}
		if read != acknowledged {
			t.Errorf("read %d events, and %d were acknowledged", read, acknowledged)
		}
		check(t, errors.Join(j.Close(), os.Remove(filepath.Join(root, "filler"))))

		check(t, open(t, dir, Options{}).Append(write("a", acknowledged, "there is room again")))
	})
}

func TestNewJournalOnAFullDiskSaysSo(t *testing.T) {
	onSmallDisks(t, func(t *testing.T, root, dir string) {
		fillDisk(t, root)
		j, err := Open(dir, Options{})
		if err == nil {
			err = errors.Join(j.Append(write("a", 0, "x")), j.Close())
		}
		wantError(t, err, ErrFull)

		check(t, os.Remove(filepath.Join(root, "filler")))
		check(t, open(t, dir, Options{}).Append(write("a", 0, "x")))
	})
}
