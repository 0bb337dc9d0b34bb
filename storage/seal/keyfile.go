package seal

import (
	"bytes"
	"crypto/rand"
	"encoding/base32"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"unicode"

	textunicode "golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/holdfast/holdfast/storage/durable"
)

// A key is kept by people: printed, mailed, pasted and typed again. So it is written in Crockford's base 32, which has
// no letters that look alike, and ends in a checksum, which tells a slip from another key.
const (
	keyPrefix      = "HOLDFAST-KEY-1"
	alphabet       = "0123456789ABCDEFGHJKMNPQRSTVWXYZ"
	keyCheckSize   = 3
	keySymbols     = (keySize + keyCheckSize) * 8 / 5
	groupSymbols   = 8
	keyFileSizeMax = 16 << 10
)

var (
	keyEncoding = base32.NewEncoding(alphabet).WithPadding(base32.NoPadding)
	lookalikes  = strings.NewReplacer("O", "0", "I", "1", "L", "1")
	comments    = regexp.MustCompile(`#[^\r\n]*`)
)

// ErrNotAKey is the class of errors about the text of a key.
var ErrNotAKey = errors.New("holds no valid Holdfast key")

func (k Key) check() []byte { return derive(k.secret[:], "holdfast key check")[:keyCheckSize] }

// Text returns the contents of the key's file.
func (k Key) Text() []byte {
	text := fmt.Appendf(nil, "# Holdfast %s. Nothing that it encrypts can be restored without it: keep a copy elsewhere.\n%s", k, keyPrefix)
	for group := range slices.Chunk(keyEncoding.AppendEncode(nil, slices.Concat(k.secret[:], k.check())), groupSymbols) {
		text = append(append(text, '-'), group...)
	}
	return append(text, '\n')
}

// ParseKey undoes Text. It minds neither case, spaces, dashes, quotes, line breaks, comments nor a byte order mark.
func ParseKey(text []byte) (*Key, error) {
	text, _, err := transform.Bytes(textunicode.BOMOverride(transform.Nop), text)
	if err != nil {
		return nil, fmt.Errorf("%w: %w", ErrNotAKey, err)
	}
	upper := strings.ToUpper(string(text))
	bare := squeeze(comments.ReplaceAllString(upper, ""))
	if at := strings.Index(upper, keyPrefix); bare == "" && at >= 0 {
		bare = squeeze(upper[at:]) // a paste into a field of one line has put the key behind its comment
	}
	symbols, prefixed := strings.CutPrefix(lookalikes.Replace(bare), lookalikes.Replace(squeeze(keyPrefix)))
	if !prefixed {
		return nil, fmt.Errorf("%w: a key begins with %s, and \"holdfast key new FILE\" makes one", ErrNotAKey, keyPrefix)
	}
	if count := len([]rune(symbols)); count != keySymbols {
		return nil, fmt.Errorf("%w: it has %d letters and digits after %s, and a key has %d", ErrNotAKey, count, keyPrefix, keySymbols)
	}
	key := &Key{}
	decoded, err := keyEncoding.DecodeString(symbols)
	if copy(key.secret[:], decoded); err != nil || len(decoded) < keySize || !bytes.Equal(decoded[keySize:], key.check()) {
		return nil, fmt.Errorf("%w: its checksum is wrong, so a letter or digit has been mistyped", ErrNotAKey)
	}
	return key, nil
}

// squeeze drops all that copying adds or changes.
func squeeze(text string) string {
	return strings.Map(func(r rune) rune {
		if unicode.IsSpace(r) || unicode.In(r, unicode.Dash, unicode.Quotation_Mark, unicode.Cf, unicode.Cc) {
			return -1
		}
		return r
	}, text)
}

// ReadKeyFile reads a key. Its errors never repeat what the file holds.
func ReadKeyFile(path string) (*Key, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, fmt.Errorf("read the key: %w", err)
	}
	defer file.Close()
	text, err := io.ReadAll(io.LimitReader(file, keyFileSizeMax))
	if err != nil {
		return nil, fmt.Errorf("read the key: %w", err)
	}
	key, err := ParseKey(text)
	if err != nil {
		return nil, fmt.Errorf("%s %w", path, err)
	}
	return key, nil
}

// CreateKeyFile makes a key and writes it, durably, to a private file. It fails with fs.ErrExist if the name is taken.
func CreateKeyFile(path string) (*Key, error) {
	key, err := NewKey(rand.Reader)
	if err == nil {
		err = createSynced(path, key.Text())
	}
	if err != nil {
		return nil, fmt.Errorf("write a key: %w", err)
	}
	return key, nil
}

func createSynced(path string, text []byte) error {
	path, err := filepath.Abs(path)
	if err != nil {
		return err
	}
	changed := []string{filepath.Dir(path)}
	for dir := changed[0]; isMissing(dir); dir = filepath.Dir(dir) {
		changed = append(changed, filepath.Dir(dir))
	}
	if err := os.MkdirAll(changed[0], 0o700); err != nil {
		return err
	}
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return err
	}
	_, err = file.Write(text)
	err = errors.Join(err, file.Sync(), file.Close())
	for _, dir := range changed {
		err = errors.Join(err, durable.Sync(dir))
	}
	if err != nil {
		_ = os.Remove(path) // nothing has been encrypted with it
	}
	return err
}

func isMissing(path string) bool {
	_, err := os.Stat(path)
	return errors.Is(err, fs.ErrNotExist)
}
