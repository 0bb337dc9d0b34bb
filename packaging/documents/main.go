// Documents writes the man pages and the example configuration into a share directory. It makes them from the manual's two
// reference pages and from what "holdfast init" writes, so that none can differ from its source.
//
//	go run ./packaging/documents VERSION DIR
package main

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"

	"github.com/cpuguy83/go-md2man/v2/md2man"

	"github.com/holdfast/holdfast/config"
)

// A page is Markdown, with headings from the second level down.
type page struct {
	name, section, summary, text string
}

func main() {
	if len(os.Args) != 3 {
		fmt.Fprintln(os.Stderr, "usage: go run ./packaging/documents VERSION DIR")
		os.Exit(2)
	}
	if err := run(os.Args[1], os.Args[2]); err != nil {
		fmt.Fprintln(os.Stderr, "documents:", err)
		os.Exit(1)
	}
}

func run(version, dir string) error {
	commands, commandsErr := os.ReadFile("docs/commands.md")
	settings, settingsErr := os.ReadFile("docs/configuration.md")
	if err := errors.Join(commandsErr, settingsErr); err != nil {
		return err
	}
	pages := append(commandPages(string(commands)), page{"holdfast.yaml", "5", "the settings of Holdfast", described(string(settings))})
	for _, p := range pages {
		if err := write(filepath.Join(dir, "man", "man"+p.section, p.name+"."+p.section), p.roff(version)); err != nil {
			return err
		}
	}
	return write(filepath.Join(dir, "doc/holdfast/examples/holdfast.yaml"), config.Starter{}.Text())
}

func write(file string, text []byte) error {
	if err := os.MkdirAll(filepath.Dir(file), 0o755); err != nil {
		return err
	}
	return os.WriteFile(file, text, 0o644)
}

var (
	summaryRow = regexp.MustCompile(`(?m)^\| \[(\w+)\]\(#holdfast-\w+\) \| (.*) \|$`)
	link       = regexp.MustCompile(`\[([^\[\]\n]*)\]\([^)\n]*\)`)
	comment    = regexp.MustCompile(`<!--.*-->\n`)
	table      = regexp.MustCompile(`(?m)(^\|.*\|\n)+`)
	section    = regexp.MustCompile(`(?m)^## .*`)
)

// commandPages gives each command a page, and leaves the rest to holdfast(1).
func commandPages(text string) (pages []page) {
	summaries := map[string]string{}
	for _, row := range summaryRow.FindAllStringSubmatch(text, -1) {
		summaries[row[1]] = row[2]
	}
	parts := strings.Split(text, "\n## holdfast ")
	for _, part := range parts[1:] {
		name, body, _ := strings.Cut(part, "\n")
		pages = append(pages, page{"holdfast-" + name, "1", summaries[name], "## Description\n" + body})
	}
	overview := summaryRow.ReplaceAllString(described(parts[0]), "| **holdfast-$1**(1) | $2 |")
	return append(pages, page{"holdfast", "1", "protect a Linux file server", "## Synopsis\n\n`holdfast COMMAND [ARGUMENT...] [FLAG...]`\n\n" + overview})
}

// described puts a man page's usual heading in place of the title.
func described(text string) string {
	_, body, _ := strings.Cut(text, "\n")
	return "## Description\n" + body
}

func (p page) roff(version string) []byte {
	text := link.ReplaceAllString(comment.ReplaceAllString(p.text, ""), "$1")
	text = section.ReplaceAllStringFunc(table.ReplaceAllStringFunc(text, definitions), strings.ToUpper)
	return md2man.Render(fmt.Appendf(nil,
		"%s %s \"\" \"Holdfast %s\" \"Holdfast\"\n===\n\n## NAME\n\n%s - %s\n\n%s\n\n## SEE ALSO\n\n**holdfast**(1), **holdfast.yaml**(5), and the manual in share/doc/holdfast.\n",
		strings.ToUpper(p.name), p.section, version, p.name, p.summary, text))
}

// definitions turns a table, which no terminal is wide enough for, into a list.
func definitions(table string) string {
	cells := func(row string) []string {
		return strings.Split(strings.TrimSuffix(strings.TrimPrefix(row, "| "), " |"), " | ")
	}
	rows := strings.Split(strings.TrimSpace(strings.ReplaceAll(table, "| |", "|  |")), "\n")
	header := cells(rows[0])
	var list strings.Builder
	for _, row := range rows[2:] {
		values := cells(row)
		var parts []string
		for i := 1; i < len(values); i++ {
			switch {
			case values[i] == "":
			case len(values) == 2 || header[i] == "meaning":
				parts = append([]string{values[i]}, parts...)
			default:
				parts = append(parts, "("+header[i]+": "+values[i]+")")
			}
		}
		fmt.Fprintf(&list, "%s\n: %s\n\n", values[0], strings.Join(parts, " "))
	}
	return list.String()
}
