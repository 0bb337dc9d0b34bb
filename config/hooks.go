package config

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"time"
)

// A Hook is a command that runs at one moment of a dataset's jobs.
type Hook struct {
	When     Moment   `json:"when" required:"true" doc:"before- or after- and a stage, restore, promote or demote; or failure."`
	Command  []string `json:"command" required:"true" doc:"A program and its arguments; there is no shell."`
	Timeout  Duration `json:"timeout,omitempty" unset:"10m" doc:"After which its whole process group is killed."`
	Optional bool     `json:"optional,omitempty" doc:"Makes its failure a warning."`
}

const defaultHookTimeout = 10 * time.Minute

// Limit returns how long the hook may run.
func (h Hook) Limit() time.Duration { return cmp.Or(time.Duration(h.Timeout), defaultHookTimeout) }

// A Stage is a part of a job that hooks can surround.
type Stage string

// The stages of a backup, in order, and those of other jobs.
const (
	StageCheck     Stage = "check"
	StageQuiesce   Stage = "quiesce"
	StageFreeze    Stage = "freeze"
	StageUnquiesce Stage = "unquiesce"
	StageCapture   Stage = "capture"
	StageLogs      Stage = "logs"
	StageVaults    Stage = "vaults"
	StageRetain    Stage = "retain"

	StageRestore Stage = "restore"
	StagePromote Stage = "promote"
	StageDemote  Stage = "demote"
)

var stages = []Stage{
	StageCheck, StageQuiesce, StageFreeze, StageUnquiesce, StageCapture, StageLogs, StageVaults, StageRetain,
	StageRestore, StagePromote, StageDemote,
}

// A Moment is when a hook runs.
type Moment string

// OnFailure is the moment when a backup or restore has failed or been aborted, and all else has been undone.
const OnFailure Moment = "failure"

// Before returns the moment before the stage begins.
func (s Stage) Before() Moment { return Moment("before-" + s) }

// After returns the moment when the stage has succeeded.
func (s Stage) After() Moment { return Moment("after-" + s) }

// UnmarshalText accepts only the moments that there are.
func (m *Moment) UnmarshalText(text []byte) error {
	known := []string{string(OnFailure)}
	for _, stage := range stages {
		known = append(known, string(stage.Before()), string(stage.After()))
	}
	*m = Moment(text)
	return checkOneOf(string(text), known...)
}

// HookPrograms returns the programs that the hooks run.
func (s Settings) HookPrograms() (programs []string) {
	for _, hook := range s.Hooks {
		programs = append(programs, hook.Command[:min(1, len(hook.Command))]...)
	}
	return programs
}

func checkHooks(catalog *Catalog, r *report) {
	catalog.EachSettings(func(section string, settings Settings) {
		for i, hook := range settings.Hooks {
			if key := fmt.Sprintf("%s.hooks[%d].command", section, i); len(hook.Command) > 0 && hook.Command[0] == "" {
				r.at(key, errors.New("begins with an empty word, where the program belongs"))
			}
		}
	})
}

// BoundsWindow says whether the hook runs where an application would be held or let go.
func (h Hook) BoundsWindow() bool {
	return slices.ContainsFunc([]Stage{StageQuiesce, StageFreeze, StageUnquiesce}, func(s Stage) bool { return h.When == s.Before() || h.When == s.After() })
}
