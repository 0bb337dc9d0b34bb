package doctor

import (
	"cmp"
	"context"
	"errors"
	"os/exec"

	"github.com/holdfast/holdfast/config"
	"github.com/holdfast/holdfast/host"
	"github.com/holdfast/holdfast/host/client"
	"github.com/holdfast/holdfast/host/setup"
)

// checkPlugins looks for every program that the settings run, and has each plug-in discover its application.
func (e *examination) checkPlugins(ctx context.Context) {
	programs, some := e.named().Programs(), false
	for _, program := range programs {
		if _, err := exec.LookPath(program); err != nil {
			e.fail("install it and make it executable, or mend its path in the settings", "the program %s cannot be run: %v", program, withoutPath(errors.Unwrap(err)))
		}
	}
	for _, d := range e.datasets() {
		if len(d.Plugins) > 0 {
			some = true
			e.discover(ctx, d)
		}
	}
	switch {
	case len(programs) > 0:
		e.otherwiseOK("every program that the settings name is there")
	case !some:
		e.ok("none is configured")
	}
}

func (e *examination) discover(ctx context.Context, d config.Dataset) {
	ctx, cancel := bounded(ctx)
	defer cancel()
	retry := "holdfast discover " + setup.ShellWord(d.Name)
	c := e.host
	if !e.status.Daemon {
		// A host that ran plug-ins on the real journal would write to it. This one has its own, and so knows only the file.
		if _, inFile := e.settings.Dataset(d.Name); !inFile {
			e.add(Skipped, "start the daemon, or run "+retry, "dataset %q is not from the file, so only a daemon tries its plug-ins", d.Name)
			return
		}
		options := e.options
		options.Config, options.Purpose = e.settings, host.RunAlone
		var err error
		if c, err = client.Connect(ctx, options); err != nil {
			e.add(Skipped, "run "+retry, "the plug-ins of %q cannot be tried: %v", d.Name, err)
			return
		}
		defer c.Close(ctx)
	}
	found, err := c.Discover(ctx, d.Name)
	for _, plugin := range found.Plugins {
		e.ok("dataset %q: %s finds %s", d.Name, plugin.Plugin, cmp.Or(plugin.Application, "nothing amiss"))
	}
	if found.Error != "" {
		err = errors.New(found.Error)
	}
	if err != nil {
		e.fail("start the application, or mend the plug-in's settings; then run "+retry, "a backup of %q would fail: %v", d.Name, err)
	}
}
