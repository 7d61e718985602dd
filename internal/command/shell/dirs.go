package shell

import (
	"path"
	"slices"
	"strings"
)

// dirs is the set of directories that the shell may be in.
type dirs []string

func (d dirs) union(other dirs) dirs {
	all := slices.Clip(d)
	for _, dir := range other {
		// One over the limit is kept, for the next statement to notice.
		if len(all) <= maxDirs && !slices.Contains(all, dir) {
			all = append(all, dir)
		}
	}
	return all
}

// outcome is where the shell may be after a command, by its exit status.
type outcome struct{ success, failure dirs }

func stay(at dirs) outcome { return outcome{at, at} }

func (o outcome) either() dirs { return o.failure.union(o.success) }

func isChdir(cmd Command) bool { return len(cmd.Words) > 0 && cmd.Words[0].Text == "cd" }

func (r *reader) chdir(cmd Command, at dirs) outcome {
	target, ok := chdirTarget(cmd)
	if !ok {
		r.unknown("cd to a directory that is not plainly named")
		return stay(at)
	}
	var next dirs
	for _, dir := range at {
		// A shell first takes ".." as dropping the last name. If that leads
		// nowhere, bash asks the file system, which differs after a link.
		joined := target.Text
		if !target.Tilde && !path.IsAbs(joined) {
			joined = dir + "/" + joined
		}
		next = next.union(dirs{cleanDir(joined)})
		if slices.Contains(strings.Split(target.Text, "/"), "..") && dir != "." {
			next = next.union(dirs{joined})
		}
	}
	return outcome{success: next, failure: at}
}

func chdirTarget(cmd Command) (target Word, ok bool) {
	args := cmd.Words[1:]
	if len(args) > 0 && args[0].Text == "--" {
		args = args[1:]
	}
	if len(cmd.Env) > 0 || len(args) > 1 {
		return Word{}, false
	}
	if len(args) == 0 {
		return Word{Text: "~", Tilde: true}, true
	}
	target = args[0]
	if target.Dynamic || target.Glob || target.Text == "" || strings.ContainsAny(target.Text[:1], "-+") {
		return Word{}, false
	}
	afterName := false
	for name := range strings.SplitSeq(target.Text, "/") {
		if name == ".." && afterName {
			return Word{}, false
		}
		afterName = afterName || name != ".." && name != "."
	}
	return target, true
}

// cleanDir is path.Clean for a path whose leading "~" stands for a home.
func cleanDir(dir string) string {
	if strings.HasPrefix(dir, "~") {
		home, rest, _ := strings.Cut(dir, "/")
		return strings.TrimSuffix(home+"/"+path.Clean("./"+rest), "/.")
	}
	if dir = path.Clean(dir); strings.HasPrefix(dir, "~") {
		return "./" + dir
	}
	return dir
}
