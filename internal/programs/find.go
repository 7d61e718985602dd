package programs

import (
	"regexp"
	"strings"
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
