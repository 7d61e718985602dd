package confine

import (
	"path/filepath"

	"github.com/hostmcp/hostmcp/internal/files/protect"
	"github.com/hostmcp/hostmcp/policy"
)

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
	return protect.NewProtection(j.rules.Config(), j.ownFiles)
}

func (j *judge) blocked(path string) bool {
	return j.rules.Blocker().Check(policy.Request{Action: policy.HostExec, Path: path}) != nil
}

// blocksAllIn reports whether a rule such as secrets/* blocks whatever is in dir.
func (j *judge) blocksAllIn(dir string) bool { return j.blocked(dir + "/\x01") }

// protects reports whether path decides policy, or is a file that the host takes commands from.
func (j *judge) protects(path string) bool {
	return j.protection.DecidesPolicy(path) || protect.RunsUnasked(filepath.Base(path))
}

// steersGit reports whether git runs commands from an entry of its own directory.
// A commondir file names another directory to take the config and hooks from.
func steersGit(name string) bool {
	return name == "hooks" || name == "config" || name == "config.worktree" || name == "commondir"
}
