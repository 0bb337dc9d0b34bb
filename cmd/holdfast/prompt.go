package main

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"os"
	"strings"

	"golang.org/x/term"
)

// confirm asks a question, if there is a person to ask.
func confirm(ctx context.Context, question string) bool {
	if !isTerminal(os.Stdin) {
		return true
	}
	answer, _ := askLine(ctx, question+" [y/N] ") // no answer is no
	return strings.EqualFold(answer, "y") || strings.EqualFold(answer, "yes")
}

// askLine returns what is typed on the terminal, without the spaces around it.
func askLine(ctx context.Context, prompt string) (string, error) {
	fmt.Fprint(os.Stderr, prompt)
	ctx, giveUp := context.WithCancelCause(ctx)
	defer giveUp(nil)
	answered := make(chan string, 1)
	go func() {
		if answer, err := bufio.NewReader(os.Stdin).ReadString('\n'); err == nil {
			answered <- strings.TrimSpace(answer)
		} else {
			giveUp(errInterrupted)
		}
	}()
	select {
	case answer := <-answered:
		return answer, nil
	case <-ctx.Done():
		return "", context.Cause(ctx)
	}
}

// askHidden uses a raw terminal, in which Ctrl-C ends the question and leaves the terminal as it was.
func askHidden(prompt string) (string, error) {
	before, err := term.MakeRaw(int(os.Stdin.Fd()))
	if err != nil {
		return "", err
	}
	defer term.Restore(int(os.Stdin.Fd()), before) //nolint:errcheck // the terminal has gone
	answer, err := term.NewTerminal(struct {
		io.Reader
		io.Writer
	}{os.Stdin, os.Stderr}, "").ReadPassword(prompt)
	if err != nil {
		return "", fmt.Errorf("no password was given: %w", errInterrupted)
	}
	return answer, nil
}
