package main

import (
	"bytes"
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"time"
)

// A folder is files of one kind, named by a pattern with their number in it.
type folder struct {
	pattern  string
	files    int
	bytesMax int
	// daysMax is the age of the oldest.
	daysMax int
}

// folders come to about 600 files and 40 MiB.
var folders = []folder{
	{"projects/bridge/drawings/sheet-%02d.dwg", 24, 400 << 10, 700},
	{"projects/bridge/surveys/borehole-%02d.csv", 40, 60 << 10, 1200},
	{"projects/bridge/reports/inspection-%02d.pdf", 12, 500 << 10, 400},
	{"projects/harbour/drafts/proposal-%02d.odt", 14, 120 << 10, 60},
	{"projects/harbour/models/tide-%02d.dat", 4, 2 << 20, 200},
	{"projects/finance/invoices/invoice-%04d.pdf", 160, 30 << 10, 1500},
	{"projects/finance/ledgers/month-%02d.csv", 12, 200 << 10, 365},
	{"projects/website/pages/page-%02d.html", 60, 12 << 10, 300},
	{"projects/website/images/banner-%02d.png", 20, 200 << 10, 900},
	{"homes/user1/Documents/letter-%02d.odt", 50, 40 << 10, 2000},
	{"homes/user1/Desktop/list-%02d.txt", 8, 4 << 10, 20},
	{"homes/user2/Documents/minutes-%02d.md", 70, 16 << 10, 800},
	{"homes/user2/Downloads/archive-%02d.zip", 5, 1 << 20, 100},
	{"homes/user3/Mail/message-%03d.txt", 90, 8 << 10, 1000},
	{"media/photos/site/IMG_%04d.jpg", 40, 500 << 10, 1800},
	{"media/video/walkthrough-%d.mp4", 3, 6 << 20, 500},
}

const notesPath = "projects/notes.txt"

// sample is the files of a small office. They have made-up contents, which compress as those of their kinds do.
type sample struct {
	root   string
	noise  *rand.ChaCha8
	random *rand.Rand
}

func newSample(root string) *sample {
	noise := rand.NewChaCha8([32]byte{})
	return &sample{root: root, noise: noise, random: rand.New(noise)}
}

func (s *sample) path(name string) string { return filepath.Join(s.root, name) }

func (s *sample) create() error {
	for _, f := range folders {
		for number := 1; number <= f.files; number++ {
			if err := s.write(fmt.Sprintf(f.pattern, number), f.bytesMax, s.random.IntN(f.daysMax)); err != nil {
				return err
			}
		}
	}
	return errors.Join(s.note(), os.Symlink("bridge/reports", s.path("projects/latest-reports")))
}

// work does a day's work: it adds, changes, renames and removes files.
func (s *sample) work(day int) error {
	var errs []error
	for _, f := range folders[:len(folders)-1] {
		errs = append(errs, s.write(fmt.Sprintf(f.pattern, f.files+day), f.bytesMax, 0))
	}
	return errors.Join(append(errs,
		s.note(),
		s.write("projects/finance/ledgers/month-12.csv", 200<<10, 0),
		s.write("homes/user1/Desktop/list-01.txt", 4<<10, 0),
		os.Remove(s.path(fmt.Sprintf("projects/website/pages/page-%02d.html", day))),
		os.Rename(s.path(fmt.Sprintf("projects/harbour/drafts/proposal-%02d.odt", day)), s.path(fmt.Sprintf("projects/harbour/final-%02d.odt", day))),
	)...)
}

// note adds a line to one file.
func (s *sample) note() error {
	file, err := os.OpenFile(s.path(notesPath), os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o644)
	if err != nil {
		return err
	}
	_, err = fmt.Fprintln(file, "The demo added this line at", time.Now().Format(time.TimeOnly))
	return errors.Join(err, file.Close())
}

func (s *sample) write(name string, bytesMax, daysOld int) error {
	path, size := s.path(name), bytesMax/8+s.random.IntN(bytesMax*7/8)
	if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
		return err
	}
	if err := os.WriteFile(path, s.contents(name, size), 0o644); err != nil {
		return err
	}
	changed := time.Now().AddDate(0, 0, -daysOld)
	return os.Chtimes(path, changed, changed)
}

func (s *sample) contents(name string, size int) []byte {
	if !slices.Contains([]string{".csv", ".html", ".md", ".txt"}, filepath.Ext(name)) {
		contents := make([]byte, size)
		_, _ = s.noise.Read(contents) // it cannot fail
		return contents
	}
	var text bytes.Buffer
	for line := 1; text.Len() < size; line++ {
		fmt.Fprintf(&text, "%d,sample line of %s,%d\n", line, filepath.Base(name), s.random.IntN(10_000))
	}
	return text.Bytes()
}
