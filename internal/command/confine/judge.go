package confine

import (
	"io/fs"
	"path/filepath"

	"github.com/hostmcp/hostmcp/internal/files/protect"
	"github.com/hostmcp/hostmcp/policy"
)

// anyChild stands for every entry of a directory: only a pattern that matches all names matches it.
const anyChild = "/\x01"

// A judge says what the policy makes of a real path. It does no I/O once made.
type judge struct {
	rules      *policy.Evaluator
	ownFiles   []string
	protection protect.Protection
}

func newJudge(rules *policy.Evaluator, ownFiles []string) *judge {
	j := &judge{rules: rules, ownFiles: ownFiles}
	j.protection = j.newProtection()
	return j
}

// newProtection returns the files that docker_cp_from protects, with their symlinks as they are now.
func (j *judge) newProtection() protect.Protection {
	return protect.NewProtection(j.rules.Config(), append(protect.ImportedFiles(j.rules), j.ownFiles...))
}

func (j *judge) blocked(path string) bool {
	return j.rules.Blocker().Check(policy.Request{Action: policy.HostExec, Path: path}) != nil
}

// blocksAllIn reports whether a rule such as secrets/* blocks whatever is in dir.
func (j *judge) blocksAllIn(dir string) bool { return j.blocked(dir + anyChild) }

// protects reports whether path decides policy, or is a file that the host takes commands from.
func (j *judge) protects(path string) bool {
	return j.protection.DecidesPolicy(path) || protect.RunsUnasked(filepath.Base(path))
}

// deniesWrites reports whether an imported rule, such as Claude's Edit(db/**), forbids
// changing a path that is not blocked, or whatever is in it.
func (j *judge) deniesWrites(path string) bool {
	// Such a rule holds only for file actions, which reach the host through a mount.
	denied := func(below string) bool {
		return j.rules.Blocker().Check(policy.Request{
			Action: policy.FileWrite, Path: anyChild + below, Mounts: []policy.Mount{{Source: path, Target: anyChild}},
		}) != nil
	}
	return denied("") || denied(anyChild) && !j.blocksAllIn(path)
}

// steersGit reports whether git runs commands from an entry of its own directory.
// A commondir file names another directory to take the config and hooks from.
func steersGit(name string) bool {
	return name == "hooks" || name == "config" || name == "config.worktree" || name == "commondir"
}

// marksRepository reports whether an entry shows that its directory is a submodule's or a
// worktree's. HEAD would not do: a command can create or remove that without a report.
func marksRepository(entry fs.DirEntry) bool {
	return !entry.IsDir() && (entry.Name() == "config" || entry.Name() == "commondir")
}
