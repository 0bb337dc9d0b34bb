// Package certificate gives a host its TLS identity, and lets a client recognise it.
package certificate

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/sha256"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/hex"
	"encoding/pem"
	"errors"
	"fmt"
	"io/fs"
	"net"
	"os"
	"regexp"
	"sync"
	"time"

	"github.com/holdfast/holdfast/config"
	"github.com/holdfast/holdfast/host/secret"
)

// The names of a self-signed certificate and its key among the secrets.
const (
	certificateName = "tls.crt"
	keyName         = "tls.key"
)

const lifetime = 20 * 365 * 24 * time.Hour

var creating sync.Mutex

// Load returns the certificate that the settings name or else the host's own, which it makes the first time.
func Load(settings *config.Config) (*tls.Certificate, error) {
	certFile, keyFile := settings.Host.CertFile, settings.Host.KeyFile
	if certFile == "" {
		secrets := secret.In(settings.State)
		certFile, keyFile = secrets.Path(certificateName), secrets.Path(keyName)
		creating.Lock()
		defer creating.Unlock()
		if _, err := os.Stat(certFile); errors.Is(err, fs.ErrNotExist) {
			if err := create(secrets, settings.Host); err != nil {
				return nil, fmt.Errorf("make a certificate: %w", err)
			}
		}
	}
	loaded, err := tls.LoadX509KeyPair(certFile, keyFile)
	if err != nil {
		return nil, fmt.Errorf("certificate %s with key %s: %w", certFile, keyFile, err)
	}
	return &loaded, nil
}

// create writes the certificate last, since that says that both are there.
func create(secrets secret.Dir, host config.Host) error {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err != nil {
		return err
	}
	template := &x509.Certificate{
		Subject:   pkix.Name{CommonName: "Holdfast"},
		NotBefore: time.Now().AddDate(0, 0, -1), NotAfter: time.Now().Add(lifetime),
		KeyUsage: x509.KeyUsageDigitalSignature, ExtKeyUsage: []x509.ExtKeyUsage{x509.ExtKeyUsageServerAuth},
	}
	listenHost, _, _ := net.SplitHostPort(host.Listen)
	for _, name := range []string{"localhost", "127.0.0.1", "::1", host.Name, listenHost} {
		if address := net.ParseIP(name); address != nil {
			template.IPAddresses = append(template.IPAddresses, address)
		} else if isDNSName.MatchString(name) {
			template.DNSNames = append(template.DNSNames, name)
		}
	}
	signed, err := x509.CreateCertificate(rand.Reader, template, template, key.Public(), key)
	if err != nil {
		return err
	}
	private, err := x509.MarshalPKCS8PrivateKey(key)
	if err != nil {
		return err
	}
	if err := secrets.Write(keyName, pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: private})); err != nil {
		return err
	}
	return secrets.Write(certificateName, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: signed}))
}

var isDNSName = regexp.MustCompile(`^[A-Za-z0-9-]+(\.[A-Za-z0-9-]+)*$`)

// Pin identifies the key of a certificate.
func Pin(certificate *x509.Certificate) string {
	sum := sha256.Sum256(certificate.RawSubjectPublicKeyInfo)
	return hex.EncodeToString(sum[:])
}

// ClientConfig trusts a server that has the pinned key, or else a certificate for the name from one of the authorities
// in a file, or from the system's if there is no file.
func ClientConfig(name, pin, authorityFile string) (*tls.Config, error) {
	var authorities *x509.CertPool
	if authorityFile != "" {
		var err error
		if authorities, err = config.ReadAuthorities(authorityFile); err != nil {
			return nil, err
		}
	}
	verify := func(connection tls.ConnectionState) error {
		// Only the first has proved that it holds its key.
		presented := connection.PeerCertificates
		if Pin(presented[0]) == pin {
			return nil
		}
		options := x509.VerifyOptions{DNSName: name, Roots: authorities, Intermediates: x509.NewCertPool()}
		for _, intermediate := range presented[1:] {
			options.Intermediates.AddCert(intermediate)
		}
		_, err := presented[0].Verify(options)
		if err != nil && pin != "" {
			err = fmt.Errorf("the server is not the one that issued the token, and %w", err)
		}
		if err != nil {
			return fmt.Errorf("%w; --ca-file names a certificate to trust", err)
		}
		return nil
	}
	// verify takes the place of the usual check, which cannot be given a pin.
	return &tls.Config{InsecureSkipVerify: true, VerifyConnection: verify, MinVersion: tls.VersionTLS12}, nil
}
