package main

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
)

var patchedFile = regexp.MustCompile(`(?m)^\+\+\+ b/(\S+)`)

// plant applies a patch to copies, in dir, of the files that it names under root. It returns the file for go's -overlay.
func plant(root, patch, dir string) (overlayFile string, err error) {
	text, err := os.ReadFile(patch)
	if err != nil {
		return "", err
	}
	overlay := struct{ Replace map[string]string }{map[string]string{}}
	for _, match := range patchedFile.FindAllStringSubmatch(string(text), -1) {
		original, copied := filepath.Join(root, match[1]), filepath.Join(dir, match[1])
		source, err := os.ReadFile(original)
		if err := errors.Join(err, os.MkdirAll(filepath.Dir(copied), 0o700), os.WriteFile(copied, source, 0o600)); err != nil {
			return "", err
		}
		overlay.Replace[original] = copied
	}
	apply := exec.Command("git", "apply")
	// Inside some other repository, git would pass over the patch in silence.
	apply.Dir, apply.Stdin, apply.Env = dir, bytes.NewReader(text), append(os.Environ(), "GIT_CEILING_DIRECTORIES="+filepath.Dir(dir))
	if output, err := apply.CombinedOutput(); err != nil {
		return "", fmt.Errorf("it no longer applies; plant the same bug by hand, and save \"git diff -U1\" below its first line: %w\n%s", err, output)
	}
	encoded, err := json.Marshal(overlay)
	overlayFile = filepath.Join(dir, "overlay.json")
	return overlayFile, errors.Join(err, os.WriteFile(overlayFile, encoded, 0o600))
}
