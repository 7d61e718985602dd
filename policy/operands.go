package policy

import (
	"cmp"
	"fmt"
	"path"
	"slices"
	"strings"

	"github.com/hostmcp/hostmcp/internal/programs"
)

// maxRequestPaths bounds the paths that are judged for one request.
const maxRequestPaths = 16384

// maxOpenablePath is the longest path that a kernel opens. A longer word is text.
const maxOpenablePath = 4096

// operandUse is an operand, seen from one directory that its command may run in.
type operandUse struct {
	PathUse
	operand programs.Operand
	dir     string
}

// inspect looks c up in the table of programs, and reports whether it is known
// and read-only, however its program is spelled.
func (j *judgement) inspect(c *command) bool {
	if !c.inspected {
		c.inspected, c.misuse = true, programs.ErrUnknown
		if words := slices.Clone(c.words); len(words) > 0 {
			words[0].Text = programName(cmp.Or(j.executable, words[0].Text))
			if j.req.Action == SSHExec {
				words = programs.AnchorGlobs(words)
			}
			c.operands, c.misuse = programs.InspectWords(words)
		}
	}
	return c.misuse == nil
}

// possibleOperands returns the words of c that name files, or all that might.
func (j *judgement) possibleOperands(c *command) []programs.Operand {
	if j.inspect(c) || len(c.words) == 0 {
		return c.operands
	}
	operands := slices.DeleteFunc(programs.AnyPaths(wordTexts(c.words)), func(o programs.Operand) bool { return len(o.Path) > maxOpenablePath })
	switch programName(cmp.Or(j.executable, c.words[0].Text)) {
	case "grep", "egrep", "fgrep":
		// A flag that is not understood must not hide a -r beside it.
		operands = append(operands, programs.Operand{Path: "."})
		for i := range operands {
			operands[i].Recursive = true
		}
	}
	return operands
}

// operandsUnder returns the words to judge as paths when r allows c through p.
func (j *judgement) operandsUnder(r *compiledRule, p commandPattern, c *command) []programs.Operand {
	if r.kind == switchRule && j.req.Action == HostTool {
		return nil // A human approved the script, and it alone knows what its arguments mean.
	}
	if r.kind == listRule && !p.wild() {
		return nil
	}
	operands := slices.Clone(j.possibleOperands(c))
	switch {
	case r.kind == dangerousRule && c.misuse == nil && j.req.Action == ContainerExec && !j.vetted(r, c):
		operands = append(operands, programs.AnyPaths(wordTexts(c.words))...)
	case r.kind == listRule:
		// A word that the user wrote out in a whitelist is the user's choice.
		operands = slices.DeleteFunc(operands, func(o programs.Operand) bool { return o.Index > 0 && !p.covers(o.Index) && !o.Recursive })
	}
	if p != nil && p.covers(0) && strings.Contains(p.lead(0), "/") {
		operands = append(operands, programs.Operand{Path: c.words[0].Text})
	}
	return operands
}

// uses places each operand in each directory that c may run in.
func (j *judgement) uses(c *command, operands []programs.Operand) []operandUse {
	var uses []operandUse
	for _, o := range operands {
		use := operandUse{operand: o, PathUse: PathUse{Path: o.Path, Recursive: o.Recursive && !o.NamesOnly}}
		tilde := false
		if o.Index >= 0 && o.Index < len(c.words) {
			word := c.words[o.Index]
			use.Glob, tilde = word.Glob, word.Tilde && strings.HasPrefix(o.Path, "~")
		}
		listsAll := j.req.Action == SSHExec && o.NamesOnly && use.Glob && path.Base(o.Path) == "*" && j.readOnly(c)
		for _, use.dir = range c.dirs {
			if use.Path = o.Path; !tilde {
				use.Path = locateWord(use.dir, o.Path, use.Glob)
			}
			if listsAll {
				use.Path = j.listedDirectory(use.Path)
			}
			if uses = append(uses, use); len(uses) > maxRequestPaths {
				return uses
			}
		}
	}
	return uses
}

// listedDirectory returns DIR for "DIR/*", unless every name in it is blocked.
// "du -sh /etc/*" tells no more than "du /etc" does.
func (j *judgement) listedDirectory(glob string) string {
	if _, blocked := j.blocked(j.req.Action, PathUse{Path: glob}); blocked {
		return glob
	}
	dir, _ := path.Split(strings.TrimRight(glob, "/"))
	return cmp.Or(strings.TrimRight(dir, "/"), "/")
}

// namedPaths returns the canonical paths that c may touch.
func (j *judgement) namedPaths(c *command) []string {
	var paths []string
	for _, use := range j.uses(c, j.possibleOperands(c)) {
		paths = append(paths, canonical(use.Path))
	}
	if j.req.Path != "" {
		paths = append(paths, canonical(j.ownPath()))
	}
	return paths
}

// allNamed reports whether r's paths match all that p's wildcards let the caller choose.
func (j *judgement) allNamed(r *compiledRule, p commandPattern, uses []operandUse) bool {
	return (j.req.Path == "" || r.matchesPath(canonical(j.ownPath()))) && !slices.ContainsFunc(uses, func(use operandUse) bool {
		chosen := use.operand.Index <= 0 || p.covers(use.operand.Index)
		return chosen && !r.matchesPath(canonical(use.Path))
	})
}

// withPaths returns d with the paths that remain to be resolved, or the refusal
// of one that is blocked as written.
func (j *judgement) withPaths(d Decision, uses []operandUse) Decision {
	if j.pathCount += len(uses); j.pathCount > maxRequestPaths {
		return Decision{Reason: fmt.Sprintf("the command names more than %d possible paths", maxRequestPaths), Hint: "Split it into shorter commands."}
	}
	for _, use := range uses {
		action := j.req.Action
		if action == ContainerExec && (use.operand.NamesOnly || use.operand.Recursive) {
			action = FileList
		}
		if refusal, blocked := j.blocked(action, use.PathUse); blocked {
			return refusal
		}
		if d.Effect != Deny {
			d.Paths = append(d.Paths, use.PathUse)
		}
	}
	d.Paths = distinctUses(d.Paths)
	return d
}

func distinctUses(uses []PathUse) []PathUse {
	if len(uses) < 2 {
		return uses
	}
	seen := make(map[PathUse]bool, len(uses))
	return slices.DeleteFunc(uses, func(use PathUse) bool {
		repeated := seen[use]
		seen[use] = true
		return repeated
	})
}

// confine keeps the words that p's wildcards cover inside what p names. It
// returns a word that climbs out, and outside containers sets each use's Within.
func (j *judgement) confine(r *compiledRule, p commandPattern, c *command, uses []operandUse) (escape string) {
	if p == nil || r.kind == anyArgsRule || !j.req.Action.reserved() {
		return ""
	}
	onHost := j.req.Action == HostExec
	for i := range uses {
		use := &uses[i]
		index, name := use.operand.Index, use.operand.Path
		if index < 0 || index >= len(c.words) || !p.covers(index) {
			continue
		}
		base, chosen, named := j.namedDirectory(p, c, use)
		switch {
		case named && hasDotDot(chosen),
			r.kind == dangerousRule && j.req.Dangerous && hasDotDot(name),
			onHost && !isRooted(name) && !named && !liesIn(use.dir, use.Path) && hasDotDot(name):
			return excerpt(name)
		case named && (onHost || j.req.Action == SSHExec):
			use.Within = locate(use.dir, base)
			if c.words[index].Tilde && strings.HasPrefix(base, "~") {
				use.Within = base
			}
			if !liesIn(use.Within, use.Path) {
				return excerpt(name) + " is outside " + base
			}
		}
	}
	return ""
}

// namedDirectory returns the directory that p names for a covered operand, and
// the part of the operand that the caller chose.
func (j *judgement) namedDirectory(p commandPattern, c *command, use *operandUse) (base, chosen string, named bool) {
	index, name := use.operand.Index, use.operand.Path
	lead := p.lead(index)
	if index < len(p) {
		// The operand may be the end of its word, as in --file=conf/a.
		skipped, isEnd := strings.CutSuffix(c.words[index].Text, name)
		if !isEnd || len(skipped) > len(lead) {
			return "", "", false
		}
		lead = lead[len(skipped):]
	}
	base, _ = path.Split(lead)
	switch {
	case base == "" || strings.HasPrefix(base, "-") || strings.Contains(base, "://"):
		return "", "", false
	case index < len(p):
		return path.Clean(base), name[len(base):], true
	case c.misuse != nil && !strings.Contains(name, "/"):
		return ".", name, true // For all we know this further word is no path at all.
	}
	return path.Clean(base), strings.TrimPrefix(name, base), true
}
