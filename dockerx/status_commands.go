package dockerx

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/hostmcp/hostmcp/dockerx/internal/runtime"
	"github.com/hostmcp/hostmcp/internal/command/programs"
	"github.com/hostmcp/hostmcp/internal/command/reach"
	"github.com/hostmcp/hostmcp/internal/command/shell"
	"github.com/hostmcp/hostmcp/policy"
)

//doc:limit Files | Entries of one container's mounts that `doctor` searches for a blocked file | It warns that there may be one
const maxSearchedEntries = 50_000

var errTooManyEntries = fmt.Errorf("its mounts hold over %d entries", maxSearchedEntries)

// CheckCommands names the commands that a policy allows without a question, and
// that can run the workspace's code in a container that mounts a blocked file.
// Such code is not bound by blocked paths. Like [Backend.Census], it is for the
// person on the host. With an error, it returns what it had found by then.
func (b *Backend) CheckCommands(ctx context.Context, rules *policy.Evaluator) (problems []MountProblem, err error) {
	const remedy = "Cover blocked files with a mount of /dev/null or a tmpfs, move them out of the mounts, or put the commands under an ask rule."
	all, unlisted := b.everything(ctx, rules)
	slices.SortFunc(all, func(a, b runtime.Summary) int { return strings.Compare(a.Name, b.Name) })
	for _, listed := range all {
		survey := b.survey(rules, listed.Binds, listed.Labels)
		request := listRequest(listed.Name, listed.Labels, survey)
		commands := commandsThatRunCode(rules, request)
		if len(listed.Binds) == 0 || len(commands) == 0 {
			continue
		}
		c, err := listed.Runtime.Inspect(ctx, listed.ID)
		if errors.Is(err, runtime.ErrNotFound) {
			continue
		} else if err != nil {
			return problems, err
		}
		cause := strings.Join(commands, ", ") + " can run the workspace's code, which "
		switch blocked, err := findBlockedFile(ctx, rules.Blocker(), c, policyMounts(survey.Sources...)); {
		case errors.Is(err, errTooManyEntries):
			problems = append(problems, MountProblem{c.Name, cause + "can read any blocked file that is mounted; the search for one stopped, as " + err.Error(), remedy})
		case err != nil:
			return problems, err
		case blocked != "":
			problems = append(problems, MountProblem{c.Name, cause + "can read blocked files that are mounted, such as " + blocked, remedy})
		}
	}
	return problems, unlisted
}

// commandsThatRunCode returns the quoted patterns that may run code in the container
// that request describes. It tries each as a command, in which a wildcard matches
// itself, so that the evaluator accounts for modes, targets and deny rules.
func commandsThatRunCode(rules *policy.Evaluator, request policy.Request) (found []string) {
	request.Action = policy.ContainerExec
	try := func(request policy.Request, patterns ...string) {
		for _, pattern := range patterns {
			request.Command, _ = shell.Split(strings.TrimSpace(pattern)) // the policy warns of one that does not split
			if len(request.Command) > 0 && mayRunCode(request.Command) && rules.Evaluate(request).Effect == policy.Allow {
				found = append(found, strconv.Quote(pattern))
			}
		}
	}
	tryScripts := func(request policy.Request, texts []string) {
		for _, request.Script = range texts {
			script, err := shell.Parse(request.Script)
			if err == nil && rules.Evaluate(request).Effect == policy.Allow &&
				slices.ContainsFunc(script.Commands, func(c shell.Command) bool { return mayRunCode(c.Argv()) }) {
				found = append(found, strconv.Quote(request.Script))
			}
		}
	}
	whitelist, dangerous := rules.Commands(request.Target)
	try(request, append([]string{"*"}, whitelist...)...)
	for _, rule := range rules.Config().Rules {
		asCaller := request
		if len(rule.Callers) > 0 {
			asCaller.Caller = rule.Callers[0]
		}
		if rule.Exact {
			tryScripts(asCaller, rule.Commands)
		} else if rule.Effect == policy.Allow {
			try(asCaller, append([]string{"*"}, rule.Commands...)...)
		}
	}
	request.Dangerous = true
	for _, program := range dangerous {
		try(request, program+" *")
	}
	slices.Sort(found)
	return slices.Compact(found)
}

// mayRunCode reports whether a command pattern is not known to run nothing else.
func mayRunCode(pattern []string) bool {
	words := reach.Bare(shell.Literals(pattern))
	argv := slices.Clone(pattern[len(pattern)-len(words):])
	if len(argv) == 0 {
		return true
	}
	if dir := path.Dir(argv[0]); dir == "/bin" || dir == "/usr/bin" {
		argv[0] = path.Base(argv[0])
	}
	hasWildcard := slices.ContainsFunc(argv, func(word string) bool { return strings.Contains(word, "*") })
	switch argv[0] {
	case "chmod", "chown", "cp", "kill", "ln", "mkdir", "mv", "rm", "rmdir", "tee", "touch":
		return false
	case "find", "git", "rg", "sed", "sort", "tar": // each has a flag that runs a program
		if hasWildcard {
			return true
		}
	}
	if _, onlyLooks := programs.ReadGit(shell.Literals(argv)); onlyLooks {
		return false
	}
	if hasWildcard && programs.RunsAnything(argv[0]) {
		return true
	}
	for i := range argv {
		argv[i] = strings.ReplaceAll(argv[i], "*", "1") // it passes for a name and for a number
	}
	_, err := programs.Inspect(argv)
	return err != nil
}

// findBlockedFile returns c's path of a blocked file that one of its mounts shows,
// or "". It looks near the top of each mount first, and follows no symlink below it.
func findBlockedFile(ctx context.Context, blocker *policy.PathBlocker, c *runtime.Container, mounts []policy.Mount) (string, error) {
	mountPoints := slices.Clone(c.Covered)
	for _, bind := range slices.Concat(c.Binds, c.Volumes) {
		mountPoints = append(mountPoints, bind.Target)
	}
	for queue, i := slices.Clone(mounts), 0; i < len(queue); i++ {
		if err := ctx.Err(); err != nil {
			return "", err
		}
		if i == maxSearchedEntries {
			return "", errTooManyEntries
		}
		next := queue[i]
		info, err := os.Stat(next.Source)
		if err != nil { // a source on another machine, or a file that has just gone
			continue
		}
		request := policy.Request{Action: policy.FileRead, Target: c.Name, Path: next.Target, Mounts: mounts}
		if info.Mode().IsRegular() && info.Size() > 0 && blocker.Check(request) != nil {
			return next.Target, nil
		}
		if !info.IsDir() || len(queue) > maxSearchedEntries {
			continue
		}
		entries, _ := os.ReadDir(next.Source) // what this user cannot list is not searched
		for _, entry := range entries {
			name, target := entry.Name(), path.Join(next.Target, entry.Name())
			if name != ".git" && name != "node_modules" && entry.Type()&fs.ModeSymlink == 0 && !slices.Contains(mountPoints, target) {
				queue = append(queue, policy.Mount{Source: filepath.Join(next.Source, name), Target: target})
			}
		}
	}
	return "", nil
}
