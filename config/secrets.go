package config

import (
	"crypto/x509"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// secretBytesMax is more than any token, key, password or URL.
const secretBytesMax = 16 << 10

// ErrLongSecret is the error for a file that cannot be a secret.
var ErrLongSecret = fmt.Errorf("longer than the %d KiB that a secret may be", secretBytesMax>>10)

// ReadSecret reads a file that holds one token, key, password or URL, and returns
// that without its line ending.
func ReadSecret(path string) (string, error) {
	file, err := os.Open(path)
	if err != nil {
		return "", err
	}
	defer file.Close()
	secret, err := DecodeSecret(file)
	if errors.Is(err, ErrLongSecret) {
		err = fmt.Errorf("%s is %w", path, err)
	}
	return secret, err
}

// DecodeSecret is ReadSecret for a file that is open.
func DecodeSecret(file io.Reader) (string, error) {
	text, err := io.ReadAll(io.LimitReader(transform.NewReader(file, unicode.BOMOverride(transform.Nop)), secretBytesMax+1))
	if len(text) > secretBytesMax {
		return "", ErrLongSecret
	}
	return strings.Trim(string(text), "\r\n"), err
}

// ReadAuthorities reads a file of certificates to trust.
func ReadAuthorities(path string) (*x509.CertPool, error) {
	text, err := os.ReadFile(path)
	if err != nil {
		return nil, err
	}
	text, _, err = transform.Bytes(unicode.BOMOverride(transform.Nop), text)
	authorities := x509.NewCertPool()
	if err != nil || !authorities.AppendCertsFromPEM(text) {
		return nil, fmt.Errorf("%s holds no certificate in PEM", path)
	}
	return authorities, nil
}
