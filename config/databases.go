package config

import (
	"errors"
	"fmt"
	"net"
	"slices"
)

// databaseTypes are the types of plug-in that know one application.
var databaseTypes = []string{"postgres", "mysql", "sqlite", "redis", "libvirt", "fsfreeze"}

// DatabaseKeys are the keys of those types. Plugin explains the tags.
type DatabaseKeys struct {
	DSN        string `json:"dsn,omitempty" types:"postgres" needed:"postgres" secret:"true" doc:"How to connect, as keywords or a postgres:// URL."`
	ArchiveDir string `json:"archive_dir,omitempty" check:"path" types:"postgres" doc:"The directory that archive_command copies to; it must be in the dataset."`
	Trim       bool   `json:"trim,omitempty" types:"postgres,mysql" doc:"Delete archived WAL, or binary logs, that a durable snapshot has made needless."`

	Socket  string `json:"socket,omitempty" check:"path" types:"mysql,redis,libvirt" needed:"libvirt" doc:"The server's socket."`
	Address string `json:"address,omitempty" types:"mysql,redis" doc:"HOST:PORT on this machine, in place of socket."`
	User    string `json:"user,omitempty" types:"mysql,redis" doc:"Whom to log in as; for mysql, root by default."`
	CAFile  string `json:"ca_file,omitempty" check:"path" types:"mysql,redis" doc:"Turns on TLS for an address."`
	// Method is one of holdMethods, by default "auto".
	Method string `json:"method,omitempty" types:"mysql,libvirt" unset:"auto" doc:"For mysql auto, locks or program; for libvirt auto, freeze or suspend."`

	Path string `json:"path,omitempty" check:"path" types:"sqlite,fsfreeze" needed:"sqlite,fsfreeze" doc:"The database's file, or the mount point to freeze."`

	URI     string   `json:"uri,omitempty" types:"libvirt" unset:"qemu:///system" doc:"The hypervisor behind the socket."`
	Domains []string `json:"domains,omitempty" types:"libvirt" needed:"libvirt" doc:"The guests' names."`
}

var holdMethods = map[string][]string{
	"mysql":   {"auto", "locks", "program"},
	"libvirt": {"auto", "freeze", "suspend"},
}

func checkDatabases(catalog *Catalog, r *report) {
	catalog.EachSettings(func(section string, settings Settings) {
		for i, plugin := range settings.Plugins {
			plugin.checkDatabase(r.within(fmt.Sprintf("%s.plugins[%d]", section, i)))
		}
	})
}

func (p *Plugin) checkDatabase(fail func(key string, err error)) {
	if methods := holdMethods[p.Type]; p.Method != "" && methods != nil {
		if err := checkOneOf(p.Method, methods...); err != nil {
			fail("method", err)
		}
	}
	switch p.Type {
	case "postgres":
		if p.Trim && p.ArchiveDir == "" {
			fail("trim", errors.New("has nothing to trim without archive_dir"))
		}
	case "mysql", "redis":
		p.checkEndpoint(fail)
	case "libvirt":
		for i, domain := range p.Domains {
			if slices.Index(p.Domains, domain) < i {
				fail(fmt.Sprintf("domains[%d]", i), fmt.Errorf("names %q again", domain))
			}
		}
	}
}

func (p *Plugin) checkEndpoint(fail func(key string, err error)) {
	_, _, malformed := net.SplitHostPort(p.Address)
	switch {
	case p.Socket == "" && p.Address == "":
		fail("socket", fmt.Errorf("is missing; the type %s needs a socket or an address", p.Type))
	case p.Socket != "" && p.Address != "":
		fail("address", errors.New("is given as well as socket; keep one"))
	case p.Address != "" && malformed != nil:
		fail("address", errors.New("is not HOST:PORT"))
	case p.Socket != "" && p.CAFile != "":
		fail("ca_file", errors.New("has no use with a socket"))
	}
}
