package dockerx

import (
	"bytes"
	"context"
	"crypto/rand"
	"fmt"
	"io"
	"path"
	"slices"
	"strings"

	"github.com/hostmcp/hostmcp/dockerx/internal/containerfs"
	"github.com/hostmcp/hostmcp/internal/guard"
	"github.com/hostmcp/hostmcp/internal/programs"
	"github.com/hostmcp/hostmcp/policy/gate"
)

const (
	aliasStart = "/proc/"
	// maxPinned is how many files one command can be handed.
	maxPinned = 256
)

// alias is the name under which a command is handed a file, and the caller's own.
type alias struct{ given, original string }

// printsFiles reports whether a program prints the files that it is given, and
// does nothing with their names but print them too.
func printsFiles(program string) bool {
	switch program {
	case "cat", "head", "tail", "grep", "egrep", "fgrep", "less", "wc":
		return true
	}
	return false
}

// pin closes the gap between a check and the command's own open, in which a link
// could be changed. It opens each file that the command will read, judges what
// was opened, and returns an argv that names the descriptors in their place.
func pin(ctx context.Context, check *guard.Check, live *containerfs.Live, argv []string) ([]string, []alias, error) {
	program := path.Base(argv[0])
	operands, err := programs.Inspect(slices.Concat([]string{program}, argv[1:]))
	if err != nil || !printsFiles(program) {
		return argv, nil, nil
	}
	argv = slices.Clone(argv)
	var aliases []alias
	for _, operand := range operands {
		written := containerfs.Abs(check.Request.Dir, operand.Path)
		flag, named := strings.CutSuffix(argv[operand.Index], operand.Path)
		if !check.Names(written) || operand.Index == 0 || !named {
			continue
		}
		if len(aliases) == maxPinned {
			return nil, nil, fmt.Errorf("%w: %s may be given at most %d files at a time", gate.ErrLimit, program, maxPinned)
		}
		given, kind, err := hold(ctx, check, live, written)
		if err != nil {
			return nil, nil, err
		}
		// After a file, most versions read such a word as a flag or its value, and only some as another file.
		if kind == containerfs.Missing && (isFlag(operand.Path) || len(aliases) > 0 && isFlag(argv[operand.Index-1])) {
			continue
		}
		if kind == containerfs.File && slices.ContainsFunc(argv, filtersByName) {
			return nil, nil, gate.Refuse("--include and --exclude apply to directories only, and "+operand.Path+" is a file", "Leave them out.")
		}
		original := operand.Path
		if kind == containerfs.Dir && operand.Recursive {
			original = strings.TrimRight(original, "/") // the program adds its own
		}
		argv[operand.Index], aliases = flag+given, append(aliases, alias{given, original})
	}
	return argv, aliases, nil
}

func isFlag(word string) bool { return len(word) > 1 && word[0] == '-' }

func filtersByName(word string) bool {
	name, _, _ := strings.Cut(word, "=")
	return name == "--include" || name == "--exclude"
}

// hold opens and judges a file, and returns a name that can lead nowhere else.
func hold(ctx context.Context, check *guard.Check, live *containerfs.Live, written string) (string, containerfs.Type, error) {
	if written == "/dev/stdin" { // which for now is the shell's, not the command's
		return newAlias("self/fd/0"), containerfs.Special, nil
	}
	node, held, err := live.Hold(ctx, written)
	if err == nil {
		err = check.Opened(ctx, containerfs.Place(written, node))
	}
	switch {
	case err != nil:
		return "", 0, err
	case held != "":
		return newAlias(held), node.Type, nil
	case node.Type == containerfs.Missing:
		return newAlias("self/fd/missing"), node.Type, nil // so that the program says so in its own way
	case node.Type == containerfs.Dir:
		node.Type = containerfs.Denied
	}
	return "", 0, fmt.Errorf("cannot open %s: %w", written, node.Problem())
}

// newAlias spells a path below /proc with a random run of "./" and "//",
// so that no file's content will hold the same text.
func newAlias(name string) string {
	var noise [24]byte
	_, _ = rand.Read(noise[:]) // never fails
	text := []byte(aliasStart)
	for _, b := range noise {
		text = append(text, "./"[b&1], '/')
	}
	return string(text) + name
}

// unaliaser puts the caller's names back into a command's output.
type unaliaser struct {
	out     io.Writer
	aliases []alias
	held    []byte // what may be the start of an alias
}

func (u *unaliaser) Write(p []byte) (int, error) {
	text := append(u.held, p...)
	for _, a := range u.aliases {
		if given := []byte(a.given); bytes.Contains(text, given) { // which saves a copy
			text = bytes.ReplaceAll(text, given, []byte(a.original))
		}
	}
	ready := len(text)
	for _, a := range u.aliases {
		for start := max(0, len(text)-len(a.given)); start < ready; start++ {
			if strings.HasPrefix(a.given, string(text[start:])) {
				ready = start
			}
		}
	}
	u.held = bytes.Clone(text[ready:])
	_, err := u.out.Write(text[:ready])
	return len(p), err
}

func (u *unaliaser) flush() error {
	if len(u.held) == 0 {
		return nil
	}
	_, err := u.out.Write(u.held)
	return err
}
