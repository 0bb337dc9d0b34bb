package remote

import (
	"encoding/json"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/holdfast/holdfast/host/api"
	"github.com/holdfast/holdfast/host/certificate"
	"github.com/holdfast/holdfast/simulations/testbed"
	"github.com/holdfast/holdfast/simulations/trees"
)

func TestMain(m *testing.M) { testbed.Main(m) }

// siteConfig has two profiles with a dataset each. In any text of these tests, $R is the site's directory.
const siteConfig = `
store: $R/open/store
verify: {schedule: never}
agent: {allowed_paths: [$R/open]}
defaults: {exclude: ["*.tmp"]}
profiles:
  - {name: finance, keep: {last: 50}}
  - {name: sales}
datasets:
  - {name: ledger, paths: [$R/open/ledger], profile: finance, schedule: "@yearly"}
  - {name: leads, paths: [$R/open/leads], profile: sales, schedule: "@yearly"}
`

const allOnAProfile = "view,read,backup,restore,schedule,delete,configure"

// A site is a daemon, its files and its admin.
type site struct {
	*testbed.Daemon
	t     *testing.T
	root  string
	admin caller
}

func newSite(t *testing.T) *site {
	t.Helper()
	t.Parallel()
	return startSite(t, siteConfig)
}

func startSite(t *testing.T, config string) *site {
	t.Helper()
	s := &site{t: t, root: t.TempDir()}
	trees.Write(t, s.root, map[string]string{"open/ledger/a": "owed", "open/leads/a": "called", "open/free/a": "spare", "closed/a": "private"})
	s.Daemon = testbed.Holdfast{}.Serve(t, s.expand(config))
	s.local("access", "users", "set", "boss", "--role", "admin")
	s.admin = s.holding(s.local("access", "tokens", "create", "boss"))
	return s
}

func (s *site) expand(text string) string { return strings.ReplaceAll(text, "$R", s.root) }

func (s *site) expandAll(args []string) (expanded []string) {
	for _, arg := range args {
		expanded = append(expanded, s.expand(arg))
	}
	return expanded
}

// local runs a command through the socket, and returns its output.
func (s *site) local(args ...string) string {
	s.t.Helper()
	return strings.TrimSpace(s.Must(s.t, s.expandAll(args)...).Stdout)
}

// user makes a user with some roles.
func (s *site) user(name string, roles ...string) caller {
	s.t.Helper()
	s.admin.want(200, "PUT /v1/users/"+name, `{"roles": `+list(roles)+`}`)
	return s.tokenFor(name)
}

func (s *site) tokenFor(name string) caller {
	s.t.Helper()
	return s.holding(testbed.Decode[api.Token](s.t, s.admin.want(200, "POST /v1/tokens", `{"user": "`+name+`"}`)).Token)
}

// role makes a role of permissions, separated by commas, on one profile, and returns its name.
func (s *site) role(profile, permissions string) string {
	s.t.Helper()
	name := profile + "-" + strings.ReplaceAll(permissions, ",", ".")
	s.admin.want(200, "PUT /v1/roles/"+name, `{"profiles": ["`+profile+`"], "permissions": `+list(strings.Split(permissions, ","))+`}`)
	return name
}

func (s *site) certificateFile() string { return filepath.Join(s.State, "secrets", "tls.crt") }

// A caller is a plain HTTPS client that trusts the site's certificate.
type caller struct {
	site   *site
	client *http.Client
	token  string
	key    string // for Idempotency-Key
}

func (s *site) holding(token string) caller {
	s.t.Helper()
	trust, err := certificate.ClientConfig("127.0.0.1", "", s.certificateFile())
	must(s.t, err)
	client := &http.Client{Transport: &http.Transport{TLSClientConfig: trust}}
	s.t.Cleanup(client.CloseIdleConnections)
	return caller{site: s, client: client, token: token}
}

type reply struct {
	status int
	header http.Header
	text   string
}

// send makes a request such as "GET /v1/me".
func (c caller) send(line string, body io.Reader) (reply, error) {
	method, path, _ := strings.Cut(line, " ")
	request, err := http.NewRequestWithContext(c.site.t.Context(), method, c.site.URL+path, body)
	if err != nil {
		return reply{}, err
	}
	request.Header.Set("Content-Type", "application/json")
	if c.token != "" {
		request.Header.Set("Authorization", "Bearer "+c.token)
	}
	if c.key != "" {
		request.Header.Set("Idempotency-Key", c.key)
	}
	got, err := c.client.Do(request)
	if err != nil {
		return reply{}, err
	}
	defer got.Body.Close()
	text, err := io.ReadAll(got.Body)
	return reply{got.StatusCode, got.Header, string(text)}, err
}

func (c caller) call(line, body string) reply {
	c.site.t.Helper()
	got, err := c.send(line, strings.NewReader(c.site.expand(body)))
	must(c.site.t, err)
	return got
}

// want returns the text of a reply, which must have a status and some phrases.
func (c caller) want(status int, line, body string, phrases ...string) string {
	c.site.t.Helper()
	got := c.call(line, body)
	if got.status != status {
		c.site.t.Fatalf("%s %.200s: status %d, want %d: %s", line, body, got.status, status, got.text)
	}
	testbed.WantIn(c.site.t, got.text, phrases...)
	return got.text
}

// finish starts a job, and returns how it ended.
func (c caller) finish(line, body string) api.JobDetail {
	c.site.t.Helper()
	id := testbed.Decode[api.Job](c.site.t, c.want(200, line, body)).Job
	c.want(200, "GET /v1/jobs/"+id+"/updates", "")
	return testbed.Decode[api.JobDetail](c.site.t, c.want(200, "GET /v1/jobs/"+id, ""))
}

func (c caller) snapshot(dataset string) api.JobDetail {
	c.site.t.Helper()
	return testbed.Decode[api.JobDetail](c.site.t, c.want(200, "POST /v1/datasets/"+dataset+"/snapshots", ""))
}

// remotely runs a command with --server, as on a machine that has nothing but the token.
func (c caller) remotely(args ...string) testbed.Result {
	t := c.site.t
	t.Helper()
	elsewhere := testbed.Holdfast{State: filepath.Join(t.TempDir(), "state")}
	result := elsewhere.Run(t, append([]string{"--server", c.site.URL, "--token-file", saved(t, c.token)}, c.site.expandAll(args)...)...)
	if _, err := os.Stat(elsewhere.State); err == nil {
		t.Errorf("%q made a state directory", args)
	}
	return result
}

func saved(t *testing.T, text string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), "saved")
	must(t, os.WriteFile(path, []byte(text), 0o600))
	return path
}

func wantNotIn(t *testing.T, where, text string, phrases ...string) {
	t.Helper()
	for _, phrase := range phrases {
		if strings.Contains(text, phrase) {
			t.Errorf("%q is in %s: %.1000q", phrase, where, text)
		}
	}
}

func list(items []string) string {
	text, _ := json.Marshal(append([]string{}, items...)) // strings always encode
	return string(text)
}

var must = testbed.Check
