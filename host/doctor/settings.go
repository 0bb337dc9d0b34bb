package doctor

import (
	"bytes"
	"context"
	"crypto/x509"
	"encoding/json"
	"errors"
	"net"
	"os"
	"slices"
	"time"

	"github.com/holdfast/holdfast/bridge/eventstore"
	"github.com/holdfast/holdfast/config"
	"github.com/holdfast/holdfast/host"
	"github.com/holdfast/holdfast/host/api"
	"github.com/holdfast/holdfast/host/certificate"
	"github.com/holdfast/holdfast/host/setup"
)

// renewBefore is how long before it expires that a certificate is worth a warning.
const renewBefore = 14 * 24 * time.Hour

func (e *examination) checkSettings(context.Context) {
	if e.settings.File != "" {
		e.ok("%s is valid", e.settings.File)
	}
	datasets := e.datasets()
	if len(datasets) == 0 && len(e.settings.Replicas) == 0 {
		fix := `name what to protect, under "datasets" in ` + e.settings.File
		if e.settings.File == "" {
			fix = `run "holdfast init DIR"`
		}
		if os.Geteuid() != 0 {
			fix += "; the machine's own Holdfast, if it has one, answers to root"
		}
		e.warn(fix, "no dataset is configured, so nothing is backed up by itself")
	}
	for _, d := range datasets {
		switch {
		case *d.Schedule == config.Never:
			e.warn(`give it a schedule, such as schedule: "@hourly"`, "dataset %q is backed up only when somebody asks", d.Name)
		case *d.Keep == config.Keep{} && *d.Content == config.ContentFull:
			e.warn("give it a limit, such as keep: {last: 24, daily: 14}", "dataset %q keeps every snapshot, so the store only grows", d.Name)
		}
	}
	if e.settings.Host.CertFile != "" {
		e.checkCertificate()
	}
	if e.settings.EventStore != nil {
		if err := eventstore.Check(*e.settings.EventStore); err != nil {
			e.fail(`mend the section "eventstore"`, "%v", err)
		}
	}
	if e.settings.File == "" {
		e.otherwiseOK("there is no configuration file, and none is needed")
	}
}

func (e *examination) checkCertificate() {
	const fix = `put a valid certificate in host.cert_file and its key in host.key_file, and run "holdfast config reload"`
	pair, err := certificate.Load(e.settings)
	var leaf *x509.Certificate
	if err == nil {
		leaf, err = x509.ParseCertificate(pair.Certificate[0])
	}
	switch {
	case err != nil:
		e.fail(fix, "%v", err)
	case time.Until(leaf.NotAfter) < 0:
		e.fail(fix, "the certificate %s expired on %s", e.settings.Host.CertFile, leaf.NotAfter.Format(time.DateOnly))
	case time.Until(leaf.NotAfter) < renewBefore:
		e.warn(fix, "the certificate %s expires on %s", e.settings.Host.CertFile, leaf.NotAfter.Format(time.DateOnly))
	}
}

func (e *examination) checkDaemon(ctx context.Context) {
	if e.host == nil {
		return // connect has said why
	}
	daemon, running := e.host.Daemon()
	switch {
	case running:
		e.checkRunningDaemon(daemon)
	case host.HasDaemon(e.settings.State):
		e.fail(`read the daemon's log, as with "journalctl -u holdfast"`, "the daemon cannot start its host, and keeps trying")
	default:
		e.checkAbsentDaemon()
	}
	users, err := e.host.Users(ctx)
	if err != nil {
		e.fail("restart the daemon", "list the users: %v", err)
	} else if !slices.ContainsFunc(users, func(u api.User) bool { return u.HasPassword }) && e.settings.Host.Listen != config.ListenOff {
		e.warn(`run "holdfast init", or "holdfast access users set NAME --password"`, "no user has a password, so nobody can sign in to the console")
	}
}

func (e *examination) checkRunningDaemon(daemon api.Host) {
	if daemon.URL == "" {
		e.ok("version %s is running", daemon.Version)
	} else {
		e.ok("version %s is running, at %s", daemon.Version, daemon.URL)
	}
	if daemon.Version != e.options.Version {
		e.warn("restart the daemon", "this command is version %s, and the daemon is %s", e.options.Version, daemon.Version)
	}
	if e.settings.File == "" {
		return
	}
	if string(daemon.Config) != e.settings.File {
		e.warn("restart it with "+setup.HowToStart(e.settings), "the daemon does not read %s", e.settings.File)
	} else if string(daemon.Store) != e.settings.Store || !e.datasetsAreInForce() {
		e.warn(`run "holdfast config reload"`, "the datasets or the store in %s have changed since the daemon read them", e.settings.File)
	}
}

// datasetsAreInForce says whether the host has the file's catalog as it is now.
func (e *examination) datasetsAreInForce() bool {
	inFile := e.settings.Hidden()
	inForce := config.Catalog{Defaults: e.catalog.Defaults}
	for _, wanted := range inFile.Profiles {
		profile, _ := e.catalog.Profile(wanted.Name)
		inForce.Profiles = append(inForce.Profiles, profile)
	}
	for _, wanted := range inFile.Datasets {
		dataset, _ := e.catalog.Dataset(wanted.Name)
		inForce.Datasets = append(inForce.Datasets, dataset)
	}
	dropped := slices.ContainsFunc(e.status.Datasets, func(d api.Dataset) bool {
		_, still := inFile.Dataset(d.Dataset)
		return d.Origin == api.OriginFile && !still
	})
	a, errA := json.Marshal(inFile)
	b, errB := json.Marshal(inForce)
	return !dropped && errors.Join(errA, errB) == nil && bytes.Equal(a, b)
}

func (e *examination) checkAbsentDaemon() {
	needed := slices.ContainsFunc(e.datasets(), func(d config.Dataset) bool { return *d.Schedule != config.Never || *d.Replicate })
	if needed || len(e.settings.Replicas)+len(e.settings.Directories) > 0 {
		e.fail("run "+setup.HowToStart(e.settings), "no daemon is running, so no schedule runs and nothing is replicated")
	} else {
		e.ok("none is running, and nothing needs one")
	}
	if address := e.settings.Host.Listen; address != config.ListenOff {
		listener, err := net.Listen("tcp", address)
		if err != nil {
			e.warn("choose another address in host.listen", "a daemon could not start: %v", err)
			return
		}
		listener.Close()
	}
}

// checkStatus passes on what the host itself knows to be wrong, unless another check has looked at that.
func (e *examination) checkStatus(context.Context) {
	if e.lacksHost() {
		return
	}
	for _, item := range e.status.Attention {
		if item.Kind != "daemon" || e.status.Daemon {
			e.fail(remedy(item), "%s", item.Text)
		}
	}
	e.otherwiseOK("no job, snapshot or replica needs a person")
}

func remedy(item api.Attention) string {
	switch {
	case item.Kind == "held":
		return "if the change was meant, run holdfast release " + setup.ShellWord(item.Snapshot)
	case item.Kind == "config":
		return `mend the settings, and run "holdfast config reload"`
	case item.Kind == "store":
		return `mount the store's disk, or give its key; then run "holdfast verify"`
	case item.Job != "":
		return "holdfast jobs show " + item.Job + " has the details; mend the cause, and retry the job or run it anew"
	case item.Kind == "replica":
		return `"holdfast replica" has the details`
	case item.Kind == "host", item.Kind == "failover":
		return `"holdfast hosts" shows how each host stands`
	case item.Kind == "vault":
		return `mend the cause, and run "holdfast vault sync NAME"`
	default:
		return `mend the cause; "holdfast status" stops listing it then`
	}
}
