package provisioning

import (
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/holdfast/holdfast/simulations/testbed"
)

const (
	suffix   = "dc=example,dc=org"
	admin    = "cn=admin," + suffix
	password = "secret"
)

// A slapd is a real server. Its administrator has no size limit.
type slapd struct {
	t                   *testing.T
	dir, plain, secured string
	process             *exec.Cmd
}

func startSlapd(t *testing.T, entries, settings string) *slapd {
	t.Helper()
	testbed.NeedProgram(t, "slapd", "slapadd", "ldapmodify", "openssl")
	d := &slapd{t: t, dir: t.TempDir(), plain: testbed.FreeAddress(t), secured: testbed.FreeAddress(t)}
	must(t, os.WriteFile(d.path("password"), []byte(password+"\n"), 0o600))
	d.run("", "openssl", "req", "-x509", "-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:prime256v1", "-nodes", "-subj", "/CN=slapd",
		"-addext", "subjectAltName=IP:127.0.0.1", "-keyout", d.path("key"), "-out", d.path("certificate"))
	d.configure(settings)
	d.run("dn: "+suffix+"\nobjectClass: domain\n\n"+unit("people")+entries, "slapadd", "-q", "-w", "-f", d.path("slapd.conf"))
	d.start()
	t.Cleanup(d.stop)
	return d
}

func (d *slapd) path(name string) string { return filepath.Join(d.dir, name) }

const synchronising = "overlay syncprov\nsyncprov-sessionlog 100\n"

func (d *slapd) configure(settings string) {
	must(d.t, os.WriteFile(d.path("slapd.conf"), fmt.Appendf(nil, `include /etc/ldap/schema/core.schema
include /etc/ldap/schema/cosine.schema
include /etc/ldap/schema/nis.schema
modulepath /usr/lib/ldap
moduleload back_mdb
moduleload syncprov
TLSCertificateFile %[1]s/certificate
TLSCertificateKeyFile %[1]s/key
database mdb
directory %[1]s
maxsize 268435456
dbnosync
suffix %[2]s
rootdn %[3]s
rootpw %[4]s
%[5]s`, d.dir, suffix, admin, password, settings), 0o600))
}

func (d *slapd) run(input string, line ...string) {
	d.t.Helper()
	command := exec.CommandContext(d.t.Context(), line[0], line[1:]...)
	command.Stdin = strings.NewReader(input)
	if output, err := command.CombinedOutput(); err != nil {
		d.t.Fatalf("%s: %v\n%s", line[0], err, output)
	}
}

func (d *slapd) start() {
	d.process = exec.CommandContext(d.t.Context(), "slapd", "-d", "0", "-f", d.path("slapd.conf"), "-h", "ldap://"+d.plain+" ldaps://"+d.secured)
	must(d.t, d.process.Start())
	testbed.WaitFor(d.t, "slapd", func() bool {
		connection, err := new(net.Dialer).DialContext(d.t.Context(), "tcp", d.plain)
		return err == nil && connection.Close() == nil
	})
}

func (d *slapd) stop() {
	_ = d.process.Process.Signal(syscall.SIGTERM) // it may have been stopped already
	_ = d.process.Wait()
}

// change applies LDIF, in which a record without a changetype adds an entry.
func (d *slapd) change(records ...string) {
	d.t.Helper()
	d.run(strings.Join(records, ""), "ldapmodify", "-a", "-M", "-x", "-H", "ldap://"+d.plain, "-D", admin, "-w", password)
}

// section is a configuration that reads the server anonymously, with more keys.
func (d *slapd) section(keys string) string {
	return fmt.Sprintf("directories:\n  - {name: corp, url: 'ldap://%s', base: '%s', %s}\n", d.plain, suffix, keys)
}

func (d *slapd) credentials() string {
	return fmt.Sprintf("bind_dn: '%s', password_file: %s, ca_file: %s", admin, d.path("password"), d.path("certificate"))
}

func unit(name string) string {
	return fmt.Sprintf("dn: ou=%s,%s\nobjectClass: organizationalUnit\n\n", name, suffix)
}

func dnOf(name string) string { return "uid=" + name + ",ou=people," + suffix }

func user(name string, uid int) string {
	return fmt.Sprintf("dn: %s\nobjectClass: account\nobjectClass: posixAccount\ncn: x\nhomeDirectory: /x\nuidNumber: %d\ngidNumber: %[2]d\n\n", dnOf(name), uid)
}

func users(count int) string {
	var all strings.Builder
	for i := range count {
		all.WriteString(user(fmt.Sprint("user", i), 10000+i))
	}
	return all.String()
}

func deletion(name string) string { return "dn: " + dnOf(name) + "\nchangetype: delete\n\n" }

func renaming(dn, to string) string {
	return "dn: " + dn + "\nchangetype: modrdn\nnewrdn: " + to + "\ndeleteoldrdn: 1\n\n"
}
