package host

import (
	"context"
	"os"

	"github.com/holdfast/holdfast/config"
	"github.com/holdfast/holdfast/host/api"
)

// Describe implements server.Process.
func (h *Host) Describe() api.Host {
	settings := h.settings()
	return api.Host{
		Name: settings.Host.Name, Version: h.options.Version, PID: os.Getpid(), Daemon: h.options.Purpose == Serve, Started: h.started,
		Config: api.Bytes(settings.File), Store: api.Bytes(settings.Store), KeyFile: api.Bytes(settings.KeyFile), URL: h.api.url,
	}
}

// Modules implements server.Process.
func (h *Host) Modules() (modules []api.Module) {
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.modules == nil {
		return nil
	}
	names, phase := h.modules.Phases()
	for _, name := range names {
		modules = append(modules, api.Module{Module: name, Phase: phase.String()})
	}
	return modules
}

// Health returns why the host cannot work until it is restarted. If the queue is wedged it does not return, which is an
// answer too.
func (h *Host) Health() error {
	if h.server.Engine == nil {
		return nil
	}
	h.server.Engine.Idle()
	return h.server.Journal.Refusal()
}

// Refused implements server.Process.
func (h *Host) Refused() error {
	h.mu.Lock()
	defer h.mu.Unlock()
	return h.refused
}

// Reload has a daemon read its file again. If anything is wrong with that, all of the old settings stay.
func (h *Host) Reload(ctx context.Context) error {
	h.reloading.Lock()
	defer h.reloading.Unlock()
	fresh, err := h.settings().Reload()
	if err == nil {
		err = h.adopt(ctx, fresh)
	}
	h.mu.Lock()
	h.refused = err
	h.mu.Unlock()
	if err != nil {
		h.options.Log.Error("the configuration is refused, and the old settings stay", "error", err)
	} else {
		h.reapplyPolicies(ctx)
		h.options.Log.Info("the configuration is reloaded", "file", fresh.File)
	}
	h.reportInForce()
	return err
}

// reportInForce needs h.reloading.
func (h *Host) reportInForce() {
	if h.options.InForce != nil {
		h.options.InForce(h.settings(), h.Refused())
	}
}

func (h *Host) adopt(ctx context.Context, fresh *config.Config) error {
	identity, err := loadIdentity(fresh)
	if err != nil {
		return &config.Error{File: fresh.File, Key: "host.cert_file", Err: err}
	}
	if err := h.server.Repository.Adopt(ctx, fresh); err != nil {
		return err
	}
	h.api.identity.Store(identity)
	h.server.Scheduler.Wake()
	return nil
}
