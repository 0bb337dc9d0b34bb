package daemon_test

import (
	"testing"

	"github.com/holdfast/holdfast/simulations/testbed"
)

func TestCommandsThatAmendOneDefinitionAtOnceLoseNothing(t *testing.T) {
	s := newSite(t).serve()
	s.want(0, "datasets set other paths="+s.source)
	var commands []*testbed.Process
	for _, key := range []string{"schedule=@yearly", "atime=true", "one_file_system=true", "content=none", "time_zone=UTC"} {
		commands = append(commands, s.Start(t, "datasets", "set", "other", key), s.Start(t, "profiles", "set", "shared", key))
	}
	for _, command := range commands {
		command.Wait().Want(t, 0)
	}
	for _, route := range []string{"/v1/datasets/other", "/v1/profiles"} {
		testbed.WantIn(t, s.Get(route), `"schedule":"@yearly"`, `"atime":true`, `"one_file_system":true`, `"content":"none"`, `"time_zone":"UTC"`)
	}
}
