package remote

import (
	"io/fs"
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"testing"
	"unicode/utf16"

	"github.com/holdfast/holdfast/events"
	"github.com/holdfast/holdfast/host/access"
	"github.com/holdfast/holdfast/host/api"
	"github.com/holdfast/holdfast/simulations/testbed"
)

// logIn logs in the user "u".
func (s *site) logIn(password string) caller {
	s.t.Helper()
	return s.holding(testbed.Decode[api.Token](s.t, s.holding("").want(200, "POST /v1/login", `{"user": "u", "password": "`+password+`"}`)).Token)
}

func TestANewHostLetsNobodyIn(t *testing.T) {
	t.Parallel()
	s := &site{t: t, Daemon: testbed.Holdfast{}.Serve(t, "")}
	if listed := s.local("access", "users", "--json") + s.local("access", "tokens", "--json"); listed != "" {
		t.Errorf("a new host has %s", listed)
	}
	s.local("access", "users", "set", "admin", "--role", "admin")
	for _, body := range []string{`{"user": "admin", "password": ""}`, `{"user": "admin", "password": "admin"}`, `{"user": "", "password": ""}`} {
		s.holding("").want(401, "POST /v1/login", body)
	}
}

func TestTokensEndWhenTheyShouldAndOutliveACrash(t *testing.T) {
	s := newSite(t)
	s.admin.want(200, "PUT /v1/users/u", `{"roles": ["viewer"], "password": "the first one"}`)
	kept, revoked, oldLogin, deleted := s.tokenFor("u"), s.tokenFor("u"), s.logIn("the first one"), s.user("gone", "admin")
	for _, c := range []caller{kept, revoked, oldLogin, deleted} {
		c.want(200, "GET /v1/jobs", "")
	}
	s.admin.want(400, "POST /v1/tokens", `{"user": "u", "lifetime": "0d"}`, "zero")
	expired := s.holding(s.local("access", "tokens", "create", "u", "--expires", "50ms"))
	testbed.WaitFor(t, "the token to expire", func() bool { return expired.call("GET /v1/me", "").status == 401 })
	s.local("access", "tokens", "revoke", revoked.token)
	s.admin.want(200, "PUT /v1/users/u", `{"password": "the second one"}`)
	s.admin.want(200, "DELETE /v1/users/gone", "")
	s.user("gone", "admin")
	newLogin := s.logIn("the second one")
	altered, _ := access.ParseToken(kept.token)
	altered.Secret = strings.Repeat("A", len(altered.Secret))

	check := func() {
		for _, c := range []caller{revoked, oldLogin, deleted, expired, s.holding(altered.Text()), s.holding("nonsense")} {
			c.want(401, "GET /v1/me", "")
		}
		kept.want(200, "GET /v1/jobs", "")
		newLogin.want(200, "GET /v1/jobs", "")
		s.holding("").want(401, "POST /v1/login", `{"user": "u", "password": "the first one"}`)
	}
	check()
	s.CrashHost()
	check()
	s.admin.want(200, "PUT /v1/users/u", `{"roles": []}`)
	kept.want(403, "GET /v1/jobs", "")
}

func TestSecretsAreInNoReplyLogOrFile(t *testing.T) {
	t.Parallel()
	const password, hook = "quince-Zebra-4471", "hook-Walrus-9912"
	s := startSite(t, siteConfig+`notify: [{command: ["/bin/true", `+hook+`]}]`+"\n")
	s.admin.want(200, "PUT /v1/users/u", `{"password": "`+password+`"}`)
	login, _ := access.ParseToken(s.logIn(password).token)
	admin, _ := access.ParseToken(s.admin.token)
	secrets := []string{password, hook, login.Secret, admin.Secret}
	s.admin.define(200, "missing", "$R/open/missing", "sales")
	s.admin.finish("POST /v1/backups", `{"dataset": "missing"}`)
	testbed.WaitFor(t, "the failure to be told", func() bool { return strings.Contains(s.admin.want(200, "GET /v1/jobs?kind=notify", ""), "done") })

	for _, line := range []string{"POST /v1/login", "PUT /v1/users/u"} {
		for _, body := range []string{
			`{"password": "P", "extra": 1}`, `{"user": 1, "password": "P"}`, `{"user": "u", "password": ["P"]}`, `{"user": "u", "password": "P"`,
			`{"password": P}`, `"P"`, `{"user": "u", "password": "P` + strings.Repeat("x", 1024) + `"}`, `{"roles": ["none"], "password": "P"}`,
		} {
			got := s.admin.call(line, strings.ReplaceAll(body, "P", password))
			if got.status != 400 && got.status != 422 {
				t.Errorf("%s %.60s: %v", line, body, got)
			}
			wantNotIn(t, line, got.text, secrets...)
		}
	}
	wantNotIn(t, "a refusal", s.admin.want(404, "DELETE /v1/tokens/"+s.admin.token, ""), secrets...)
	paths := []string{"/v1/users", "/v1/tokens", "/v1/me", "/v1/status", "/v1/host", "/v1/config/settings", "/v1/config/catalog", "/metrics"}
	for _, j := range testbed.Decode[api.Page[api.Job]](t, s.admin.want(200, "GET /v1/jobs", "")).Items {
		paths = append(paths, "/v1/jobs/"+j.Job)
	}
	for _, path := range paths {
		wantNotIn(t, path, s.admin.want(200, "GET "+path, ""), append(secrets, "$argon2id")...)
	}

	// The journal has not been opened again, so its events are still in its log, uncompressed.
	s.Stop()
	wantNotIn(t, "the log", s.Log(), secrets...)
	var private, rest strings.Builder
	must(t, filepath.WalkDir(s.State, func(path string, entry fs.DirEntry, err error) error {
		if err != nil || !entry.Type().IsRegular() || strings.HasPrefix(entry.Name(), "reserve-") {
			return err
		}
		text, err := os.ReadFile(path)
		wantNotIn(t, path, string(text), secrets...)
		if info, _ := entry.Info(); filepath.Base(filepath.Dir(path)) != "secrets" {
			rest.Write(text)
		} else if private.Write(text); info.Mode().Perm() != 0o600 {
			t.Errorf("%s has mode %v", path, info.Mode())
		}
		return err
	}))
	testbed.WantIn(t, private.String(), "$argon2id$v=19$m=19456,t=2,p=1$")
	testbed.WantIn(t, rest.String(), "user boss")
	wantNotIn(t, "the journal", rest.String(), "$argon2id")
}

func TestEachChangeRecordsWhoMadeIt(t *testing.T) {
	s := newSite(t)
	who := s.user("who", "admin")
	who.want(200, "PUT /v1/profiles/p", `{"name": "p"}`, `"changed_by":"user who"`)
	who.define(200, "d", "$R/open/free", "p", `"changed_by":"user who"`)
	who.want(200, "PUT /v1/users/u", `{}`, `"changed_by":"user who"`)
	who.want(200, "POST /v1/datasets/d/snapshots", "", `"caller":"user who"`)
	token := testbed.Decode[api.Token](t, who.want(200, "POST /v1/tokens", `{"user": "u"}`))
	for _, r := range [][2]string{
		{"PUT /v1/roles/r", `{"permissions": ["view"], "profiles": ["p"]}`}, {"DELETE /v1/roles/r"}, {"DELETE /v1/tokens/" + token.ID},
		{"DELETE /v1/users/u"}, {"PUT /v1/snapshots/d@1/hold", `{}`}, {"DELETE /v1/snapshots/d@1/hold"}, {"DELETE /v1/snapshots/d@1"},
		{"POST /v1/schedules/pause", ledger}, {"DELETE /v1/datasets/d"}, {"DELETE /v1/profiles/p"}, {"POST /v1/config/reload"},
	} {
		who.want(200, r[0], r[1])
	}
	s.Stop()
	journal, err := events.Open(filepath.Join(s.State, "journal"), events.Options{ReadOnly: true})
	must(t, err)
	defer journal.Close()
	recorded := map[string]bool{}
	for event, err := range journal.Read(0) {
		must(t, err)
		if event.Caller == "user who" {
			recorded[typeName(event.Payload)] = true
		}
	}
	for want := range strings.FieldsSeq(`ProfileSet ProfileDeleted DatasetSet DatasetDeleted SettingsLoaded UserSet UserDeleted RoleSet RoleDeleted
		TokenIssued TokenRevoked SnapshotHeld SnapshotReleased SnapshotForgotten SchedulePaused JobSubmitted`) {
		if !recorded[want] {
			t.Errorf("no %s names its caller, among %v", want, recorded)
		}
	}
}

func typeName(payload events.Payload) string { return reflect.TypeOf(payload).Elem().Name() }

func TestTokenAndPasswordFilesAreReadAsPeopleSaveThem(t *testing.T) {
	s := newSite(t)
	forms := func(text string) []string {
		wide := []byte{0xff, 0xfe}
		for _, unit := range utf16.Encode([]rune(text + "\r\n")) {
			wide = append(wide, byte(unit), byte(unit>>8))
		}
		return []string{text, text + "\n", text + "\r\n\r\n", "\ufeff" + text + "\n", string(wide)}
	}
	for _, text := range append(forms(s.admin.token), "\n  "+s.admin.token+" \n") {
		s.holding(text).remotely("access", "whoami").Want(t, 0, "boss")
	}
	for _, text := range []string{"", "\n", "token: " + s.admin.token, s.admin.token + "\n" + s.admin.token} {
		result := s.holding(text).remotely("status")
		result.Want(t, 2, "token")
		wantNotIn(t, "the error", result.Stderr, s.admin.token)
	}
	result := s.Run(t, "status", "--server", s.URL, "--token-file", s.admin.token)
	result.Want(t, 2, "save it in a file")
	wantNotIn(t, "the error", result.Stderr, s.admin.token)

	for _, text := range append(forms(" caf\u00e9 au lait "), " cafe\u0301 au lait ") {
		s.local("access", "users", "set", "u", "--password-file", saved(t, text))
		s.logIn(" caf\u00e9 au lait ")
	}
	for _, text := range []string{"", "short\n", "caf\xe9 au lait", "two lines\nof password"} {
		s.Run(t, "access", "users", "set", "u", "--password-file", saved(t, text)).Want(t, 2)
	}
}
