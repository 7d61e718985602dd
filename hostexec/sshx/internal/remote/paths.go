package remote

import (
	"context"
	"errors"
	"fmt"
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/hostmcp/hostmcp/internal/shell"
)

const (
	// MaxPaths is the most files that the words of one command may stand for.
	MaxPaths = 20000
	// maxWalks is how many times links may lead a recursive read to further directories.
	maxWalks = 16
)

// ErrTooManyPaths is returned when a command names more files than can be judged.
var ErrTooManyPaths = fmt.Errorf("the command could read more than %d files, which is too many to check against the blocked paths", MaxPaths)

// ErrUnforeseeable is returned for a path through a process or a directory that
// may appear once the command runs, and then lead anywhere.
var ErrUnforeseeable = errors.New("where it leads is not known beforehand")

// Word is a path as a command gives it.
type Word struct {
	Path string
	// Tilde is set if the shell expands a leading "~" or "~user".
	Tilde bool
	// Glob is set if Path is a pattern, in which a backslash quotes.
	Glob bool
	// Recursive is set if everything below Path may be read.
	Recursive bool
}

// Place is where a [Word] leads.
type Place struct {
	// Name is one expansion of the word, or a file found below one.
	Name string
	// Real is Name with its links resolved. What is missing is taken to be a
	// directory that the command makes. It is "" where a link cannot be followed.
	Real string
	// IsDir is set for a directory.
	IsDir bool
}

// placeFunctions prints two records for a path: its name after "d" or "f", and
// its real location with a newline. Only a link costs a process. It cannot judge
// links without "readlink -f", and then prints a lone "!".
//
// foresee follows a missing path name by name. Its "u" in place of "d" or "f" is
// [ErrUnforeseeable]. A pattern that matched nothing arrives as it was written.
const placeFunctions = `CDPATH= pattern=false
foresee() {
	rest=$1/ at= kind=f hops=
	while [ -n "$rest" ]; do
		name=${rest%%/*} rest=${rest#*/}
		case $name in ''|.) continue;; esac
		case $at in
		'') case proc in $name) name=proc;; esac;;
		/proc/*/fd/*) kind=u;;
		/proc/[0-9*?[]*) case $name in root|cwd|*[*?[]*) [ -L "$at/$name" ] || kind=u;; esac;;
		esac
		if [ "$name" = .. ]; then
			[ -d "$at/" ] || [ "$pattern" = false ] || kind=u
			at=${at%/*}
		elif [ ! -L "$at/$name" ]; then at=$at/$name
		elif hops=$hops.; [ ${#hops} -le 40 ] && name=$(readlink "$at/$name" && echo .); then
			rest=${name%??}/$rest
			case $rest in /*) at=;; esac
		else
			printf 'f%s\0' "$1"; readlink -f / >/dev/null || printf '!'; printf '\0'
			return
		fi
	done
	[ $kind = f ] && [ -d "$at/" ] && kind=d
	printf '%s%s\0%s\n\0' $kind "$1" "${at:-/}"
}
place() {
	if [ ! -e "$1" ]; then foresee "$1"; return; fi
	if [ -d "$1" ]; then printf 'd%s\0' "$1"; else printf 'f%s\0' "$1"; fi
	if [ -L "$1" ]; then readlink -f "$1" || readlink -f / >/dev/null || printf '!'
	elif cd -P "$1"; then printf '%s\n' "$PWD"; cd "$OLDPWD"
	elif cd -P "${1%/*}/"; then printf '%s/%s\n' "$PWD" "${1##*/}"; cd "$OLDPWD"
	fi
	printf '\0'
}
`

// Resolve returns the places that each word leads to, for a command that runs in
// dir. The shell that will run the command expands them, so the two cannot differ.
func (sh *Shell) Resolve(ctx context.Context, dir Word, words []Word) ([][]Place, error) {
	var script strings.Builder
	script.WriteString(placeFunctions)
	for _, word := range words {
		fmt.Fprintf(&script, "pattern=%t; for p in %s; do case $p in /*) ;; *) p=$PWD/$p;; esac; place \"$p\"; done; printf '\\0\\0'\n", word.Glob, word.shellText())
	}
	text := script.String()
	if sh.Bash { // it reads [^a], classes and "?" in its own way
		text = "set -- " + shell.Quote(text) + `; command -v bash >/dev/null && exec bash --norc -c "$1"; eval "$1"`
	}
	// The directory matters even to an absolute path, through /proc/PID/cwd. So the
	// shell itself goes there, as it will for the command, and not only a subshell.
	enter, leave := "CDPATH= cd -- "+dir.shellText()+" 2>/dev/null; ", "; cd -- "+shell.Quote(sh.Dir)+" || exit"
	found, err := readPlaces(sh.exchange(ctx, enter+subshell(text)+leave))
	if err != nil {
		return nil, err
	}
	places := make([][]Place, len(words))
	total := len(found)
	for i, word := range words {
		end := slices.Index(found, Place{})
		if end < 0 {
			return nil, errors.New("the remote shell could not expand the command's paths")
		}
		places[i], found = slices.Clone(found[:end]), found[end+1:]
		if word.Recursive {
			below, err := sh.walk(ctx, places[i], MaxPaths-total)
			if err != nil {
				return nil, err
			}
			places[i], total = append(places[i], below...), total+len(below)
		}
	}
	return places, nil
}

// walk returns all that is below the directories among places. It follows links,
// since some programs do.
func (sh *Shell) walk(ctx context.Context, places []Place, limit int) ([]Place, error) {
	var all []Place
	walked := map[string]bool{}
	for range maxWalks {
		var dirs []string
		for _, place := range places {
			if place.IsDir && place.Real != "" && !walked[place.Real] {
				walked[place.Real] = true
				dirs = append(dirs, shell.Quote(place.Real))
			}
		}
		if len(dirs) == 0 {
			return all, nil
		}
		// Below a real directory, only links have another real location.
		const find = `find "$d" -type l -exec sh -c "$links" sh {} +`
		list := strings.Join(dirs, " ")
		names, err := sh.ask(ctx, "find / -prune -print0 || exit; for d in "+list+`; do find "$d" ! -type l -print0; done`)
		switch {
		case errors.Is(err, errTooManyRecords) || len(all)+len(names) > limit:
			return nil, ErrTooManyPaths
		case err != nil:
			return nil, err
		case len(names) == 0:
			return nil, errors.New(`the host has no "find -print0", so a recursive read cannot be checked: name the files`)
		}
		for _, name := range names[1:] {
			all = append(all, Place{Name: name, Real: name})
		}
		links := shell.Quote(placeFunctions + `for p do place "$p"; done`)
		if places, err = readPlaces(sh.ask(ctx, "links="+links+"; for d in "+list+"; do "+find+"; done")); err != nil {
			return nil, err
		}
		all = append(all, places...)
	}
	return nil, ErrTooManyPaths
}

// readPlaces reads pairs of records. Two empty ones make the zero Place.
func readPlaces(records []string, err error) ([]Place, error) {
	if errors.Is(err, errTooManyRecords) || len(records) > 2*MaxPaths {
		return nil, ErrTooManyPaths
	}
	if err != nil {
		return nil, err
	}
	var places []Place
	for pair := range slices.Chunk(records, 2) {
		if len(pair) < 2 || pair[1] == "!" {
			return nil, errors.New(`the host has no "readlink -f", so links cannot be checked against the blocked paths`)
		}
		if name, unknown := strings.CutPrefix(pair[0], "u"); unknown {
			return nil, fmt.Errorf("%s: %w", name, ErrUnforeseeable)
		}
		var place Place
		if pair[0] != "" {
			place = Place{Name: pair[0][1:], IsDir: pair[0][0] == 'd'}
		}
		if pair[1] != "" {
			place.Real = path.Clean(strings.TrimSuffix(pair[1], "\n"))
		}
		places = append(places, place)
	}
	return places, nil
}

var tildePrefix = regexp.MustCompile(`^~[\w.@+-]*(/|$)`)

// shellText returns shell text that does the word's expansions and nothing else.
func (w Word) shellText() string {
	var text strings.Builder
	rest := w.Path
	if w.Tilde {
		prefix := tildePrefix.FindString(rest)
		text.WriteString(prefix)
		rest = rest[len(prefix):]
	}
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
