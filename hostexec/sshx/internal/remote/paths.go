package remote

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"path"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/hostmcp/hostmcp/internal/command/guard"
	"github.com/hostmcp/hostmcp/internal/command/programs"
	"github.com/hostmcp/hostmcp/internal/command/shell"
)

// placeFunctions prints two records for a path: its name after a letter, and its
// real location with a newline. Only a symlink costs a process. It cannot judge
// symlinks without "readlink -f", and then prints a lone "!".
//
// The letter is "d" for a directory, "f" for another file and "m" for nothing.
// resolve_missing follows a missing path name by name. It gives "D" or "F" if that ends
// at something that exists, and "u" for [guard.ErrUnforeseeable].
const placeFunctions = `CDPATH=
resolve_missing() {
	rest=$1/ at= kind=m hops=
	while [ -n "$rest" ]; do
		name=${rest%%/*} rest=${rest#*/}
		case $name in ''|.) continue;; esac
		case $at in
		/proc/*/fd/*) kind=u;;
		/proc/[0-9]*) case $name in root|cwd) [ -L "$at/$name" ] || kind=u;; esac;;
		esac
		if [ "$name" = .. ]; then at=${at%/*}
		elif [ ! -L "$at/$name" ]; then at=$at/$name
		elif hops=$hops.; [ ${#hops} -le 40 ] && name=$(readlink "$at/$name" && echo .); then
			rest=${name%??}/$rest
			case $rest in /*) at=;; esac
		else
			printf 'f%s\0' "$1"; readlink -f / >/dev/null || printf '!'; printf '\0'
			return
		fi
	done
	if [ $kind = u ]; then :; elif [ -d "$at/" ]; then kind=D; elif [ -e "$at" ]; then kind=F; fi
	printf '%s%s\0%s\n\0' $kind "$1" "${at:-/}"
}
place() {
	if [ ! -e "$1" ]; then resolve_missing "$1"; return; fi
	if [ -d "$1" ]; then printf 'd%s\0' "$1"; else printf 'f%s\0' "$1"; fi
	if [ -L "$1" ]; then readlink -f "$1" || readlink -f / >/dev/null || printf '!'
	elif cd -P "$1"; then printf '%s\n' "$PWD"; cd "$OLDPWD"
	elif cd -P "${1%/*}/"; then printf '%s/%s\n' "$PWD" "${1##*/}"; cd "$OLDPWD"
	fi
	printf '\0'
}
`

// Resolver is an SSH host's [guard.Resolver]. The shell that will run the command
// expands its words, so the two cannot differ.
type Resolver struct {
	Shell *Shell
	// Dirs are where the command may run. They matter even to an absolute path,
	// through /proc/PID/cwd, so each word is resolved in each of them.
	Dirs []string
}

// Resolve implements [guard.Resolver].
func (r Resolver) Resolve(ctx context.Context, words []guard.Word) ([][]guard.Place, error) {
	var script strings.Builder
	script.WriteString(placeFunctions)
	for _, word := range words {
		fmt.Fprintf(&script, "for p in %s; do case $p in /*) ;; *) p=$PWD/$p;; esac; place \"$p\"; done; printf '\\0\\0'\n", shellText(word))
	}
	text := script.String()
	if r.Shell.Bash { // Bash expands [^a], classes and "?" differently from sh.
		text = "set -- " + shell.Quote("{ "+text+"} </dev/null") + `; if command -v bash >/dev/null; then printf %s "$1" | bash --norc; else eval "$1"; fi`
	}
	places := make([][]guard.Place, len(words))
	seen := map[int]map[guard.Place]bool{}
	for _, dir := range r.Dirs {
		// Change directory in the shell itself, as it will for the command, and not in a subshell.
		enter := "CDPATH= cd -- " + shellText(guard.Word{Path: dir}) + " 2>/dev/null; "
		records, err := r.Shell.exchange(ctx, enter+subshell(text)+"; cd -- "+shell.Quote(r.Shell.Dir)+" || exit")
		if errors.Is(err, errTooManyRecords) {
			return nil, guard.ErrTooMany
		} else if err != nil {
			return nil, err
		}
		word := 0
		for pair := range slices.Chunk(records, 2) {
			if pair[0] == "" {
				word++
				continue
			}
			place, err := readPlace(pair)
			if err != nil || word >= len(words) {
				return nil, cmp.Or(err, errNotExpanded)
			}
			if seen[word] == nil {
				seen[word] = map[guard.Place]bool{}
			}
			if !seen[word][place] {
				seen[word][place], places[word] = true, append(places[word], place)
			}
		}
		if word != len(words) || len(seen) != len(words) {
			return nil, errNotExpanded
		}
	}
	return places, nil
}

var errNotExpanded = errors.New("the remote shell could not expand the command's paths")

// readPlace reads the two records that placeFunctions prints.
func readPlace(pair []string) (guard.Place, error) {
	if len(pair) < 2 || pair[1] == "!" {
		return guard.Place{}, errors.New(`the host has no "readlink -f", so symlinks cannot be followed`)
	}
	letter := pair[0][0]
	place := guard.Place{Name: pair[0][1:], Pending: letter == 'D' || letter == 'F'}
	switch letter {
	case 'u':
		return place, fmt.Errorf("%s: %w", place.Name, guard.ErrUnforeseeable)
	case 'd', 'D':
		place.Kind = guard.Dir
	case 'm':
		place.Kind = guard.Missing
	}
	if pair[1] != "" {
		place.Real = path.Clean(strings.TrimSuffix(pair[1], "\n"))
	}
	return place, nil
}

// Walk implements [guard.Resolver].
func (r Resolver) Walk(ctx context.Context, dir string, skip programs.Filter, visit func(string, bool) error) error {
	// The first record shows that find works, and an empty one ends the files.
	const script = `find / -prune -print0 || exit; find "$@" ! -type l ! -type d -print0; printf '\0'; find "$@" -type l -print0`
	args := []string{dir}
	if prune := skip.PruneArguments(); prune != nil {
		args = append(append(args, "-mindepth", "1"), prune...)
	}
	records, err := r.Shell.query(ctx, "set -- "+shell.Join(args)+"; "+script)
	switch {
	case errors.Is(err, errTooManyRecords):
		return guard.ErrTooMany
	case err != nil:
		return err
	case len(records) == 0:
		return errors.New(`the host has no "find -print0", so a recursive read cannot be checked: name the files`)
	}
	links := false
	for i := 1; i < len(records) && err == nil; i++ {
		if records[i] == "" {
			links = true
		} else {
			err = visit(records[i], links)
		}
	}
	return err
}

// Output implements [guard.Resolver].
func (r Resolver) Output(ctx context.Context, dir string, argv ...string) (string, int, error) {
	records, err := r.Shell.query(ctx, "cd -- "+shell.Quote(dir)+" && "+shell.Join(argv)+`; printf '\0%s\0' $?`)
	if errors.Is(err, errTooManyRecords) {
		return "", 0, guard.ErrTooMany
	} else if err != nil || len(records) == 0 {
		return "", 0, cmp.Or(err, errNotExpanded)
	}
	last := len(records) - 1
	status, err := strconv.Atoi(records[last])
	return strings.Join(records[:last], "\x00"), status, err
}

var tildePrefix = regexp.MustCompile(`^~[\w.@+-]*(/|$)`)

// shellText returns shell text that does the word's expansions and nothing else.
func shellText(w guard.Word) string {
	var text strings.Builder
	prefix := tildePrefix.FindString(w.Path)
	text.WriteString(prefix)
	rest := w.Path[len(prefix):]
	for i := 0; i < len(rest); i++ {
		c, live := rest[i], w.Glob
		if live && c == '\\' && i+1 < len(rest) {
			i++
			c, live = rest[i], false
		}
		switch plain := 'a' <= c|0x20 && c|0x20 <= 'z' || '0' <= c && c <= '9' || c >= 0x80 || c == '/'; {
		case plain, live && strings.IndexByte("*?[]!^-:.=", c) >= 0:
			text.WriteByte(c)
		case c == '\n':
			text.WriteString("'\n'")
		default:
			text.Write([]byte{'\\', c})
		}
	}
	if text.Len() == 0 {
		return "''"
	}
	return text.String()
}
