package wire

import (
	"errors"
	"math/bits"

	"github.com/holdfast/holdfast/storage/tree"
)

// Limits on messages.
const (
	// OperationsMax operations wait for one Commit, with at most OperationBytesMax of paths and metadata.
	OperationsMax     = 4096
	OperationBytesMax = 32 << 20
	// CheckSegmentsMax segments are compared in one round trip.
	CheckSegmentsMax = 16
	// AckPages share one acknowledgement, so those of a whole window fit in the connection until they are read.
	AckPages = 64
	// Buckets is the number of parts in which two indexes are compared.
	Buckets = 1024

	textMax = 1024
)

// Message is one of the types below.
type Message interface {
	kind() byte
	code(*codec)
}

// Hello opens a connection, from each side. Instance differs each time that a standby starts.
type Hello struct{ Instance uint64 }

// Refusal says why the standby ends the connection.
type Refusal struct{ Reason string }

// Method says how a file's pages are chosen.
type Method uint8

const (
	// Whole is a new copy of which every page follows, in order.
	Whole Method = iota
	// Negotiate is answered with Held. The sender then finds out with Check which pages differ.
	Negotiate
	// Patch is a change to the file whose digest is Base.
	Patch
)

// Begin starts the operation that puts a regular file in place. Pages follow, and then End or Abandon.
type Begin struct {
	Path   string
	Entry  tree.Entry
	Group  uint64
	Method Method
	// Token names the file across connections, so that a transfer which broke can be found again.
	Token uint64
	// Allocated is about how much room the file takes.
	Allocated uint64
	Base      Hash
}

// Held says that the standby has nothing of the file from page Pages on.
type Held struct {
	Pages uint64
	// Updating says that the pages change a file which is in place, and do not build a new copy.
	Updating bool
	// Failed says that the operation has failed already.
	Failed bool
}

// Check gives the digests of some segments, from First on. It is answered with Differences.
type Check struct {
	First   uint64
	Digests []Hash
}

// Differences has the standby's page hashes for those segments of a Check that differ, in order.
type Differences struct{ Segments []Difference }

// Difference is one segment.
type Difference struct {
	Number uint64
	Hashes Segment
}

// Ack acknowledges that the standby has taken so many pages on this connection. They are durable after the Commit.
type Ack struct {
	Pages uint64
	// Failed says that the last of them was of no use, as its operation has failed.
	Failed bool
	// Prompt says that frames arrive as fast as the standby takes them.
	Prompt bool
}

// End marks the last page. Digest is that of the whole file, or Unknown after a Patch.
type End struct{ Digest Hash }

// Abandon ends a file that changed under the read. Its operation fails.
type Abandon struct{}

// Make is the operation that puts anything but a regular file in place. A directory that is there keeps its entries.
type Make struct {
	Path  string
	Entry tree.Entry
	Group uint64
}

// Link is the operation that makes Path a name of the file at From, provided that this has a version.
type Link struct {
	Path, From string
	Version    Version
}

// Rename is the operation that moves From to Path. Unless Only is zero, From must be of that version.
type Rename struct {
	Path, From string
	Only       Version
}

// Remove is the operation that removes an entry, with all below it.
type Remove struct{ Path string }

// Commit has the operations since the last one carried out, in order. It is answered with Results once they are durable.
type Commit struct{}

// Results has one result for each operation.
type Results struct{ Results []Result }

// Code is how an operation ended.
type Code uint8

const (
	// Done may come with a Reason, which names metadata that the standby could not set.
	Done Code = iota
	// Same means that there was nothing to do.
	Same
	// Stale means that the standby does not have what the operation builds on.
	Stale
	// Full means that the standby lacks the room.
	Full
	// Failed is any other failure.
	Failed
)

// The errors behind two of the codes.
var (
	ErrStale = errors.New("the standby's copy is not what the sender expected")
	ErrFull  = errors.New("the standby's disk is full")
)

// Result is that of one operation. Digest is a regular file's.
type Result struct {
	Code   Code
	Reason string
	Digest Hash
}

// Scan has the standby bring its index up to date with its files: always, or only if it has not since it started. It is
// answered with Finished.
type Scan struct{ Always bool }

// List gives a sum of the sender's index for each bucket. It is answered with Listed for each entry of the buckets that
// differ, in the order of the index, after a List of the standby's own sums if any does, and then with Finished.
type List struct{ Sums [Buckets]uint64 }

// Listed is an entry of the standby's index.
type Listed struct {
	Path    string
	Version Version
}

// Finished ends the answer to Scan or List.
type Finished struct{}

// blanks makes a message of each kind. The positions are the protocol's numbers.
var blanks = [...]func() Message{
	1: blank[Hello], 2: blank[Refusal], 3: blank[Begin], 4: blank[Held], 5: blank[Check], 6: blank[Differences], 7: blank[Page],
	8: blank[Ack], 9: blank[End], 10: blank[Abandon], 11: blank[Make], 12: blank[Link], 13: blank[Rename], 14: blank[Remove],
	15: blank[Commit], 16: blank[Results], 17: blank[Scan], 18: blank[List], 19: blank[Listed], 20: blank[Finished],
}

func blank[T any, P interface {
	*T
	Message
}]() Message {
	return P(new(T))
}

func (*Hello) kind() byte       { return 1 }
func (*Refusal) kind() byte     { return 2 }
func (*Begin) kind() byte       { return 3 }
func (*Held) kind() byte        { return 4 }
func (*Check) kind() byte       { return 5 }
func (*Differences) kind() byte { return 6 }
func (*Page) kind() byte        { return 7 }
func (*Ack) kind() byte         { return 8 }
func (*End) kind() byte         { return 9 }
func (*Abandon) kind() byte     { return 10 }
func (*Make) kind() byte        { return 11 }
func (*Link) kind() byte        { return 12 }
func (*Rename) kind() byte      { return 13 }
func (*Remove) kind() byte      { return 14 }
func (*Commit) kind() byte      { return 15 }
func (*Results) kind() byte     { return 16 }
func (*Scan) kind() byte        { return 17 }
func (*List) kind() byte        { return 18 }
func (*Listed) kind() byte      { return 19 }
func (*Finished) kind() byte    { return 20 }

func (m *Hello) code(c *codec)   { c.fixed(&m.Instance) }
func (m *Refusal) code(c *codec) { c.text(&m.Reason, textMax) }
func (m *End) code(c *codec)     { c.hash(&m.Digest) }
func (m *Scan) code(c *codec)    { c.flag(&m.Always) }
func (*Abandon) code(*codec)     {}
func (*Commit) code(*codec)      {}
func (*Finished) code(*codec)    {}

func (m *Begin) code(c *codec) {
	c.path(&m.Path)
	c.entry(&m.Entry)
	c.require(m.Path != "" && m.Entry.Type == tree.File)
	c.number(&m.Group, anyNumber)
	small(c, &m.Method, Patch)
	c.number(&m.Token, anyNumber)
	c.number(&m.Allocated, FileSizeMax)
	if m.Method == Patch {
		c.hash(&m.Base)
	}
}

func (m *Held) code(c *codec) {
	c.number(&m.Pages, FileSizeMax/PageSize)
	c.flag(&m.Updating)
	c.flag(&m.Failed)
}

func (m *Check) code(c *codec) {
	c.number(&m.First, FileSizeMax/PageSize/SegmentPages)
	list(c, &m.Digests, CheckSegmentsMax, c.hash)
}

func (m *Differences) code(c *codec) {
	list(c, &m.Segments, CheckSegmentsMax, func(segment *Difference) {
		c.number(&segment.Number, anyNumber)
		count := SegmentPages
		for count > 0 && segment.Hashes[count-1] == (Hash{}) {
			count--
		}
		small(c, &count, SegmentPages)
		for i := range count {
			c.hash(&segment.Hashes[i])
		}
	})
}

func (p *Page) code(c *codec) {
	c.number(&p.Number, FileSizeMax/PageSize)
	c.fixed(&p.Blocks)
	c.hash(&p.Hash)
	c.bytes(&p.Data, PageSize)
	c.require((len(p.Data)+BlockSize-1)/BlockSize == bits.OnesCount64(p.Blocks))
	if c.reading && p.Sum() != p.Hash {
		c.fail(errors.New("a page does not match its hash"))
	}
}

func (m *Ack) code(c *codec) {
	c.number(&m.Pages, anyNumber)
	c.flag(&m.Failed)
	c.flag(&m.Prompt)
}

func (m *Make) code(c *codec) {
	c.path(&m.Path)
	c.entry(&m.Entry)
	c.require(m.Entry.Type != tree.File && (m.Path != "" || m.Entry.IsDir()))
	c.number(&m.Group, anyNumber)
}

func (m *Link) code(c *codec) {
	c.path(&m.Path)
	c.path(&m.From)
	m.Version.code(c)
	c.require(Unrelated(m.Path, m.From) && m.Version.Type != tree.Directory)
}

func (m *Rename) code(c *codec) {
	c.path(&m.Path)
	c.path(&m.From)
	c.require(Unrelated(m.Path, m.From))
	isConditional := m.Only != Version{}
	if c.flag(&isConditional); isConditional {
		m.Only.code(c)
	}
}

// Unrelated says that neither path lies within the other.
func Unrelated(a, b string) bool { return !Within(a, b) && !Within(b, a) }

func (m *Remove) code(c *codec) {
	c.path(&m.Path)
	c.require(m.Path != "")
}

func (m *Results) code(c *codec) {
	list(c, &m.Results, OperationsMax, func(result *Result) {
		small(c, &result.Code, Failed)
		c.text(&result.Reason, textMax)
		c.hash(&result.Digest)
	})
}

func (m *List) code(c *codec) {
	for i := range m.Sums {
		c.fixed(&m.Sums[i])
	}
}

func (m *Listed) code(c *codec) {
	c.path(&m.Path)
	m.Version.code(c)
}

// Weight is what an operation counts towards OperationBytesMax.
func Weight(path, from string, entry *tree.Entry) int {
	weight := len(path) + len(from) + len(entry.Target)
	for _, xattr := range entry.Xattrs {
		weight += len(xattr.Name) + len(xattr.Value) + 32
	}
	return weight
}
