package cli

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"strings"
)

// maxAnswerBytes bounds a line that a person types. It has room for the longest reason for a denial.
const maxAnswerBytes = 4096

// interruptible is a reader that gives up when its context ends, so that Ctrl-C
// ends a prompt. It never reads more than it is asked for.
type interruptible struct {
	ctx    context.Context
	source io.Reader
}

func (r interruptible) Read(p []byte) (int, error) {
	if err := r.ctx.Err(); err != nil {
		return 0, err
	}
	type outcome struct {
		data []byte
		err  error
	}
	done := make(chan outcome, 1)
	go func(own []byte) {
		n, err := r.source.Read(own)
		done <- outcome{own[:n], err}
	}(make([]byte, len(p)))
	select {
	case read := <-done:
		return copy(p, read.data), read.err
	case <-r.ctx.Done():
		return 0, r.ctx.Err()
	}
}

// canAsk reports whether a person would see a question, and could answer it.
func (a *app) canAsk() bool {
	return isTerminal(a.stdin) && isTerminal(a.stderr) && inForeground(a.stdin)
}

// confirm asks a question, to which only "y" or "yes" agrees. It leaves the
// next line of a piped input for the next question.
func (a *app) confirm(ctx context.Context, question string) (bool, error) {
	fmt.Fprint(a.stderr, question, " [y/N] ")
	in := interruptible{ctx, a.stdin}
	var answer []byte
	var err error
	for next := make([]byte, 1); len(answer) < maxAnswerBytes; answer = append(answer, next[0]) {
		if _, err = io.ReadFull(in, next); err != nil || next[0] == '\n' {
			break
		}
	}
	if err != nil || !isTerminal(a.stdin) {
		fmt.Fprintln(a.stderr) // no newline was echoed
	}
	if err != nil && !errors.Is(err, io.EOF) {
		return false, fmt.Errorf("read the answer: %w", err)
	}
	word := strings.ToLower(strings.TrimSpace(string(answer)))
	return word == "y" || word == "yes", nil
}

// lines delivers the lines of stdin until it or ctx ends. One that is too long
// for an answer arrives empty.
func (a *app) lines(ctx context.Context) <-chan string {
	lines := make(chan string)
	go func() {
		defer close(lines)
		in := bufio.NewReaderSize(interruptible{ctx, a.stdin}, maxAnswerBytes)
		for {
			line, more, err := in.ReadLine()
			for more && err == nil {
				line = nil
				_, more, err = in.ReadLine()
			}
			if err != nil {
				return
			}
			select {
			case lines <- string(line):
			case <-ctx.Done():
				return
			}
		}
	}()
	return lines
}
