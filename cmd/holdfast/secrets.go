package main

import (
	"errors"
	"io"
	"os"
	"strings"
	"unicode/utf8"

	"github.com/holdfast/holdfast/config"
	"github.com/holdfast/holdfast/host/access"
)

// readSecret reads a token or password from a file, or from stdin for "-", without its line ending. They are never
// arguments, which every user of the machine can see.
func readSecret(path string) (string, error) {
	if _, isToken := access.ParseToken(path); isToken {
		return "", usageError("that is a token itself; save it in a file, and name the file")
	}
	file, err := openInput(path)
	if err != nil {
		return "", err
	}
	defer file.Close()
	secret, err := config.DecodeSecret(file)
	if err != nil && !errors.Is(err, config.ErrLongSecret) {
		return "", err
	}
	// JSON would turn every byte that is not UTF-8 into the same character, and nobody can type a line break at a prompt.
	if err != nil || !utf8.ValidString(secret) || strings.ContainsAny(strings.TrimSpace(secret), "\r\n\x00") {
		return "", usageError("%s is not one short line of text, in UTF-8 or UTF-16", quoted(path))
	}
	return secret, nil
}

// openInput opens a file, or stdin for "-", which closing leaves open.
func openInput(path string) (io.ReadCloser, error) {
	if path == "-" {
		return io.NopCloser(os.Stdin), nil
	}
	return os.Open(path)
}

// readInput reads a file, or stdin for "-", up to one byte past a limit.
func readInput(path string, limit int64) ([]byte, error) {
	file, err := openInput(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	return io.ReadAll(io.LimitReader(file, limit+1))
}

// readPassword reads a password from a file or else asks for it, twice if it is a new one.
func readPassword(path string, isNew bool) (string, error) {
	if path != "" {
		return readSecret(path)
	}
	if !isTerminal(os.Stdin) {
		return "", usageError("there is no terminal to ask for the password on; give --password-file FILE, or - for stdin")
	}
	password, err := askHidden("Password: ")
	if err != nil || !isNew || password == "" {
		return password, err
	}
	if again, err := askHidden("Again: "); err != nil || again != password {
		return "", usageError("the two passwords differ")
	}
	return password, nil
}
