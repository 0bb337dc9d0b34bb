package daemon_test

import (
	"encoding/json"
	"fmt"
	"io/fs"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/holdfast/holdfast/actors/notify"
	"github.com/holdfast/holdfast/simulations/testbed"
)

const secret = "Zq8vK3xw7Jb2Ym5Tn9Rc"

// webhook is a recipient, whose URL has a secret in it. While it is down it hangs up on each request.
type webhook struct {
	url  string
	down atomic.Bool

	mu     sync.Mutex
	events []string
}

func newWebhook(t *testing.T) *webhook {
	hook := &webhook{}
	server := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, request *http.Request) {
		if hook.down.Load() {
			panic(http.ErrAbortHandler)
		}
		var notice notify.Notice
		if err := json.NewDecoder(request.Body).Decode(&notice); err != nil || request.URL.Path != "/"+secret || notice.ID == "" {
			t.Errorf("%s got %+v: %v", request.URL, notice, err)
		}
		hook.mu.Lock()
		defer hook.mu.Unlock()
		hook.events = append(hook.events, notice.Dataset+" "+notice.Event)
	}))
	t.Cleanup(server.Close)
	hook.url = server.URL + "/" + secret
	return hook
}

func (w *webhook) want(t *testing.T, want string) {
	t.Helper()
	w.mu.Lock()
	defer w.mu.Unlock()
	if got := strings.Join(w.events, ", "); got != want {
		t.Fatalf("the webhook got %q, want %q", got, want)
	}
}

func TestFailureAndRecoveryAreToldOnceEach(t *testing.T) {
	s, hook := newSite(t), newWebhook(t)
	told := filepath.Join(t.TempDir(), "told")
	s.configure("never", fmt.Sprintf("notify:\n  - url: %s\n  - command: [/bin/sh, -c, '{ echo $HOLDFAST_EVENT; /bin/cat; } >>%s']\n", hook.url, told))
	s.serve().want(0, "backup data")
	s.failBackup()
	s.failBackup()
	s.awaitJobs("--kind notify --status done", 2)
	s.CrashHost()
	s.want(0, "backup data")
	s.want(0, "backup data")
	s.awaitJobs("--kind notify --status done", 4)
	s.CrashHost()
	s.want(0, "wait")
	hook.want(t, "data failure, data recovery")
	text, err := os.ReadFile(told)
	must(t, err)
	if lines := strings.Split(string(text), "\n"); len(lines) != 5 || lines[0] != "failure" || !strings.Contains(lines[1], s.source) || lines[2] != "recovery" {
		t.Errorf("the command was told:\n%s", text)
	}
}

func TestNoticesWaitInOrderForAWebhookAndKeepItsSecret(t *testing.T) {
	s, hook := newSite(t), newWebhook(t)
	hook.down.Store(true)
	s.configure("never", "notify: [{url: "+hook.url+"}]\n")
	s.serve().failBackup()
	s.awaitJobs("--kind notify --status waiting", 1)
	s.want(0, "backup data")
	s.awaitJobs("--kind notify", 2)
	s.CrashHost()
	hook.down.Store(false)
	s.want(0, "wait")
	hook.want(t, "data failure, data recovery")

	s.configure("never", "notify: [{url: ftp"+hook.url+"}]\n")
	seen := map[string]string{}
	for _, command := range []string{"config reload", "status", "config show", "config export", "jobs show " + s.jobs("--kind notify")[0].Job} {
		seen[command] = s.Run(t, strings.Fields(command)...).String()
	}
	s.Stop()
	seen["the log"] = s.Log()
	must(t, filepath.WalkDir(s.State, func(path string, entry fs.DirEntry, err error) error {
		if err == nil && entry.Type().IsRegular() {
			var data []byte
			data, err = os.ReadFile(path)
			seen[path] = string(data)
		}
		return err
	}))
	for where, text := range seen {
		if strings.Contains(text, secret) {
			t.Errorf("%s has the secret", where)
		}
	}
}

func TestCommandsNotifyWithoutADaemon(t *testing.T) {
	s, hook := newSite(t), newWebhook(t)
	s.configure("never", "notify: [{url: "+hook.url+"}]\n")
	s.failBackup()
	hook.want(t, "data failure")

	hook.down.Store(true)
	s.want(0, "backup data")
	hook.down.Store(false)
	testbed.WaitFor(t, "a later command to deliver the notice", func() bool {
		s.want(0, "backup data")
		return len(s.jobs("--kind notify --status done")) == 2
	})
	hook.want(t, "data failure, data recovery")
}
