package main

import (
	"context"
	"fmt"
	"log"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
)

const (
	linuxArchive = "/usr/src/linux-source-6.1.tar.xz"
	filesPerDir  = 1000
	changedFiles = 100
)

// sourceTree returns the directory of the tree rows, and its name in the table.
func (b *bench) sourceTree(ctx context.Context) (dir, label string, err error) {
	if b.tree != "" {
		if dir, err = filepath.Abs(b.tree); err != nil {
			return "", "", err
		}
		dir, err = filepath.EvalSymlinks(dir)
		return dir, filepath.Base(dir), err
	}
	dir, err = b.input("linux", func(dir string) error {
		if _, err := os.Stat(linuxArchive); err != nil {
			return fmt.Errorf("%w; install Debian's linux-source-6.1, or name another tree with -tree", err)
		}
		return execute(exec.CommandContext(ctx, "tar", "-xf", linuxArchive, "-C", dir, "--strip-components=1"))
	})
	return dir, "Linux tree", err
}

func (b *bench) smallFiles(ctx context.Context) (string, error) {
	return b.input(fmt.Sprintf("files-%d", b.files), func(dir string) error { return writeSmallFiles(ctx, dir, b.files) })
}

// input returns the named directory, and fills it first if no earlier run has.
// It gets its name only when it is whole.
func (b *bench) input(name string, fill func(dir string) error) (string, error) {
	dir := filepath.Join(b.work, name)
	if _, err := os.Stat(dir); err == nil {
		return dir, nil
	}
	log.Printf("making %s", dir)
	partial, err := b.freshDir()
	if err != nil {
		return "", err
	}
	if err := fill(partial); err != nil {
		return "", err
	}
	return dir, os.Rename(partial, dir)
}

// smallFilePath gives each file a name of its own, in no order: the same names in every directory would flatter a search.
func smallFilePath(root string, i int) string {
	kind := []string{"invoice", "IMG", "report", "message", "scan"}[i%5]
	return filepath.Join(root, fmt.Sprintf("%04d/%s_%08x.txt", i/filesPerDir, kind, uint32(i)*2654435761))
}

// madeUpWords returns a source of words, some far commoner than others, so that they compress as text does.
func madeUpWords(random *rand.Rand) (next func() []byte) {
	words := make([][]byte, 20_000)
	for i := range words {
		for range 2 + random.IntN(8) {
			words[i] = append(words[i], byte('a'+random.IntN(26)))
		}
		words[i] = append(words[i], ' ')
	}
	choice := rand.NewZipf(random, 1.1, 2, uint64(len(words)-1))
	return func() []byte { return words[choice.Uint64()] }
}

// writeSmallFiles writes the same files every time: 100 to 2,000 bytes of made-up words. Each begins with its number,
// so that no two can be stored as one.
func writeSmallFiles(ctx context.Context, root string, count int) error {
	return writeSmallFilesFrom(ctx, root, 0, count)
}

func writeSmallFilesFrom(ctx context.Context, root string, first, count int) error {
	random := rand.New(rand.NewPCG(1, 1))
	nextWord := madeUpWords(random)
	var text []byte
	for i := 0; i < count && ctx.Err() == nil; i++ {
		path := smallFilePath(root, i)
		if i%filesPerDir == 0 {
			if err := os.Mkdir(filepath.Dir(path), 0o755); err != nil {
				return err
			}
		}
		size := 100 + random.IntN(1901)
		for text = fmt.Appendf(text[:0], "file %d\n", first+i); len(text) < size; {
			text = append(text, nextWord()...)
		}
		if err := os.WriteFile(path, text[:size], 0o644); err != nil {
			return err
		}
	}
	return ctx.Err()
}

// toggleScattered changes the case of the first letter of changedFiles files,
// spread evenly. Doing it twice leaves the contents as they were.
func toggleScattered(root string, count int) error {
	for n := range changedFiles {
		path := smallFilePath(root, n*count/changedFiles)
		text, err := os.ReadFile(path)
		if err != nil {
			return err
		}
		text[0] ^= 'a' ^ 'A'
		if err := os.WriteFile(path, text, 0o644); err != nil {
			return err
		}
	}
	return nil
}
