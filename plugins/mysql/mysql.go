// Package mysql backs up MariaDB and MySQL.
//
// No lock of theirs stops InnoDB from writing pages, so a copy made file by file is corrupt. There are two sound ways.
// With an image of one instant, the server's locks hold schemas and other engines still, and InnoDB recovers as from a
// power cut. Without one, mariadb-backup makes the copy, which takes the place of the server's files in the snapshot.
//
// The locks end with their connection, so a fresh process has nothing to undo.
package mysql

import (
	"context"
	"errors"
	"fmt"
	"os/exec"
	"path/filepath"
	"slices"
	"time"

	"github.com/holdfast/holdfast/plugins"
	"github.com/holdfast/holdfast/plugins/appfiles"
	"github.com/holdfast/holdfast/plugins/login"
)

type settings struct {
	login.Settings
	Method string `json:"method"`
	Trim   bool   `json:"trim"`
}

// Plugin is the plug-in.
type Plugin struct {
	plugins.Base
	*plan
	locked  *session
	release plugins.Release
	// position is where the binary log stood under the locks.
	position position
	// holdMax is how long the program may block writers.
	holdMax time.Duration
}

// A plan is how one server is to be backed up.
type plan struct {
	settings settings
	server   *instance
	// program is the path of mariadb-backup, or empty for the locks.
	program string
}

// metadata is kept in the snapshot's record.
type metadata struct {
	DataDir string `json:"data_dir"`
	// Dirs are the others that the settings of the server name.
	Dirs           []string `json:"dirs,omitempty"`
	BinaryLogDir   string   `json:"binary_log_dir,omitempty"`
	BinaryLogIndex string   `json:"binary_log_index,omitempty"`
	Position       position `json:"position,omitzero"`
	// PathsInDictionary says that MySQL has tablespaces outside its data directory, whose paths no restore can mend.
	PathsInDictionary bool `json:"paths_in_dictionary,omitempty"`
}

func makePlan(ctx context.Context, call *plugins.Call) (*plan, error) {
	p := &plan{}
	if err := call.Decode(&p.settings); err != nil {
		return nil, err
	}
	s, err := connect(ctx, p.settings.Settings)
	if err != nil {
		return nil, err
	}
	defer s.close()
	if p.server, err = inspect(ctx, s, call.Paths); err != nil {
		return nil, err
	}
	if call.View.Driver == "" {
		return p, nil // by hand, for a snapshot that somebody else takes
	}
	p.program, err = p.choose(call.View)
	return p, err
}

// choose returns the program to use, or none for the locks.
func (p *plan) choose(view plugins.View) (string, error) {
	var obstacle string
	const remedy = `keep the server's files on one btrfs subvolume, or snapshot their volume with "volume: exec"`
	switch a, b, split := p.server.splitAcrossVolumes(); {
	case p.settings.Method == "program":
		obstacle = "the method is program"
	case p.server.flushSeconds > flushSecondsMax:
		// The program waits for those commits too, and gives up.
		return "", fmt.Errorf("the server keeps its last commits in memory for up to %d s, and writers would be held until it writes them; "+
			"lower innodb_flush_log_at_timeout to %d or less", p.server.flushSeconds, flushSecondsMax)
	case !view.Atomic:
		obstacle = fmt.Sprintf("the volume driver %s gives no atomic view, and InnoDB goes on writing under any lock", view.Driver)
	case split:
		obstacle = fmt.Sprintf("%s and %s are on different volumes, which are frozen one after the other while InnoDB goes on writing", a, b)
	default:
		return "", nil
	}
	switch {
	case p.settings.Method == "locks":
		return "", fmt.Errorf(`%s; %s, or for MariaDB set "method: program"`, obstacle, remedy)
	case !p.server.mariaDB:
		return "", fmt.Errorf("%s, but MySQL comes with no backup program; use the locks, and %s", obstacle, remedy)
	}
	for _, name := range []string{"mariadb-backup", "mariabackup"} {
		if path, err := exec.LookPath(name); err == nil {
			return path, nil
		}
	}
	return "", fmt.Errorf("%s, but mariadb-backup is not installed; install it, or use the locks and %s", obstacle, remedy)
}

// Describe chooses between the locks and the program, or says what would work.
func (p *Plugin) Describe(ctx context.Context, call *plugins.Call) (_ plugins.Description, err error) {
	if p.plan, err = makePlan(ctx, call); err != nil {
		return plugins.Description{}, err
	}
	if p.program != "" {
		return plugins.Description{Method: filepath.Base(p.program)}, nil
	}
	return plugins.Description{NeedsAtomicView: true, Method: "server locks"}, nil
}

// Discover finds every file of the server's.
func (p *Plugin) Discover(ctx context.Context, call *plugins.Call) (_ plugins.Discovery, err error) {
	if p.plan == nil {
		if p.plan, err = makePlan(ctx, call); err != nil {
			return plugins.Discovery{}, err
		}
	}
	i := p.server
	d := plugins.Discovery{Application: i.application(), Files: i.files(), Live: i.files(), Exclude: i.runTimeFiles()}
	if p.program != "" {
		d.Exclude = append(d.Exclude, i.replacedFiles()...)
	}
	return d, nil
}

// Quiesce takes the locks. The program takes its own, later.
func (p *Plugin) Quiesce(ctx context.Context, call *plugins.Call) (err error) {
	if _, err := p.Discover(ctx, call); err != nil {
		return err
	}
	p.release, p.holdMax = plugins.Release{}, time.Until(call.Deadline)
	if p.program != "" {
		p.release.Held = true
		return nil
	}
	if err := p.Close(); err != nil {
		return err
	}
	p.locked, p.position, err = p.lock(ctx, call)
	return err
}

// Unquiesce ends the connection, after asking on it whether the locks lasted.
func (p *Plugin) Unquiesce(ctx context.Context, _ *plugins.Call) (plugins.Release, error) {
	switch {
	case p.locked != nil:
		p.release.Held = true
		if err := p.locked.unlock(ctx); err != nil {
			p.release = plugins.Release{Reason: fmt.Sprintf("the connection that held the server's locks dropped: %v", err)}
		}
	case p.release == plugins.Release{}:
		p.release.Reason = "the locks ended with the connection that held them"
	}
	return p.release, p.Close()
}

// Collect runs the program, if that is the plan.
func (p *Plugin) Collect(ctx context.Context, call *plugins.Call) (plugins.Collection, error) {
	if !p.release.Held {
		return plugins.Collection{}, errors.New("the server was not held")
	}
	i := p.server
	var attachments []plugins.Attachment
	// A table made since Discover may have gone to a place that the view lacks.
	if err := p.checkAgain(ctx, call.Paths); err != nil {
		return plugins.Collection{}, err
	}
	if p.program != "" {
		var err error
		if attachments, p.position, err = p.runProgram(ctx, call, p.holdMax); err != nil {
			return plugins.Collection{}, err
		}
	}
	m := metadata{DataDir: i.dataDir, Dirs: i.directories(), BinaryLogDir: i.binaryLogDir, BinaryLogIndex: i.binaryLogIndex, Position: p.position}
	m.PathsInDictionary = !i.mariaDB && len(i.elsewhere) > 0
	if m.Position.File != "" {
		call.Log.Info("the snapshot's place in the binary log", "file", m.Position.File, "position", m.Position.Offset)
	}
	return appfiles.Collected(m, attachments)
}

func (p *plan) checkAgain(ctx context.Context, roots []string) error {
	s, err := connect(ctx, p.settings.Settings)
	if err != nil {
		return err
	}
	defer s.close()
	now, err := inspect(ctx, s, roots)
	if err != nil {
		return err
	}
	for _, file := range now.elsewhere {
		if !slices.Contains(p.server.elsewhere, file) {
			return fmt.Errorf("%s was made outside the data directory during the backup; back up again", file)
		}
	}
	return nil
}

// TrimLogs purges the binary logs before the one that the snapshot ends in. The server keeps any that a connected
// replica is reading.
func (*Plugin) TrimLogs(ctx context.Context, call *plugins.Call) error {
	var set settings
	m, _, err := appfiles.Recall[metadata](call)
	if err := errors.Join(err, call.Decode(&set)); err != nil || !set.Trim || m.Position.File == "" {
		return err
	}
	s, err := connect(ctx, set.Settings)
	if err != nil {
		return err
	}
	defer s.close()
	if _, err := s.ExecContext(ctx, "PURGE BINARY LOGS TO ?", m.Position.File); err != nil && !isServerError(err, unknownTargetLog) {
		return fmt.Errorf("purge the binary logs: %w", err)
	}
	return nil
}

// Close ends the connection, and with it the locks.
func (p *Plugin) Close() error {
	if p.locked != nil {
		p.locked.close()
		p.locked = nil
	}
	return nil
}
