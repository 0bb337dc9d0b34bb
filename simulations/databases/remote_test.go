package databases

import (
	"fmt"
	"os"
	"path/filepath"
	"testing"

	"github.com/holdfast/holdfast/host/api"
	"github.com/holdfast/holdfast/simulations/testbed"
)

// The daemon stands for the database's machine, which has the dataset's directory under the same name.
func TestEachDatabaseIsHeldByAnAgentElsewhere(t *testing.T) {
	t.Parallel()
	for _, e := range engines {
		if e.name == "sqlite-rollback" || e.name == "redis-rdb" {
			continue
		}
		t.Run(e.name, func(t *testing.T) {
			s := newSite(t, testbed.Btrfs)
			db := s.serve(e.engine)
			// Each server's socket is in a temporary directory of its own.
			far := testbed.Holdfast{Env: []string{"PATH=" + os.Getenv("PATH")}}.Serve(t, fmt.Sprintf("agent: {allowed_paths: [%s]}", os.TempDir()))
			password := writeFile(t, filepath.Join(s.Dir, "password"), "correct horse battery\n")
			far.Must(t, "access", "users", "set", "fs1", "--role", "agent", "--password-file", password)
			fingerprint := testbed.Decode[api.Agent](t, far.Must(t, "agent", "--json").Stdout).Fingerprint
			s.configure(fmt.Sprintf("%s, agent: {url: %q, fingerprint: %s, user: fs1, password_file: %s}", db.plugin(), far.URL, fingerprint, password), wideWindow)
			s.prove(db, e.engine)
			testbed.WantIn(t, far.Must(t, "events").Stdout, "watchdog.released")
		})
	}
}
