package events

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"
	"iter"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// WriteExport writes a source as JSON Lines, an event on each. The first also has
// the extent, under "export", and that is how a reader knows a cut from an end.
func WriteExport(w io.Writer, source Source) error {
	out, extent := bufio.NewWriter(w), new(source.Extent())
	for event, err := range Checked(source) {
		if err != nil {
			return errors.Join(err, out.Flush())
		}
		if _, err := out.Write(append(encodeJSON(event, extent), '\n')); err != nil {
			return err
		}
		extent = nil
	}
	return out.Flush()
}

// An Export is a Source that reads what WriteExport wrote, also after an editor or
// a shell has saved it: with a byte order mark, as UTF-16, with CRLF or with blank
// lines. Its errors name the line and the position.
type Export struct {
	name  string
	input io.Closer
	lines *bufio.Scanner
	line  int
	seen  tally
	first Event
}

// lineBytesMax leaves room for a tool that spells the same JSON with more escapes.
const lineBytesMax = 4 * JSONBytesMax

// OpenExport reads the first event of an export, which errors call name. If that
// fails, it closes the input.
func OpenExport(name string, input io.ReadCloser) (*Export, error) {
	e := &Export{name: name, input: input, lines: bufio.NewScanner(transform.NewReader(input, unicode.BOMOverride(transform.Nop)))}
	e.lines.Buffer(make([]byte, 64<<10), lineBytesMax)
	first, extent, err := e.next()
	switch {
	case errors.Is(err, io.EOF):
		err = errors.New("it ends before position 1, with no events")
	case err != nil:
	case extent == nil:
		err = fmt.Errorf(`it begins at position %d without the key "export": its start is missing, or it was filtered or followed; `+
			`"holdfast events --json" writes a whole one`, first.Position)
	default:
		e.first, e.seen = first, tally{Extent: *extent}
		if err = extent.check(); err == nil {
			err = e.seen.add(first.Position)
		}
	}
	if err != nil {
		return nil, errors.Join(e.wrap(err), input.Close())
	}
	return e, nil
}

// Extent implements Source.
func (e *Export) Extent() Extent { return e.seen.Extent }

// Events implements Source.
func (e *Export) Events() iter.Seq2[Event, error] {
	return func(yield func(Event, error) bool) {
		event, err := e.first, error(nil)
		for err == nil {
			if !yield(event, nil) {
				return
			}
			if event, _, err = e.next(); err == nil {
				err = e.seen.add(event.Position)
			}
		}
		if errors.Is(err, io.EOF) {
			err = e.seen.end()
		}
		if err != nil {
			yield(Event{}, e.wrap(err))
		}
	}
}

// Close implements Source.
func (e *Export) Close() error { return e.input.Close() }

func (e *Export) next() (Event, *Extent, error) {
	for e.lines.Scan() {
		e.line++
		if line := bytes.TrimSpace(e.lines.Bytes()); len(line) > 0 {
			event, extent, err := decodeJSON(line)
			if err != nil {
				err = fmt.Errorf("after position %d: %w", e.seen.last, err)
			}
			return event, extent, err
		}
	}
	if err := e.lines.Err(); err != nil {
		e.line++
		return Event{}, nil, fmt.Errorf("after position %d: %w", e.seen.last, err)
	}
	return Event{}, nil, io.EOF
}

func (e *Export) wrap(err error) error {
	return fmt.Errorf("export %s, line %d: %w", e.name, max(e.line, 1), err)
}
