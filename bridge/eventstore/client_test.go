package eventstore_test

import (
	"bytes"
	"context"
	"errors"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/holdfast/holdfast/bridge/eventstore"
	"github.com/holdfast/holdfast/simulations/esdbdouble"
	"github.com/holdfast/holdfast/simulations/testbed"
)

func TestClientOutlivesAnOutageUnderConcurrentCalls(t *testing.T) {
	node := esdbdouble.Start(t, esdbdouble.Options{})
	client := connect(t, node.URL())
	node.Down()
	var callers sync.WaitGroup
	for range 3 {
		callers.Go(func() {
			if _, err := client.Last(t.Context(), "s"); err == nil || errors.Is(err, eventstore.ErrRefused) {
				t.Errorf("during the outage: %v", err)
			}
		})
	}
	callers.Wait()
	node.Up()
	_, err := client.Append(t.Context(), "s", 0, numbered(1))
	must(t, err)
}

func TestClientWalksAwayFromASilentServer(t *testing.T) {
	node := esdbdouble.Start(t, esdbdouble.Options{})
	node.Silence()
	client := connect(t, node.URL()+"&gossipTimeout=3600")
	ctx, cancel := context.WithCancel(t.Context())
	ended := make(chan error)
	go func() {
		_, err := client.Last(ctx, "s")
		ended <- err
	}()
	testbed.WaitFor(t, "the client to connect", func() bool { return node.Connections() > 0 })
	cancel()
	client.Close()
	if err := <-ended; !errors.Is(err, context.Canceled) {
		t.Fatal(err)
	}
}

func TestClientGivesUpOnAnAnswerThatNeverComes(t *testing.T) {
	node := esdbdouble.Start(t, esdbdouble.Options{})
	node.OnAppend(func([]eventstore.Record) esdbdouble.Fault { return esdbdouble.Stall })
	_, err := connect(t, node.URL()+"&defaultDeadline=50").Append(t.Context(), "s", 0, numbered(1))
	if err == nil || errors.Is(err, eventstore.ErrRefused) {
		t.Fatal(err)
	}
}

func TestClientReadsFromTheLeader(t *testing.T) {
	leader := esdbdouble.Start(t, esdbdouble.Options{})
	_, err := leader.Append(t.Context(), "s", 0, numbered(3))
	must(t, err)
	follower := esdbdouble.Start(t, esdbdouble.Options{Leader: leader})
	if last, err := connect(t, follower.URL()).Last(t.Context(), "s"); err != nil || last == nil || last.Revision != 2 {
		t.Fatal(last, err)
	}
}

func TestClientReportsAnAppendThatIsTooLarge(t *testing.T) {
	node := esdbdouble.Start(t, esdbdouble.Options{})
	records := numbered(40)
	for i := range records {
		records[i].Data = bytes.Repeat([]byte("1"), 512<<10)
	}
	_, err := connect(t, node.URL()).Append(t.Context(), "s", 0, records)
	if err == nil || !strings.Contains(err.Error(), "1 MiB") && !strings.Contains(err.Error(), "Maximum Append Size") || len(node.All("s")) > 0 {
		t.Fatal(err)
	}
}

func TestClientSaysWhatAPersonMustMend(t *testing.T) {
	node := esdbdouble.Start(t, esdbdouble.Options{Password: "s3cret"})
	withoutCA, _, _ := strings.Cut(node.URL(), "?")
	for want, url := range map[string]string{
		"Unauthenticated":  strings.Replace(node.URL(), "s3cret", "s3cret-not", 1),
		"Access Denied":    strings.Replace(node.URL(), "holdfast:s3cret@", "", 1),
		"needs a password": strings.Replace(node.URL(), ":s3cret", "", 1),
		"certificate":      withoutCA,
		"no such file":     withoutCA + "?tlsCaFile=" + filepath.Join(t.TempDir(), "missing"),
		"true or false":    withoutCA + "?tls=maybe",
	} {
		_, err := connect(t, url).Last(t.Context(), "s")
		if !errors.Is(err, eventstore.ErrRefused) || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "s3cret") {
			t.Errorf("want a refusal with %q and no password, got: %v", want, err)
		}
	}
}

func TestClientPicksUpAMendedPasswordFile(t *testing.T) {
	node := esdbdouble.Start(t, esdbdouble.Options{Password: " s3cret"})
	settings := settingsFor(t, strings.Replace(node.URL(), ":%20s3cret", "", 1))
	settings.PasswordFile = filepath.Join(t.TempDir(), "password")
	client := eventstore.NewClient(settings)
	defer client.Close()
	must(t, os.WriteFile(settings.PasswordFile, []byte("old\n"), 0o600))
	if _, err := client.Last(t.Context(), "s"); !errors.Is(err, eventstore.ErrRefused) {
		t.Fatal(err)
	}
	must(t, os.WriteFile(settings.PasswordFile, []byte(" s3cret\r\n"), 0o600))
	_, err := client.Last(t.Context(), "s")
	must(t, err)
}
