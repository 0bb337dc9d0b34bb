package config

import (
	"os"
	"path/filepath"
)

// locations are where the file and the state are unless somebody says
// otherwise. Either is empty if it needs a home directory and there is none.
type locations struct {
	file, state string
}

func defaultLocations(uid int) locations {
	if uid == 0 {
		return locations{file: "/etc/holdfast/holdfast.yaml", state: "/var/lib/holdfast"}
	}
	return locations{
		file:  xdgPath("XDG_CONFIG_HOME", ".config", "holdfast/holdfast.yaml"),
		state: xdgPath("XDG_STATE_HOME", ".local/state", "holdfast"),
	}
}

// xdgPath ignores a variable that holds a relative path, as the XDG
// specification asks.
func xdgPath(variable, underHome, name string) string {
	if base := os.Getenv(variable); filepath.IsAbs(base) {
		return filepath.Join(base, name)
	}
	if home := os.Getenv("HOME"); filepath.IsAbs(home) {
		return filepath.Join(home, underHome, name)
	}
	return ""
}
