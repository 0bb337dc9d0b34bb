// Package doctor is "holdfast doctor": it looks for what keeps this machine's files from being protected, and says how to
// mend each thing.
//
// It changes nothing: it creates no state, store or index, holds no application, and journals nothing. It works with or
// without a daemon, and a check that cannot be made says so and does not pass.
package doctor

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/holdfast/holdfast/config"
	"github.com/holdfast/holdfast/host"
	"github.com/holdfast/holdfast/host/api"
	"github.com/holdfast/holdfast/host/client"
	"github.com/holdfast/holdfast/storage/feed"
)

// patience is how long the host, or one server, may take to answer. It exceeds a command's wait for a daemon that is down.
const patience = 30 * time.Second

// Result is how a check came out.
type Result string

// The values of Result.
const (
	OK Result = "ok"
	// Warning is for what works, and is unwise.
	Warning Result = "warning"
	Failed  Result = "failed"
	Skipped Result = "skipped"
)

// A Finding is the result of one check on one thing.
type Finding struct {
	Check  string `json:"check"`
	Result Result `json:"result"`
	Text   string `json:"text"`
	Fix    string `json:"fix,omitempty"`
}

// examination is what the checks share.
type examination struct {
	options  host.Options
	settings *config.Config
	// catalog has what was defined through the API too, if the host answered.
	catalog config.Catalog
	// host is nil if none answered, and status is then empty.
	host   *client.Client
	status api.Status
	feeds  feed.Checker

	check    string
	troubled bool
	report   func(Finding)
}

// Run reports each finding as it is made. It returns an error only if it was interrupted, or if the configuration cannot
// be loaded, which it has then reported too. The options are those of any host that it starts, but for their settings.
func Run(ctx context.Context, flags config.Flags, options host.Options, report func(Finding)) error {
	e := &examination{options: options, report: report, check: "settings", feeds: feed.Checker{}}
	var broken error
	if e.settings, broken = config.Load(flags); broken != nil {
		for problem := range strings.Lines(broken.Error()) {
			e.fail("mend the file; the other checks need it", "%s", strings.TrimSpace(problem))
		}
		return broken
	}
	e.catalog = e.settings.Catalog
	if e.host = e.connect(ctx); e.host != nil {
		defer e.host.Close(ctx)
	}
	for _, each := range []struct {
		name string
		run  func(context.Context)
	}{
		{"settings", e.checkSettings},
		{"daemon", e.checkDaemon},
		{"permissions", e.checkPermissions},
		{"space", e.checkSpace},
		{"feed", e.checkFeed},
		{"watches", e.checkWatches},
		{"peers", e.checkPeers},
		{"vaults", e.checkVaults},
		{"plugins", e.checkPlugins},
		{"index", e.checkIndexes},
		{"status", e.checkStatus},
	} {
		e.check, e.troubled = each.name, false
		if each.run(ctx); ctx.Err() != nil {
			return context.Cause(ctx)
		}
	}
	return nil
}

// connect returns a host that has answered, or nil.
func (e *examination) connect(ctx context.Context) *client.Client {
	ctx, cancel := bounded(ctx)
	defer cancel()
	options := e.options
	options.Config, options.Purpose = e.settings, host.ReadJournal
	c, err := client.Connect(ctx, options)
	if err == nil {
		var catalog config.Catalog
		if catalog, err = c.Export(ctx); err == nil {
			e.status, err = c.Status(ctx)
		}
		if err == nil {
			e.catalog = catalog
			return c
		}
		_ = c.Close(ctx) // the first error is the one to tell
	}
	e.check = "daemon"
	e.fail("run this as the user who owns "+e.settings.State+", with the daemon's settings; if a daemon hangs, restart it",
		"the host does not answer: %v", err)
	return nil
}

func bounded(ctx context.Context) (context.Context, context.CancelFunc) {
	return context.WithTimeoutCause(ctx, patience, fmt.Errorf("no answer within %v", patience))
}

func (e *examination) add(result Result, fix, format string, arguments ...any) {
	e.troubled = e.troubled || result != OK
	e.report(Finding{Check: e.check, Result: result, Text: api.Printable(fmt.Sprintf(format, arguments...)), Fix: api.Printable(fix)})
}

func (e *examination) ok(format string, arguments ...any) { e.add(OK, "", format, arguments...) }

func (e *examination) warn(fix, format string, arguments ...any) {
	e.add(Warning, fix, format, arguments...)
}

func (e *examination) fail(fix, format string, arguments ...any) {
	e.add(Failed, fix, format, arguments...)
}

// otherwiseOK ends a check that names only what is wrong.
func (e *examination) otherwiseOK(text string) {
	if !e.troubled {
		e.ok("%s", text)
	}
}

// lacksHost skips a check that needs one.
func (e *examination) lacksHost() bool {
	if e.host == nil {
		e.add(Skipped, "mend what the check \"daemon\" says first", "the host does not answer")
	}
	return e.host == nil
}

// datasets returns them all, each with every setting in effect.
func (e *examination) datasets() []config.Dataset {
	datasets := slices.Clone(e.catalog.Datasets)
	for i, d := range datasets {
		profile, _ := e.catalog.Profile(cmp.Or(d.Profile, config.DefaultProfile))
		datasets[i].Settings = config.Resolve(config.Layer{Settings: e.catalog.Defaults}, config.Layer{Settings: profile.Settings}, config.Layer{Settings: d.Settings})
	}
	return datasets
}

// named returns the settings in the form that lists the files and programs which they name on this machine.
func (e *examination) named() *config.Carried {
	named := &config.Carried{File: *e.settings, Made: config.Catalog{Datasets: e.datasets()}}
	named.File.Catalog = config.Catalog{}
	for i := range named.Made.Datasets {
		d := &named.Made.Datasets[i]
		d.Plugins = slices.Clone(d.Plugins)
		for j, plugin := range d.Plugins {
			if plugin.Agent != nil {
				d.Plugins[j] = config.Plugin{Name: plugin.Name, Agent: plugin.Agent} // all else is in the other host's terms
			}
		}
	}
	return named
}
