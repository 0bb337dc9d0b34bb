package standby

import (
	"context"
	"errors"
	"io"
	"os"
	"slices"
	"strconv"

	"golang.org/x/sys/unix"

	"github.com/holdfast/holdfast/storage/dirfd"
	"github.com/holdfast/holdfast/storage/metadata"
	"github.com/holdfast/holdfast/storage/pages/index"
	"github.com/holdfast/holdfast/storage/pages/source"
	"github.com/holdfast/holdfast/storage/pages/wire"
	"github.com/holdfast/holdfast/storage/tree"
)

// Serve takes one lane's operations, until the sender closes the connection, which is no error. The caller has checked who
// the sender is, and closes the connection: to interrupt the call, and afterwards. Once ctx has ended nothing is committed.
func (t *Target) Serve(ctx context.Context, conn io.ReadWriter) error {
	s := &session{Target: t, ctx: ctx, reader: wire.NewReader(conn), writer: wire.NewWriter(conn, wire.Fast), filling: map[string]*newDirectory{}}
	s.reader.TimeBy(t.options.Now)
	err := s.run()
	s.close()
	if errors.Is(err, io.EOF) {
		return nil
	}
	_ = s.writer.Send(&wire.Refusal{Reason: err.Error()}) // the connection may be what failed
	return err
}

// session is one connection. Its methods return only errors that end it; the others fail one operation.
type session struct {
	*Target
	ctx    context.Context
	reader *wire.Reader
	writer *wire.Writer
	home   *home
	// desk is this connection's directory within staging, so that connections do not contend for one.
	desk     *dirfd.Dir
	deskName string

	// operations wait for the commit, and unsynced has what they have staged. file is being received.
	operations []*operation
	weight     int
	unsynced   syncs
	file       *transfer
	// filling are those of the newDirectories that still take entries, by their paths.
	filling        map[string]*newDirectory
	newDirectories int

	pages, acknowledged uint64
}

// operation is one that waits for the commit.
type operation struct {
	message wire.Message
	path    string
	entry   *tree.Entry
	version wire.Version
	// err is why it has failed, and inexact names metadata that could not be set.
	err, inexact error
	same         bool

	// staged is the new entry, or the log of an update.
	staged staged
	// made is the staged entry, if that is a directory. stamp and inode are those of any other within a new directory.
	made  *newDirectory
	stamp source.Stamp
	inode uint64
	// hashes are the new copy's or, for an update, those of the pages that change.
	hashes *index.List
	// base is the row of the file that is to change in place.
	base index.Row
}

func (s *session) run() error {
	message, err := s.reader.Read()
	if err != nil {
		return err
	}
	if _, isHello := message.(*wire.Hello); !isHello {
		return wire.Malformed("the sender began with %T", message)
	}
	if s.home, err = s.openHome(false); err != nil {
		return err
	}
	for err = s.reply(&wire.Hello{Instance: s.instance.Load() + s.index.Losses()}); err == nil; {
		if message, err = s.reader.Read(); err != nil {
			break
		}
		if s.ctx.Err() != nil {
			return context.Cause(s.ctx)
		}
		if s.file != nil {
			err = s.continueFile(message)
		} else {
			err = s.handle(message)
		}
		if err == nil && s.pages-s.acknowledged >= wire.AckPages {
			err = s.reply(nil)
		}
	}
	return err
}

// reply acknowledges the pages so far, and then sends a message unless that is nil.
func (s *session) reply(message wire.Message) (err error) {
	if s.pages > s.acknowledged {
		s.acknowledged = s.pages
		err = s.writer.Write(&wire.Ack{Pages: s.pages, Prompt: s.reader.Prompt(), Failed: s.file != nil && s.file.next > 0 && s.file.op.err != nil})
	}
	if err == nil && message != nil {
		err = s.writer.Write(message)
	}
	if err != nil {
		return err
	}
	return s.writer.Flush()
}

func (s *session) handle(message wire.Message) error {
	op, from := &operation{message: message, entry: &tree.Entry{}}, ""
	switch m := message.(type) {
	case *wire.Commit:
		return s.commit()
	case *wire.Scan:
		if err := s.scan(m.Always); err != nil {
			return err
		}
		return s.reply(&wire.Finished{})
	case *wire.List:
		return s.list(m)
	case *wire.Begin:
		op.path, op.entry = m.Path, &m.Entry
	case *wire.Make:
		op.path, op.entry, op.version = m.Path, &m.Entry, wire.VersionOf(&m.Entry, wire.Hash{}, m.Group)
	case *wire.Link:
		op.path, from, op.version = m.Path, m.From, m.Version
	case *wire.Rename:
		op.path, from = m.Path, m.From
	case *wire.Remove:
		op.path = m.Path
	default:
		return wire.Malformed("the sender sent %T out of turn", message)
	}
	if s.weight += wire.Weight(op.path, from, op.entry); s.weight > wire.OperationBytesMax || len(s.operations) == wire.OperationsMax {
		return wire.Malformed("the sender has more waiting for a commit than it may")
	}
	s.operations = append(s.operations, op)
	begin, isFile := message.(*wire.Begin)
	_, isMake := message.(*wire.Make)
	if !isMake && (!isFile || begin.Method != wire.Whole) {
		clear(s.filling) // what comes after this operation must not be published before it
	}
	switch {
	case isFile:
		return s.beginFile(op, begin)
	case isMake && op.entry.IsDir():
		s.stageDirectory(op)
	case isMake:
		if op.err = s.stageNode(op); op.err != nil {
			op.staged.release(false)
		}
	}
	return nil
}

// stage returns a free name at the desk.
func (s *session) stage() (staged, error) {
	name := strconv.FormatUint(s.names.Add(1), 36)
	if s.desk == nil {
		desk, err := ownDirectory(s.home.staging, name)
		if err != nil {
			return staged{}, err
		}
		s.desk, s.deskName = desk, name
	}
	return staged{dir: s.desk, name: name}, nil
}

func (s *session) stageNode(op *operation) error {
	var node dirfd.File
	err := s.stageEntry(op, func(dir *dirfd.Dir, name string) (err error) {
		node, err = metadata.MakeNode(dir, name, op.entry)
		return err
	})
	if err != nil {
		return err
	}
	defer node.Close()
	s.unsynced.addCopyOf(op.staged.dir.File) // a link or device cannot be synced itself
	return op.complete(node)
}

// complete gives a staged entry its metadata. No rename will move the stamps of one that is published with its directory.
func (op *operation) complete(file dirfd.File) error {
	if err := op.writeMetadata(file, op.staged.lease != nil); err != nil || op.staged.within == nil {
		return err
	}
	var status unix.Statx_t
	if err := file.Stat(&status); err != nil {
		return err
	}
	var entry tree.Entry
	metadata.Describe(&entry, &status)
	op.stamp, op.inode = source.StampOfEntry(&entry), entry.Inode
	return nil
}

// writeMetadata only notes what can never be set here: a replica that lacks an attribute is better than none.
func (op *operation) writeMetadata(file dirfd.File, staleXattrs bool) error {
	if staleXattrs && os.Geteuid() != 0 {
		_ = file.Chmod(uint32(op.entry.Mode)&0o777 | 0o200) // attributes can be changed only with the right to write
	}
	entry := *op.entry
	if entry.IsDir() && os.Geteuid() != 0 {
		entry.Mode |= 0o500 // or it could never be entered again
	}
	_, op.inexact = metadata.Write(file, &entry, metadata.WriteOptions{StaleXattrs: staleXattrs, OnlyIfDifferent: !staleXattrs})
	if op.inexact != nil && !isLasting(op.inexact, file) {
		return op.inexact
	}
	return nil
}

// isLasting says that metadata is beyond the file system or the user, so that another try would fare no better.
func isLasting(err error, file dirfd.File) bool {
	var errno unix.Errno
	if !errors.As(err, &errno) {
		return true
	}
	switch errno {
	case unix.ENOTSUP, unix.EPERM, unix.EACCES, unix.EINVAL, unix.E2BIG, unix.ERANGE, unix.EOVERFLOW:
		return true
	case unix.ENOSPC: // which ext4 also says of attributes that outgrow one block
		var status unix.Statfs_t
		return unix.Fstatfs(file.Fd(), &status) == nil && status.Bavail*uint64(status.Bsize) >= metadata.XattrBytesMax
	default:
		return false
	}
}

// forget lets go of what the operations have staged. If the connection broke, what can be resumed stays.
func (s *session) forget(broke bool) {
	for _, op := range slices.Backward(s.operations) { // a new directory is emptied before it is removed
		op.staged.release(broke && op.err == nil)
		if op.made != nil {
			op.made.Close()
		}
		if op.hashes != nil {
			_ = op.hashes.Drop() // or else at the next start
		}
	}
	s.operations, s.weight, s.newDirectories = nil, 0, 0
	clear(s.filling)
	s.unsynced.close()
}

func (s *session) close() {
	if s.file != nil {
		s.file.suspend()
	}
	s.forget(true)
	if s.desk != nil {
		s.desk.Close()
		_ = unix.Unlinkat(s.home.staging.Fd(), s.deskName, unix.AT_REMOVEDIR)
	}
	if s.home != nil {
		s.home.close()
	}
}
