package peer

import (
	"bytes"
	"context"
	"crypto/tls"
	"errors"
	"io"
	"net"
	"net/http"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/holdfast/holdfast/actors/entity"
	"github.com/holdfast/holdfast/actors/ledger"
	"github.com/holdfast/holdfast/actors/topology"
	"github.com/holdfast/holdfast/config"
	"github.com/holdfast/holdfast/events"
	"github.com/holdfast/holdfast/host/certificate"
	"github.com/holdfast/holdfast/host/secret"
	"github.com/holdfast/holdfast/simulations/testbed"
)

var must = testbed.Check

// testPlaces is the limit of a testHost's listener.
const testPlaces = 16

// A testHost listens, and tells its neighbours nothing unless it is asked to.
type testHost struct {
	*Network
	t       *testing.T
	address string
}

func newHost(t *testing.T, name string) *testHost {
	t.Helper()
	journal, err := events.OpenMemory()
	must(t, err)
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	must(t, err)
	runtime, secrets := entity.NewRuntime(journal, entity.Environment{}), secret.In(t.TempDir())
	h, ledgers := &testHost{New(certificate.OfHost(secrets)), t, listener.Addr().String()}, ledger.New(runtime)
	h.Topology, err = topology.New(topology.Options{
		Runtime: runtime, Ledgers: ledgers, Secrets: secrets, Transport: h.Network, Name: name, Key: h.Key,
		Addresses: func() ([]string, error) { return []string{h.address}, nil },
	})
	must(t, err)
	server, settings := &http.Server{Handler: http.NotFoundHandler(), ReadHeaderTimeout: time.Minute}, &tls.Config{MinVersion: tls.VersionTLS12}
	h.Share(server, settings)
	go server.Serve(tls.NewListener(LimitListener(listener, testPlaces), settings)) //nolint:errcheck // it ends when it is closed
	t.Cleanup(func() {
		h.Close()
		must(t, errors.Join(server.Close(), ledgers.Close(context.Background()), journal.Close()))
	})
	h.Accept("echo", func(_ context.Context, connection *tls.Conn, _ Peer) { _, _ = io.Copy(connection, connection) }, topology.Counterpart)
	h.Handle("GET /peer/v1/endless", func(reply http.ResponseWriter, request *http.Request, from Peer) {
		_, _ = io.WriteString(reply, from.Name)
		_ = http.NewResponseController(reply).Flush()
		<-request.Context().Done()
	}, topology.Sender)
	return h
}

// admit has another host join, and returns this one as that knows it.
func (h *testHost) admit(other *testHost, as topology.Relation) Peer {
	h.t.Helper()
	token, err := h.Topology.Invite(h.t.Context(), topology.Offer{Relation: as})
	must(h.t, err)
	inviter, err := other.Topology.Join(h.t.Context(), token)
	must(h.t, err)
	return inviter
}

func (h *testHost) get(to Peer, path string) (*http.Response, error) {
	request, err := http.NewRequestWithContext(h.t.Context(), http.MethodGet, URL+path, nil)
	must(h.t, err)
	reply, err := h.send(request, destination{to, func(*topology.View) bool { return true }})
	if err != nil {
		return nil, err
	}
	h.t.Cleanup(func() { _ = reply.Body.Close() })
	return reply, Check(reply)
}

func (h *testHost) wantStranger(to Peer) {
	h.t.Helper()
	if _, err := h.get(to, "/peer/v1/endless"); !errors.Is(err, topology.ErrStranger) { //nolint:bodyclose // get sees to it
		h.t.Errorf("a request gives %v", err)
	}
	if _, err := h.Exchange(h.t.Context(), to, topology.News{}); err == nil {
		h.t.Error("its news is taken")
	}
}

func echoes(connection *tls.Conn) bool {
	got := make([]byte, 4)
	_, err := connection.Write([]byte("ping"))
	_, readErr := io.ReadFull(connection, got)
	return errors.Join(err, readErr) == nil && string(got) == "ping"
}

func TestAHostReachesOnlyWhatItsRelationAllows(t *testing.T) {
	vault, sender, standby, stranger := newHost(t, "vault"), newHost(t, "sender"), newHost(t, "standby"), newHost(t, "stranger")
	known := vault.admit(sender, topology.Sender)
	stranger.wantStranger(known)
	if _, err := sender.Dial(t.Context(), known, "echo"); !errors.Is(err, topology.ErrStranger) {
		t.Errorf("a sender's direct connection gives %v", err)
	}
	if _, err := sender.Exchange(t.Context(), known, topology.News{}); !errors.Is(err, topology.ErrStranger) {
		t.Errorf("a sender's news gives %v", err)
	}
	primary := vault.admit(standby, topology.Counterpart)
	if _, err := standby.get(primary, "/peer/v1/endless"); !errors.Is(err, topology.ErrStranger) { //nolint:bodyclose // get sees to it
		t.Errorf("a standby's request to the vault gives %v", err)
	}
	if _, err := standby.Dial(t.Context(), primary, "other"); err == nil || !strings.Contains(err.Error(), `does not speak "other"`) {
		t.Errorf("an unknown protocol gives %v", err)
	}
	// Without a certificate, the handshake itself fails.
	anonymous := &tls.Config{ServerName: serverName, InsecureSkipVerify: true} //nolint:gosec // it is the server that is tested
	if reply, err := (&http.Client{Transport: &http.Transport{TLSClientConfig: anonymous}}).Get("https://" + vault.address + joinPath); err == nil {
		t.Errorf("a caller without a certificate gets %s", reply.Status)
		must(t, reply.Body.Close())
	}
}

func TestARevocationCutsWhatIsUnderWay(t *testing.T) {
	host, other := newHost(t, "host"), newHost(t, "other")
	vault, primary := host.admit(other, topology.Sender), host.admit(other, topology.Counterpart)
	direct, err := other.Dial(t.Context(), primary, "echo")
	must(t, err)
	reply, err := other.get(vault, "/peer/v1/endless") //nolint:bodyclose // get sees to it
	must(t, err)
	if !echoes(direct) {
		t.Fatal("the direct connection carries nothing")
	}
	_, err = host.Topology.Revoke(t.Context(), "other")
	must(t, err)
	if text, err := io.ReadAll(reply.Body); err == nil || string(text) != "other" {
		t.Errorf("the reply ends with %q, %v", text, err)
	}
	_, _ = io.Copy(io.Discard, direct) // which returns once it is cut
	other.wantStranger(vault)
}

func TestDirectConnectionsLeaveRoomForOthersUpToTheirOwnLimit(t *testing.T) {
	primary, standby := newHost(t, "primary"), newHost(t, "standby")
	to := primary.admit(standby, topology.Counterpart)
	for i := range 2 * testPlaces {
		if direct, err := standby.Dial(t.Context(), to, "echo"); err != nil || !echoes(direct) {
			t.Fatalf("connection %d gives %v", i, err)
		}
	}
	primary.admit(newHost(t, "sender"), topology.Sender)
	primary.direct.Add(directMax - 2*testPlaces)
	if _, err := standby.Dial(t.Context(), to, "echo"); err == nil || !strings.Contains(err.Error(), "which is its limit") {
		t.Errorf("one too many gives %v", err)
	}
}

func TestAFullListenerAcceptsOnlyOnceAConnectionCloses(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		listener := LimitListener(endlessListener{}, 2)
		accepted := make(chan net.Conn, 4)
		go func() {
			for connection, err := listener.Accept(); err == nil; connection, err = listener.Accept() {
				accepted <- connection
			}
		}()
		first := <-accepted
		if synctest.Wait(); len(accepted) != 1 {
			t.Errorf("%d more were accepted after the first", len(accepted))
		}
		must(t, errors.Join(first.Close(), first.Close()))
		if synctest.Wait(); len(accepted) != 2 {
			t.Errorf("%d are open after one was closed twice", len(accepted))
		}
		must(t, listener.Close())
	})
}

// endlessListener always has a caller waiting.
type endlessListener struct{ net.Listener }

func (endlessListener) Close() error { return nil }

func (endlessListener) Accept() (net.Conn, error) {
	near, _ := net.Pipe()
	return near, nil
}

func TestAnOldPrimaryIsCutOffRefusedAndFenced(t *testing.T) {
	old, standby := newHost(t, "old"), newHost(t, "standby")
	old.admit(standby, topology.Counterpart)
	to, err := old.Topology.View().Find("standby")
	must(t, err)
	direct, err := old.Dial(t.Context(), to, "echo")
	must(t, err)
	if !echoes(direct) || !old.Topology.View().Standing().Sends {
		t.Fatal("the primary cannot send")
	}
	must(t, standby.Topology.Promote(t.Context(), func(*topology.View) error { return nil }))
	_, _ = io.Copy(io.Discard, direct) // which returns once it is cut
	if _, err := old.Dial(t.Context(), to, "echo"); err == nil {
		t.Error("the old epoch is let in")
	}
	if got := old.Topology.View().Standing(); got.Sends || got.Role != events.RoleDeposed || got.Epoch != 2 {
		t.Errorf("the old primary has %+v", got)
	}
}

func TestEachAddressIsTriedUntilTheRightHostAnswers(t *testing.T) {
	primary, standby, other := newHost(t, "primary"), newHost(t, "standby"), newHost(t, "other")
	other.admit(newHost(t, "sender"), topology.Sender) // so that it has a key to show
	to := primary.admit(standby, topology.Counterpart)
	to.Addresses = []string{other.address}
	if _, err := standby.Dial(t.Context(), to, "echo"); err == nil || !strings.Contains(err.Error(), "another host answers") {
		t.Errorf("the wrong host gives %v", err)
	}
	to.Addresses = append(to.Addresses, primary.address)
	if direct, err := standby.Dial(t.Context(), to, "echo"); err != nil || !echoes(direct) {
		t.Errorf("the second address gives %v", err)
	}
}

func TestAddresses(t *testing.T) {
	for _, c := range []struct {
		settings         config.Host
		bound, machine   string
		want, wantFailed string
	}{
		{config.Host{Listen: "127.0.0.1:7420"}, "", "", "127.0.0.1:7420", ""},
		{config.Host{Listen: "localhost:0"}, "127.0.0.1:4000", "", "localhost:4000", ""},
		{config.Host{Listen: ":7420", Advertise: "fs1.example.org"}, "", "", "fs1.example.org:7420", ""},
		{config.Host{Listen: ":7420", Advertise: "2001:db8::1"}, "", "", "[2001:db8::1]:7420", ""},
		{config.Host{Listen: ":0", Advertise: "gate.example.org:443"}, "", "", "gate.example.org:443", ""},
		{config.Host{Listen: "[::]:7420"}, "", "127.0.0.1/8 2001:db8::1/64 fe80::1/64 192.0.2.7/24", "192.0.2.7:7420 [2001:db8::1]:7420", ""},
		{config.Host{Listen: "0.0.0.0:7420"}, "", "127.0.0.1/8 fe80::1/64", "", "set host.advertise"},
		{config.Host{Listen: config.ListenOff, Advertise: "fs1:7420"}, "", "", "", `is "off"`},
	} {
		got, err := Addresses(c.settings, c.bound, func() (all []net.Addr, _ error) {
			for text := range strings.FieldsSeq(c.machine) {
				address, network, _ := net.ParseCIDR(text)
				all = append(all, &net.IPNet{IP: address, Mask: network.Mask})
			}
			return all, nil
		})
		if !slices.Equal(got, strings.Fields(c.want)) || err != nil && !strings.Contains(err.Error(), c.wantFailed) {
			t.Errorf("%+v: %q, %v", c, got, err)
		}
		if loopback := strings.HasPrefix(c.want, "127.") || strings.HasPrefix(c.want, "localhost"); OnlyLoopback(got) != loopback {
			t.Errorf("%q is only loopback: %v", got, !loopback)
		}
	}
}

func FuzzPreface(f *testing.F) {
	var seed bytes.Buffer
	_ = writePreface(&seed, preface{"replica", &Refusal{401, "no"}, topology.Epoch{Number: 2, System: "k"}})
	f.Add(append(seed.Bytes(), "data"...))
	f.Add([]byte{0xff, 0xff})
	f.Fuzz(func(t *testing.T, data []byte) {
		from := bytes.NewReader(data)
		if _, err := readPreface(from); err == nil && len(data)-from.Len() != 2+int(data[0])<<8+int(data[1]) {
			t.Errorf("it has read %d bytes", len(data)-from.Len())
		}
	})
}
