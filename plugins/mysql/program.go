package mysql

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"syscall"
	"time"

	"github.com/holdfast/holdfast/plugins"
	"github.com/holdfast/holdfast/plugins/appfiles"
)

// runProgram has mariadb-backup copy the server, and then prepare the copy, so that a plain restore can be started.
func (p *plan) runProgram(ctx context.Context, call *plugins.Call, holdMax time.Duration) ([]plugins.Attachment, position, error) {
	stage, err := appfiles.Stage(call, "copy")
	if err != nil {
		return nil, position{}, err
	}
	password, err := p.settings.Password()
	if err != nil {
		return nil, position{}, err
	}
	// It asks the server for its settings. An option file could only name another server.
	backup := []string{"--no-defaults", "--backup", "--target-dir=" + stage, "--user=" + userOf(p.settings.Settings)}
	if host, port, err := net.SplitHostPort(p.settings.Address); err == nil {
		backup = append(backup, "--protocol=tcp", "--host="+host, "--port="+port)
	} else {
		backup = append(backup, "--socket="+p.settings.Socket)
	}
	if p.settings.CAFile != "" {
		backup = append(backup, "--ssl-ca="+p.settings.CAFile, "--ssl-verify-server-cert")
	}
	call.Log.Info("copying the server with " + p.program)
	if err := runBounded(ctx, p.program, backup, password, holdMax); err != nil {
		return nil, position{}, fmt.Errorf("%s could not copy the server: %w", p.program, err)
	}
	// It has noted those that the copy cannot be read without, such as the size of pages and the source of keys.
	prepare := []string{"--defaults-file=" + filepath.Join(stage, "backup-my.cnf"), "--prepare", "--target-dir=" + stage}
	if err := runBounded(ctx, p.program, prepare, "", holdMax); err != nil {
		return nil, position{}, fmt.Errorf("%s could not prepare its copy: %w", p.program, err)
	}
	return p.server.placeCopy(call.Paths, stage)
}

// runBounded runs the program so that its locks are bounded like a plug-in's: it dies with this process, and is killed
// once it has blocked writers for holdMax. Only its output tells when it blocks them, and the copy before that may
// take hours.
func runBounded(ctx context.Context, program string, arguments []string, password string, holdMax time.Duration) error {
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	process := exec.CommandContext(ctx, program, arguments...)
	// Unlike its arguments, a process's environment is hidden from other users.
	if process.Env = os.Environ(); password != "" {
		process.Env = append(process.Env, "MYSQL_PWD="+password)
	}
	// The signal comes when the thread that started it ends.
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	process.SysProcAttr = &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL}
	output, err := process.StderrPipe()
	if err != nil {
		return err
	}
	if err := process.Start(); err != nil {
		return err
	}
	defer context.AfterFunc(ctx, func() { output.Close() })()
	complaints := follow(output, holdMax, func() {
		cancel(fmt.Errorf("it blocked writers for the plug-in's whole timeout, %v, and was killed", holdMax.Round(time.Second)))
	})
	switch err := process.Wait(); {
	case err == nil:
		return nil
	case ctx.Err() != nil:
		return context.Cause(ctx)
	default:
		return errors.New(strings.Join(append([]string{err.Error()}, complaints...), ": "))
	}
}

// beginsHold knows the lines of several versions. One that does not go by stages takes all its locks at once.
func beginsHold(line string, staged bool) bool {
	return strings.Contains(line, "BACKUP STAGE BLOCK_") || strings.Contains(line, "FLUSH TABLES WITH READ LOCK") ||
		!staged && strings.Contains(line, "Acquiring BACKUP LOCKS")
}

func isComplaint(lower string) bool {
	return strings.Contains(lower, "error") || strings.Contains(lower, "fail") || strings.Contains(lower, "was only able")
}

// follow reads the program's output to its end, and returns the first errors in it, or else the last line.
func follow(output io.Reader, holdMax time.Duration, overdue func()) (complaints []string) {
	const complaintsMax = 3
	var holding *time.Timer
	var last string
	staged := false
	lines := bufio.NewScanner(output)
	for lines.Scan() {
		last = lines.Text()
		switch lower := strings.ToLower(last); {
		case strings.Contains(last, "BACKUP STAGE START"):
			staged = true
		case holding == nil && beginsHold(last, staged):
			holding = time.AfterFunc(holdMax, overdue)
			defer holding.Stop()
		case holding != nil && strings.HasSuffix(last, "All tables unlocked"):
			holding.Stop()
		case strings.Contains(last, " Copying "): // a table's name may have any word in it
		case len(complaints) < complaintsMax && isComplaint(lower):
			complaints = append(complaints, last)
		}
	}
	_, _ = io.Copy(io.Discard, output) // after a line that is too long, the program must still not block
	if complaints == nil && last != "" {
		return []string{last}
	}
	return complaints
}
