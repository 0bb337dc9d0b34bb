package console_test

import (
	"crypto/tls"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/chromedp/chromedp"

	"github.com/holdfast/holdfast/host/api"
	"github.com/holdfast/holdfast/host/certificate"
	"github.com/holdfast/holdfast/simulations/browser"
	"github.com/holdfast/holdfast/simulations/testbed"
)

const ownPassword = "long enough"

func enterPassword(tab *browser.Tab, password string) {
	tab.Fill("User", "boss")
	tab.Fill("Password", password)
	tab.Click("Sign in")
}

// direct makes requests as a program does, with whatever headers it likes.
type direct struct {
	t   *testing.T
	url string
	tls *tls.Config
}

func (d direct) want(status int, route, body string, headers ...string) (http.Header, string) {
	d.t.Helper()
	method, path, _ := strings.Cut(route, " ")
	request, err := http.NewRequestWithContext(d.t.Context(), method, d.url+path, strings.NewReader(body))
	testbed.Check(d.t, err)
	for i := 0; i < len(headers); i += 2 {
		request.Header.Set(headers[i], headers[i+1])
	}
	reply, err := (&http.Transport{TLSClientConfig: d.tls, DisableKeepAlives: true}).RoundTrip(request)
	testbed.Check(d.t, err)
	defer reply.Body.Close()
	text, err := io.ReadAll(reply.Body)
	if testbed.Check(d.t, err); reply.StatusCode != status {
		d.t.Errorf("%s with %q: status %d, want %d: %s", route, headers, reply.StatusCode, status, text)
	}
	return reply.Header, string(text)
}

func TestSessions(t *testing.T) {
	t.Parallel()
	daemon := testbed.Holdfast{}.Serve(t, "")
	passwordFile := filepath.Join(t.TempDir(), "password")
	testbed.Check(t, os.WriteFile(passwordFile, []byte(ownPassword), 0o600))
	daemon.Must(t, "access", "users", "set", "boss", "--role", "admin", "--password-file", passwordFile)
	trust, err := certificate.ClientConfig("127.0.0.1", "", filepath.Join(daemon.State, "secrets", "tls.crt"))
	testbed.Check(t, err)
	program := direct{t, daemon.URL, trust}
	cachesFilesByVersion(t, program)
	tokens := func() []api.Token {
		return testbed.DecodeLines[api.Token](t, daemon.Must(t, "access", "tokens", "--json").Stdout)
	}

	// A bookmark leads to its page by way of the form.
	tab := browser.Open(t, daemon.URL)
	tab.Load("/console/settings/tokens")
	enterPassword(tab, "not the password")
	tab.See("That user and password do not match.")
	tab.Look("sign-in")
	enterPassword(tab, ownPassword)
	tab.See("This session")

	keepsOtherSitesOut(t, tab, program)
	if got := tokens(); len(got) != 1 {
		t.Fatalf("after the other site's requests the tokens are %+v", got)
	}

	daemon.Must(t, "access", "tokens", "revoke", tokens()[0].ID)
	tab.Load("/console/jobs?status=failed")
	tab.See("Your session has ended.")
	enterPassword(tab, ownPassword)
	tab.See("No job has failed")

	tab.Click("Sign out")
	if tab.See("Sign in to Holdfast"); len(tokens()) != 0 {
		t.Errorf("after signing out the tokens are %+v", tokens())
	}

	// A token that was brought along may be in use elsewhere, and this one's user may view nothing.
	tab.SignIn(tokenFor(t, daemon, "agent")).See("Your role does not allow this")
	tab.Click("Sign out")
	if tab.See("Sign in to Holdfast"); len(tokens()) != 1 {
		t.Errorf("after signing out the tokens are %+v", tokens())
	}
}

func cachesFilesByVersion(t *testing.T, program direct) {
	redirect, _ := program.want(http.StatusFound, "GET /", "")
	header, page := program.want(http.StatusOK, "GET "+redirect.Get("Location"), "")
	testbed.WantIn(t, fmt.Sprint(header), "no-cache", "default-src 'none'", "frame-ancestors 'none'")
	header, _ = program.want(http.StatusOK, "GET "+regexp.MustCompile(`/console/assets/\w+/main.js`).FindString(page), "")
	testbed.WantIn(t, fmt.Sprint(header), "immutable", "text/javascript", "nosniff")
	program.want(http.StatusNotFound, "GET /console/assets/0123456789abcdef/main.js", "")
}

// The other site is on another port of the same address, which is the worst case: the browser gives it the cookie.
func keepsOtherSitesOut(t *testing.T, tab *browser.Tab, program direct) {
	key := browser.Eval[string](tab, "localStorage.getItem('holdfast.session')")
	if readable := browser.Eval[string](tab, "document.cookie"); readable != "" {
		t.Errorf("a script can read %q", readable)
	}
	cookies := make(chan string, 1)
	other := httptest.NewTLSServer(http.HandlerFunc(func(reply http.ResponseWriter, request *http.Request) {
		if request.URL.Path == "/" {
			cookies <- request.Header.Get("Cookie")
		}
		fmt.Fprintf(reply, `<!doctype html><form method="post" enctype="text/plain" action="%s/v1/tokens"><button>Send</button></form>`, tab.URL)
	}))
	defer other.Close()
	tab.Do(chromedp.Navigate(other.URL))
	tab.Click("Send")
	tab.See("the request comes from a page of another site")

	cookie, token := <-cookies, `{"user": "boss"}`
	program.want(http.StatusOK, "GET /v1/me", "", "Cookie", cookie, api.HeaderSession, key)
	program.want(http.StatusOK, "GET /v1/me?session="+key, "", "Cookie", cookie)
	program.want(http.StatusUnauthorized, "GET /v1/me", "", "Cookie", cookie)
	program.want(http.StatusUnauthorized, "GET /v1/me", "", api.HeaderSession, key)
	program.want(http.StatusUnauthorized, "GET /v1/me", "", "Authorization", "Bearer "+key)
	program.want(http.StatusUnauthorized, "POST /v1/tokens?session="+key, token, "Cookie", cookie)
	program.want(http.StatusForbidden, "POST /v1/tokens", token, "Cookie", cookie, api.HeaderSession, key, "Origin", other.URL)
	program.want(http.StatusForbidden, "POST /v1/session", fmt.Sprintf(`{"user": "boss", "password": %q}`, ownPassword), "Sec-Fetch-Site", "cross-site")
}
