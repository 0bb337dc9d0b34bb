package hosts

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"os/signal"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"github.com/holdfast/holdfast/actors/module"
	"github.com/holdfast/holdfast/host/daemon"
	"github.com/holdfast/holdfast/simulations/testbed"
)

// asRepeater has the test binary be a daemon with a repeater. Its value is the repeater's directory.
const asRepeater = "RUN_AS_RELAY"

const messagesPosted = 60

// A repeater either has the queue "lines" and writes down what arrives there, or posts to it when the file "post" says where.
type repeater struct {
	module.Base
	dir  string
	stub module.Stub
}

func (r *repeater) Name() string {
	if os.Getenv("RELAY_QUEUE") != "" {
		return "reader"
	}
	return "writer"
}

func (r *repeater) Configure(_ context.Context, host module.Host) (err error) {
	if r.Name() == "reader" {
		return host.CreateQueue("lines", r.write)
	}
	r.stub, err = host.CreateStub(module.Anywhere("lines"))
	return err
}

func (r *repeater) Start(ctx context.Context) error {
	if os.Remove(r.dir+"/post") != nil {
		return nil //nolint:nilerr // it has posted before
	}
	for i := range messagesPosted {
		if err := r.stub.Post(ctx, module.Message{Topic: strconv.Itoa(i)}); err != nil {
			return err
		}
	}
	return nil
}

func (r *repeater) write(_ context.Context, delivery module.Delivery) error {
	file, err := os.OpenFile(r.dir+"/lines", os.O_WRONLY|os.O_APPEND|os.O_CREATE, 0o600)
	if err != nil {
		return err
	}
	_, err = fmt.Fprintln(file, delivery.ID, delivery.From, delivery.Topic)
	return errors.Join(err, file.Close())
}

func runRepeater() int {
	var modules module.Registry
	ctx, stop := signal.NotifyContext(context.Background(), syscall.SIGTERM)
	defer stop()
	err := errors.Join(modules.Add(&repeater{dir: os.Getenv(asRepeater)}), daemon.Run(ctx, daemon.Options{Log: slog.Default(), Modules: &modules}))
	if err != nil {
		fmt.Fprintln(os.Stderr, err)
		return 1
	}
	return 0
}

func (s *site) serveRepeater(env ...string) {
	program := s.Holdfast
	program.Program, _ = os.Executable()
	program.Env = slices.Concat(s.Env, env, []string{asRepeater + "=" + s.dir})
	s.Supervisor = program.Start(s.t)
	s.Await()
	s.t.Cleanup(func() {
		if !s.Supervisor.Ended() {
			s.Stop()
		}
	})
}

func TestAStubReachesAnotherSatellitesQueueOnceAndInOrder(t *testing.T) {
	t.Parallel()
	server, writer, reader := newSite(t, "fs1", ""), newSite(t, "fs2", ""), newSite(t, "fs3", "")
	serve(server)
	server.Pair(writer.Daemon, "satellite")
	must(t, os.WriteFile(writer.path("post"), nil, 0o600))
	writer.serveRepeater()
	// The messages are durable before their queue's host has even joined.
	writer.await(0, "jobs --status waiting", `no other host of the system has queue "lines"`)
	writer.CrashHost()
	server.Pair(reader.Daemon, "satellite")
	reader.serveRepeater("RELAY_QUEUE=1")

	// A handler may be given one message twice, with one id.
	arrived := func() []string { return slices.Compact(slices.Collect(strings.Lines(reader.read("lines")))) }
	for i, victim := range []*site{reader, writer} {
		testbed.WaitFor(t, "more messages", func() bool { return len(arrived()) > i*messagesPosted/3 })
		victim.CrashHost()
		if i == 0 {
			server.Stop() // which is not on their way
		}
	}
	writer.want(0, "wait")
	reader.want(0, "wait")
	lines := arrived()
	for i, line := range lines {
		if !strings.HasSuffix(line, fmt.Sprintf(" writer@fs2 %d\n", i)) || len(lines) != messagesPosted {
			t.Fatalf("message %d of %d is wrong:\n%s", i, len(lines), reader.read("lines"))
		}
	}
}
