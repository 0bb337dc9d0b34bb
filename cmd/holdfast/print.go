package main

import (
	"context"
	"encoding/json"
	"fmt"
	"log/slog"
	"os"
	"strconv"
	"strings"
	"text/tabwriter"
	"time"

	"github.com/dustin/go-humanize"
	"golang.org/x/term"

	"github.com/holdfast/holdfast/host/api"
)

// emit prints a result: as JSON with --json, and otherwise as the line that text returns.
func emit[T any](a *app, value T, text func() string) error {
	if a.json {
		encoder := json.NewEncoder(a.out)
		encoder.SetEscapeHTML(false)
		return encoder.Encode(value)
	}
	_, err := a.out.WriteString(api.Printable(text()) + "\n")
	return err
}

// emitTable prints results as JSON with --json, and otherwise in columns.
func emitTable[T any](a *app, values []T, header []string, cells func(T) []string) error {
	if a.json || len(values) == 0 {
		for _, value := range values {
			if err := emit(a, value, nil); err != nil {
				return err
			}
		}
		return nil
	}
	table := tabwriter.NewWriter(a.out, 0, 0, 2, ' ', 0)
	row := func(cells []string) {
		for i, cell := range cells {
			cells[i] = strings.ReplaceAll(api.Printable(cell), "\n", "; ")
		}
		fmt.Fprintln(table, strings.TrimRight(strings.Join(cells, "\t"), "\t"))
	}
	row(header)
	for _, value := range values {
		row(cells(value))
	}
	return table.Flush()
}

// note prints a line on stderr.
func note(format string, arguments ...any) {
	fmt.Fprintln(os.Stderr, api.Printable(fmt.Sprintf(format, arguments...)))
}

// quoted leaves an ordinary path as it is, and quotes one that could be misread.
func quoted[T ~string](path T) string {
	text := string(path)
	if api.Printable(text) != text || strings.ContainsAny(text, "\n\"") || strings.TrimSpace(text) != text || strings.Contains(text, " -> ") {
		return strconv.QuoteToGraphic(text)
	}
	return text
}

func number(n uint64) string { return humanize.Comma(int64(n)) }

// count returns a number and the form of a noun that goes with it.
func count(n uint64, one, many string) string {
	if n == 1 {
		return "1 " + one
	}
	return number(n) + " " + many
}

func localTime(t time.Time) string {
	if t.IsZero() {
		return "-"
	}
	return t.Local().Format(time.DateTime)
}

func elapsed(from, to time.Time) string {
	if from.IsZero() || to.IsZero() {
		return "-"
	}
	took := to.Sub(from)
	if took >= time.Second {
		return took.Round(100 * time.Millisecond).String()
	}
	return took.Round(time.Millisecond).String()
}

func isTerminal(file *os.File) bool { return term.IsTerminal(int(file.Fd())) }

// plainLog shows the log of a host within a command as plain lines on stderr.
type plainLog struct{}

func (plainLog) Enabled(_ context.Context, level slog.Level) bool { return level >= slog.LevelInfo }
func (l plainLog) WithAttrs([]slog.Attr) slog.Handler             { return l }
func (l plainLog) WithGroup(string) slog.Handler                  { return l }

func (plainLog) Handle(_ context.Context, record slog.Record) error {
	parts := []string{record.Message}
	record.Attrs(func(attribute slog.Attr) bool {
		parts = append(parts, attribute.Value.String())
		return true
	})
	note("%s", strings.Join(parts, ": "))
	return nil
}
