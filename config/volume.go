package config

import (
	"cmp"
	"errors"
	"fmt"
	"time"
)

// Volume names the driver that freezes a dataset's volumes.
type Volume string

// The values of Volume.
const (
	VolumeAuto    Volume = "auto"
	VolumeDirect  Volume = "direct"
	VolumeBtrfs   Volume = "btrfs"
	VolumeReflink Volume = "reflink"
	VolumeExec    Volume = "exec"
)

// UnmarshalText accepts only the values above.
func (v *Volume) UnmarshalText(text []byte) error {
	*v = Volume(text)
	return checkOneOf(string(text), string(VolumeAuto), string(VolumeDirect), string(VolumeBtrfs), string(VolumeReflink), string(VolumeExec))
}

// VolumeCommands are what VolumeExec runs for each volume. Either all three are set, or none.
type VolumeCommands struct {
	Create      []string `json:"create,omitempty" doc:"Takes the snapshot; the only one that runs inside the window."`
	Mount       []string `json:"mount,omitempty" doc:"Makes it appear at HOLDFAST_MOUNT."`
	Remove      []string `json:"remove,omitempty" doc:"Unmounts and deletes it, and must succeed when there is nothing to do."`
	Timeout     Duration `json:"timeout,omitempty" unset:"5m" doc:"For each command."`
	WhileFrozen bool     `json:"while_frozen,omitempty" doc:"Says that create works on a frozen file system, as an array's snapshot does."`
}

const defaultVolumeTimeout = 5 * time.Minute

// Limit returns how long each command may run.
func (c VolumeCommands) Limit() time.Duration {
	return cmp.Or(time.Duration(c.Timeout), defaultVolumeTimeout)
}

// VolumePrograms returns the programs that the volume commands run, whichever driver is set: another layer may change that.
func (s Settings) VolumePrograms() (programs []string) {
	if c := s.VolumeCommands; c != nil {
		for _, line := range [][]string{c.Create, c.Mount, c.Remove} {
			programs = append(programs, line[:min(1, len(line))]...)
		}
	}
	return programs
}

func checkVolumes(catalog *Catalog, r *report) {
	catalog.EachSettings(func(section string, settings Settings) {
		if len(settings.VolumePrograms()) == 0 {
			return
		}
		key, c := section+".volume_commands", settings.VolumeCommands
		for i, line := range [][]string{c.Create, c.Mount, c.Remove} {
			if name := [...]string{"create", "mount", "remove"}[i]; len(line) == 0 {
				r.at(key, fmt.Errorf("needs a %s command as well", name))
			} else if line[0] == "" {
				r.at(key+"."+name, errors.New("begins with an empty word, where the program belongs"))
			}
		}
	})
}
