package elastic

import (
	"crypto/sha256"
	"encoding/base64"
	"math"
	"strconv"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/holdfast/holdfast/storage/owner"
	"github.com/holdfast/holdfast/storage/search"
	"github.com/holdfast/holdfast/storage/tree"
)

// Document is one file, directory or link.
type Document struct {
	Facts
	// Snapshot is the one in which it last changed, and Change how.
	Snapshot string `json:"snapshot"`
	Change   string `json:"change"`
	From     string `json:"from,omitempty"`
	// Time is that of the snapshot. Only the history has it.
	Time string `json:"time,omitempty"`
}

// Facts are what a document says of its entry.
type Facts struct {
	Host       string `json:"host"`
	Dataset    string `json:"dataset"`
	Path       string `json:"path"`
	PathBase64 string `json:"path_base64,omitempty"`
	Parent     string `json:"parent"`
	Name       string `json:"name"`
	Extension  string `json:"extension"`
	Type       string `json:"type"`
	Size       uint64 `json:"size"`
	Allocated  uint64 `json:"allocated"`
	UID        uint32 `json:"uid"`
	GID        uint32 `json:"gid"`
	Owner      string `json:"owner"`
	Group      string `json:"group"`
	Mode       string `json:"mode"`
	Inode      uint64 `json:"inode"`
	Links      uint32 `json:"links"`
	Mtime      string `json:"mtime"`
	Ctime      string `json:"ctime"`
	Btime      string `json:"btime,omitempty"`
	Atime      string `json:"atime,omitempty"`
}

// Digest is the same for facts that were sent and the same facts read back.
func (f *Facts) Digest() string {
	sum := sha256.Sum256(make(object, 0, 1024).open().facts(f))
	return string(sum[:16])
}

// Scope is the documents of one dataset of one host.
type Scope struct{ Host, Dataset string }

// ID names the document of a path, or with a snapshot that of its change. It is a hash, since an id is short text and
// a path is neither.
func (s Scope) ID(path, snapshot string) string {
	text := make([]byte, 0, 512) // on the stack
	for _, part := range [...]string{s.Host, "\x00", s.Dataset, "\x00", snapshot, "\x00", path} {
		text = append(text, part...)
	}
	sum := sha256.Sum256(text)
	return base64.RawURLEncoding.EncodeToString(sum[:18])
}

// pathBytesMax is where the path of a document is cut. Its id still stands for all of it.
const pathBytesMax = 32 << 10

// Facts describes an entry. A directory's size is 0, so that sizes add up.
func (s Scope) Facts(path string, e *tree.Entry, owners *owner.Names) Facts {
	path = path[:min(len(path), pathBytesMax)]
	facts := Facts{
		Host: s.Host, Dataset: s.Dataset, Path: Text(path), Name: Text(e.Name), Type: e.Type.String(),
		Size: e.Size, Allocated: min(e.Allocated, math.MaxInt64), Mode: strconv.FormatUint(0o10000|uint64(e.Mode), 8)[1:], Inode: e.Inode, Links: e.Links,
		UID: e.UID, GID: e.GID, Owner: Text(owners.User(e.UID)), Group: Text(owners.Group(e.GID)),
		Mtime: Date(e.Mtime),
	}
	// A file that was written once has the same time in several stamps.
	date := func(t tree.Time) string {
		if t == e.Mtime {
			return facts.Mtime
		}
		return Date(t)
	}
	facts.Ctime = date(e.Ctime)
	facts.Parent = facts.Path[:max(strings.LastIndexByte(facts.Path, '/'), 0)]
	if facts.Path != path {
		facts.PathBase64 = base64.StdEncoding.EncodeToString([]byte(path))
	}
	if !e.IsDir() {
		facts.Extension = search.Extension(facts.Name)
	}
	if e.Btime != (tree.Time{}) {
		facts.Btime = date(e.Btime)
	}
	if e.Atime != (tree.Time{}) {
		facts.Atime = date(e.Atime)
	}
	return facts
}

// Text replaces each byte that is not UTF-8, as JSON would.
func Text(raw string) string {
	if utf8.ValidString(raw) {
		return raw
	}
	return string([]rune(raw))
}

// The server takes only years of four digits.
const (
	firstSecond = -62135596800 // 0001-01-01
	lastSecond  = 253402300799 // 9999-12-31
)

// Date returns the nearest time that the server takes.
func Date(t tree.Time) string {
	return time.Unix(min(max(t.Seconds, firstSecond), lastSecond), int64(min(t.Nanoseconds, 999_999_999))).UTC().Format(time.RFC3339Nano)
}
