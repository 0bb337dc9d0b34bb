package remote

import (
	"crypto/ed25519"
	"crypto/rand"
	"crypto/x509"
	"encoding/pem"
	"errors"
	"io"
	"log"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"runtime"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/holdfast/holdfast/simulations/testbed"
)

func TestAWrongServerIsNeverSentACredential(t *testing.T) {
	s := newSite(t)
	handler := http.HandlerFunc(func(_ http.ResponseWriter, request *http.Request) {
		t.Errorf("the wrong server was sent %v", request.Header)
	})
	wrong, plain := httptest.NewUnstartedServer(handler), httptest.NewServer(handler)
	wrong.Config.ErrorLog = log.New(io.Discard, "", 0)
	wrong.StartTLS()
	defer wrong.Close()
	defer plain.Close()
	token, password := saved(t, s.admin.token), saved(t, "long enough")
	s.Run(t, "status", "--server", wrong.URL, "--token-file", token).Want(t, 1, "not the one that issued the token")
	s.Run(t, "status", "--server", wrong.URL, "--token-file", token, "--ca-file", s.certificateFile()).Want(t, 1)
	s.Run(t, "status", "--server", plain.URL, "--token-file", token).Want(t, 2, "https://")
	s.Run(t, "access", "login", "boss", "--server", wrong.URL, "--password-file", password).Want(t, 1, "--ca-file")

	s.local("access", "users", "set", "boss", "--password-file", password)
	login := s.local("access", "login", "boss", "--server", s.URL, "--password-file", password, "--ca-file", s.certificateFile())
	s.CrashHost()
	s.holding(login).remotely("access", "whoami").Want(t, 0, "boss")
}

// newCertificate returns the files of a certificate for the loopback address, and a "host" section that names them.
func newCertificate(t *testing.T) (certFile, section string) {
	t.Helper()
	public, private, err := ed25519.GenerateKey(rand.Reader)
	must(t, err)
	template := &x509.Certificate{NotAfter: time.Now().Add(time.Hour), IPAddresses: []net.IP{net.IPv4(127, 0, 0, 1)}}
	signed, err := x509.CreateCertificate(rand.Reader, template, template, public, private)
	must(t, err)
	key, err := x509.MarshalPKCS8PrivateKey(private)
	must(t, err)
	certFile = saved(t, string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: signed})))
	keyFile := saved(t, string(pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: key})))
	return certFile, `host: {listen: "127.0.0.1:0", cert_file: ` + certFile + ", key_file: " + keyFile + "}\n"
}

func TestAConfiguredCertificateIsServedAndCanBeRenewed(t *testing.T) {
	t.Parallel()
	_, section := newCertificate(t)
	s := &site{t: t, Daemon: testbed.Holdfast{}.Serve(t, section)}
	s.local("access", "users", "set", "u", "--role", "viewer")
	user := caller{site: s, token: s.local("access", "tokens", "create", "u")}
	user.remotely("status").Want(t, 0)
	if _, err := os.Stat(s.certificateFile()); err == nil {
		t.Error("the host made a certificate of its own as well")
	}

	renewed, section := newCertificate(t)
	s.Configure(section)
	s.local("config", "reload")
	user.remotely("status").Want(t, 1, "not the one that issued the token")
	user.remotely("status", "--ca-file", renewed).Want(t, 0)
}

// dialAs connects to a socket as another user, on a thread that ends with its goroutine.
func dialAs(uid uintptr, socket string) (connection net.Conn, err error) {
	var dialing sync.WaitGroup
	dialing.Go(func() {
		runtime.LockOSThread()
		// The library's call would change every thread.
		if _, _, errno := syscall.RawSyscall(syscall.SYS_SETRESUID, 0, uid, 0); errno != 0 {
			err = errno
			return
		}
		connection, err = net.Dial("unix", socket)
	})
	dialing.Wait()
	return connection, err
}

func TestTheSocketRefusesAnotherUserWhateverItsMode(t *testing.T) {
	testbed.NeedRoot(t, "connect as another user")
	s := newSite(t)
	socket := filepath.Join(s.State, "socket")
	if _, err := dialAs(testbed.Nobody, socket); !errors.Is(err, os.ErrPermission) {
		t.Fatalf("another user's connection: %v", err)
	}
	must(t, errors.Join(os.Chmod(s.State, 0o755), os.Chmod(socket, 0o666)))
	ask := func(uid uintptr) string {
		connection, err := dialAs(uid, socket)
		must(t, err)
		defer connection.Close()
		// Either may meet the host's hanging up.
		_, _ = io.WriteString(connection, "GET /v1/me HTTP/1.0\r\n\r\n")
		answer, _ := io.ReadAll(connection)
		return string(answer)
	}
	testbed.WantIn(t, ask(0), `"local":true`)
	if answer := ask(testbed.Nobody); answer != "" {
		t.Errorf("another user was answered: %s", answer)
	}
}
