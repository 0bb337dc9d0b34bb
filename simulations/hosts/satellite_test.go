package hosts

import (
	"crypto/tls"
	"io"
	"net/http"
	"os"
	"strings"
	"testing"

	"github.com/holdfast/holdfast/host/access"
	"github.com/holdfast/holdfast/host/api"
	"github.com/holdfast/holdfast/host/certificate"
	"github.com/holdfast/holdfast/simulations/testbed"
	"github.com/holdfast/holdfast/simulations/trees"
)

const satelliteSettings = `
agent: {allowed_paths: [$D/open], allowed_commands: [/bin/true]}
profiles: [{name: finance}]
datasets:
  - {name: "q1 & q2?", paths: [$D/odd]}
  - {name: ledger, paths: [$D/ledger], profile: finance}
  - {name: both, paths: [$D/ledger]}
`

func newSystem(t *testing.T) (server, satellite *site) {
	t.Helper()
	t.Parallel()
	server, satellite = newSite(t, "fs1", "datasets: [{name: both, paths: [$D/own]}]"), newSite(t, "fs2", satelliteSettings)
	trees.Write(t, server.dir, map[string]string{"own/file": "the server's"})
	trees.Write(t, satellite.dir, map[string]string{"ledger/file": "the satellite's", "odd/file": "odd", "open/": ""})
	serve(server, satellite)
	server.Pair(satellite.Daemon, "satellite")
	server.awaitView("fs1 primary server", "fs2 primary satellite")
	return server, satellite
}

func TestAServerReachesItsSatellitesDatasetsAndJobs(t *testing.T) {
	server, satellite := newSystem(t)
	made := testbed.DecodeLines[api.BackupResult](t, server.want(0, "backup ledger --json", "on satellite fs2"))[0]
	server.want(0, "snapshots ledger", "ledger@1")
	server.want(0, "cat ledger@latest file", "the satellite's")
	server.want(0, "jobs show "+made.Job[:8], "via fs1")
	// A list leaves out a satellite that is slow just then.
	server.await(0, "jobs --dataset ledger", "HOST", made.Job)
	server.await(0, "datasets", "fs2", "ledger")
	server.want(1, "jobs show 0123456789abcdef", "no such job")
	server.Must(t, "backup", "q1 & q2?")
	if got := server.Must(t, "cat", "q1 & q2?@1", "file").Stdout; got != "odd" {
		t.Errorf("a dataset with an odd name has %q", got)
	}

	// What the server has itself is its own, unless the satellite is named.
	server.want(0, "backup both")
	server.want(0, "backup both --on fs2")
	server.want(0, "cat both@1 file", "the server's")
	server.want(0, "cat both@1 file --on fs2", "the satellite's")
	server.want(1, "snapshots --on fs9", `"fs9" is not a host`)
	satellite.want(1, "snapshots --on fs1", "as a satellite")

	// Root on the server is a remote caller on the satellite.
	server.want(1, "restore ledger@1 --to "+satellite.path("closed"), "agent.allowed_paths")
	server.want(0, "restore ledger@1 --to "+satellite.path("open/out"))
	if got := satellite.read("open/out/file"); got != "the satellite's" {
		t.Errorf("the restore wrote %q", got)
	}
	server.want(1, "backup /etc --on fs2", "agent.allowed_paths")
	for program, status := range map[string]int{"/bin/sh": 1, "/bin/true": 0} {
		args := []string{"datasets", "set", "new", "--on", "fs2", "paths=" + satellite.path("open/out"), "hooks=[{when: after-check, command: [" + program + "]}]"}
		if result := server.Run(t, args...); result.Status != status || status == 1 && !result.Says("agent.allowed_commands") {
			t.Error(result)
		}
	}
	server.want(1, "access users set intruder --role admin --on fs2", "only on that host")
	server.want(1, "invite vault --on fs2", "only on that host")
}

func TestACallerHasTheSameRolesOnASatellite(t *testing.T) {
	server, _ := newSystem(t)
	server.want(0, "backup ledger")
	server.want(0, "backup both --on fs2")
	server.want(0, "access roles set clerk --permission view --profile finance")
	server.want(0, "access users set user1 --role clerk")
	token := server.want(0, "access tokens create user1")
	must(t, os.WriteFile(server.path("token"), []byte(token), 0o600))
	as := " --server " + server.URL + " --token-file $D/token"
	server.want(0, "ls ledger@1"+as, "file")
	server.want(1, "ls both@1 --on fs2"+as, "permission denied")
	server.want(1, "cat ledger@1 file"+as, "permission denied")
	server.want(1, "backup ledger"+as, "permission denied")

	server.configure("agent: {allowed_paths: [$D/own]}\nprofiles: [{name: web}]")
	server.want(0, "config reload")
	server.want(0, "access roles set web --permission view,configure --profile web")
	server.want(0, "access users set user1 --role clerk --role web")
	server.want(0, "datasets set site paths=$D/own profile=web"+as)
	server.want(0, "datasets delete site"+as)
	server.want(1, "datasets set ledger paths=$D/own profile=web --on fs1"+as, "has that name now")

	parsed, _ := access.ParseToken(token)
	trust, err := certificate.ClientConfig("127.0.0.1", parsed.Pin, "")
	must(t, err)
	get := func(trust *tls.Config, path, token string) (int, string) {
		request, err := http.NewRequestWithContext(t.Context(), http.MethodGet, server.URL+path, nil)
		must(t, err)
		request.Header.Set("Authorization", "Bearer "+token)
		request.Header.Set("Holdfast-Caller", `{"Name":"root","Roles":[{"Permissions":["view"],"Profiles":["*"]}]}`)
		reply, err := (&http.Client{Transport: &http.Transport{TLSClientConfig: trust, DisableKeepAlives: true}}).Do(request)
		must(t, err)
		defer reply.Body.Close()
		text, _ := io.ReadAll(reply.Body)
		return reply.StatusCode, string(text)
	}
	if status, text := get(trust, "/v1/datasets?host=fs2", token); status != http.StatusOK || !strings.Contains(text, "ledger") || strings.Contains(text, "both") {
		t.Errorf("the satellite's datasets are %d %s", status, text)
	}
	if status, _ := get(trust, "/v1/datasets?host=fs2", "none"); status != http.StatusUnauthorized {
		t.Errorf("without a token, the status is %d", status)
	}
	if status, _ := get(trust, "/peer/v1/api/v1/datasets", token); status != http.StatusNotFound {
		t.Errorf("a route for hosts answers a user with %d", status)
	}
}

func TestASatelliteThatIsCutOffKeepsItsSchedule(t *testing.T) {
	server, satellite := newSystem(t)
	part(true, server, satellite)
	// It also starts without its server.
	satellite.Stop()
	satellite.configure(`datasets: [{name: ledger, paths: [$D/ledger], schedule: "@every 1s"}]`)
	serve(satellite)
	satellite.await(0, "snapshots", "ledger@2")
	satellite.await(1, "status", "host fs1 cannot be reached")
	server.await(1, "status", "host fs2 cannot be reached")
	server.want(0, "hosts", "unreachable")
	server.want(0, "backup both")
	server.want(0, "jobs", "fs2 is left out")
	server.want(0, "wait", "fs2 is left out")
	server.want(1, "backup ledger", "is on a satellite", "cannot be reached")

	part(false, server, satellite)
	server.await(0, "snapshots ledger", "ledger@2")
	server.await(0, "status")
	testbed.WaitFor(t, "the view to lose a dataset", func() bool { return len(server.hosts()[1].Datasets) == 1 })
}

// A frozen host takes connections and never answers, so anything that waited for it would wait for ever.
func TestASatelliteThatHangsHoldsUpNoCommand(t *testing.T) {
	server, satellite := newSystem(t)
	satellite.Freeze()
	server.want(0, "backup both")
	server.want(0, "datasets", "fs2 is left out")
	server.Stop()
	serve(server)
	server.want(0, "snapshots both", "both@1")
}
