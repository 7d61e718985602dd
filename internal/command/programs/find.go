package programs

import (
	"regexp"
	"slices"
	"strings"

	"github.com/hostmcp/hostmcp/internal/command/shell"
)

// The harmless parts of find, whose arguments are an expression.
const (
	findLeading list = "-P -H -E -x -s" // before the paths
	findBare    list = `( ) ! , -a -and -o -or -not -print -print0 -ls -prune -quit -true -false -empty -depth
		-readable -writable -executable -nouser -nogroup -xdev -mount -daystart -noleaf -nowarn -warn
		-ignore_readdir_race --help --version`
	findValues list = `-name -iname -path -ipath -wholename -iwholename -lname -ilname -regex -iregex -regextype
		-type -xtype -fstype -size -perm -user -group -uid -gid -links -inum -maxdepth -mindepth
		-mtime -atime -ctime -mmin -amin -cmin -used -newermt -newerat -newerct -printf`
	findFiles list = "-newer -anewer -cnewer -samefile"
)

var findExpression = regexp.MustCompile(`^(-.|[(!]$)`)

func scanFind(in *invocation) error {
	a, ok := in.take()
	for ok && findLeading.has(a.Text) {
		a, ok = in.take()
	}
	for ; ok && !findExpression.MatchString(a.Text); a, ok = in.take() {
		// A pattern must not be able to match "(" or "!" either.
		if a.mayBecomeFlag() || a.Glob && strings.IndexAny(a.Text, "(!") == 0 {
			return in.flagLikePattern(a)
		}
		in.args = append(in.args, a)
	}
	for ; ok; a, ok = in.take() {
		if findBare.has(a.Text) {
			continue
		}
		if a.Text == "-exec" {
			if err := scanFindExec(in); err != nil {
				return err
			}
			continue
		}
		if !findValues.has(a.Text) && !findFiles.has(a.Text) {
			return refuse("give the paths, then tests such as -name, -type, -size and -mtime, then -print, -printf or -ls",
				"find: %q is not known to be read-only", a.Text)
		}
		value, given := in.take()
		if !given {
			return refuse("give a value after "+a.Text, "find: %s lacks its value", a.Text)
		}
		if err := in.unexpanded(value); err != nil {
			return err
		}
		if findFiles.has(a.Text) {
			in.open(value, names)
		}
	}
	return nil
}

// findListers tell no more of a file than find itself can.
var findListers = map[string]*program{"du": du, "ls": ls, "stat": stat}

// scanFindExec reads what follows -exec, which must be a lister, its flags and {}.
func scanFindExec(in *invocation) error {
	rest := in.words[in.next:]
	end := slices.IndexFunc(rest, func(w shell.Word) bool {
		return !w.Literal() || w.Text == ";" || w.Text == "+" || strings.Contains(w.Text, "{}")
	})
	if end > 0 && end+1 < len(rest) && rest[end].Text == "{}" && list("; +").has(rest[end+1].Text) && findListers[rest[0].Text] != nil {
		operands, err := findListers[rest[0].Text].inspect(rest[:end+1])
		for _, o := range operands {
			if o.Index > 0 && o.Index < end {
				in.open(arg{rest[o.Index], in.next + o.Index}, names)
			}
		}
		in.next += end + 2
		return err
	}
	return refuse("use -exec only as -exec ls FLAGS {} +, or with du or stat; to search files, use grep -r --include=GLOB",
		`find: "-exec" is not known to be read-only with this command`)
}
