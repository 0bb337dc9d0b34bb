package main

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"os"
	"path/filepath"

	"github.com/dustin/go-humanize"
)

const (
	imageName = "disk.img"
	// imageRunSize bytes of noise and as many of text take turns.
	imageRunSize   = 8 << 20
	imageWriteSize = 8 << 10
)

// imageRow backs up one large file, restores and verifies it, changes it in places and backs it up again.
func (b *bench) imageRow(ctx context.Context) ([]line, error) {
	source, err := b.freshDir()
	if err != nil {
		return nil, err
	}
	path, size := filepath.Join(source, imageName), int64(b.imageMiB)<<20
	if err := writeImage(ctx, path, size); err != nil {
		return nil, err
	}
	label := "a " + humanize.IBytes(uint64(size)) + " file"
	ours, theirs, err := b.compare(ctx, func(p program) (sample, error) { return b.firstBackup(ctx, subject{p, source}) })
	if err != nil {
		return nil, err
	}
	lines := []line{faster("first backup, "+label+", half incompressible", ours.elapsed, "restic", theirs.elapsed, 2.5)}

	random := rand.NewChaCha8([32]byte{1})
	ours, theirs, err = b.compare(ctx, func(p program) (sample, error) {
		if _, first := p.(holdfast); first {
			if err := writeScattered(path, size, random); err != nil {
				return sample{}, err
			}
		}
		return b.growth(ctx, subject{p, source})
	})
	if err != nil {
		return lines, err
	}
	work := fmt.Sprintf("the same after %d scattered %s writes", changedFiles, humanize.IBytes(imageWriteSize))
	lines = append(lines,
		faster(work, ours.elapsed, "restic", theirs.elapsed, 3),
		smaller("growth of the store by that", ours.storeBytes, "restic", theirs.storeBytes, 4))

	// The restore is of the last backup, and so proves that both were right.
	restored, err := b.restoreLines(ctx, source, label)
	if err != nil {
		return lines, err
	}
	verified, err := b.verifyLines(ctx, source, label)
	return append(append(lines, restored...), verified...), err
}

// growth times a backup of contents that have changed, and returns in storeBytes what that added.
func (b *bench) growth(ctx context.Context, s subject) (sample, error) {
	repo := b.latest[s]
	before, err := treeBytes(filepath.Join(repo.dir, storeDir))
	if err := errors.Join(err, warm(ctx, s.source, readContents)); err != nil {
		return sample{}, err
	}
	result, err := repo.backup(ctx)
	if err != nil {
		return sample{}, err
	}
	after, err := treeBytes(filepath.Join(repo.dir, storeDir))
	result.storeBytes = after - before
	return result, err
}

// writeImage writes the same file every time. No part of it repeats another.
func writeImage(ctx context.Context, path string, size int64) error {
	file, err := os.Create(path)
	if err != nil {
		return err
	}
	kinds := []io.Reader{rand.NewChaCha8([32]byte{}), newProse()}
	out := bufio.NewWriterSize(struct{ io.Writer }{file}, 1<<20) // the file's own ReadFrom writes in small pieces
	for run := int64(0); run*imageRunSize < size && err == nil && ctx.Err() == nil; run++ {
		_, err = io.CopyN(out, kinds[run%2], min(imageRunSize, size-run*imageRunSize))
	}
	return errors.Join(err, ctx.Err(), out.Flush(), file.Close())
}

// prose is endless text like that of the small files. It picks among words that were drawn beforehand, which is quicker.
type prose struct {
	random *rand.PCG
	drawn  [1 << 16][]byte
}

func newProse() *prose {
	p := &prose{random: rand.NewPCG(1, 1)}
	nextWord := madeUpWords(rand.New(p.random))
	for i := range p.drawn {
		p.drawn[i] = nextWord()
	}
	return p
}

func (p *prose) Read(buffer []byte) (int, error) {
	for rest := buffer; len(rest) > 0; {
		rest = rest[copy(rest, p.drawn[uint16(p.random.Uint64())]):]
	}
	return len(buffer), nil
}

// writeScattered overwrites one block in each hundredth of a file with noise.
func writeScattered(path string, size int64, random *rand.ChaCha8) error {
	file, err := os.OpenFile(path, os.O_WRONLY, 0)
	if err != nil {
		return err
	}
	block, blocksPerPart := make([]byte, imageWriteSize), size/imageWriteSize/changedFiles
	for part := int64(0); part < changedFiles && err == nil; part++ {
		_, _ = random.Read(block) // never fails
		_, err = file.WriteAt(block, (part*blocksPerPart+rand.New(random).Int64N(blocksPerPart))*imageWriteSize)
	}
	return errors.Join(err, file.Close())
}
