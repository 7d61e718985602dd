package guard

import (
	"context"
	"fmt"
	"path"
	"slices"
	"strings"

	"github.com/hostmcp/hostmcp/policy"
	"github.com/hostmcp/hostmcp/policy/gate"
)

// Check is one pass over a command's paths.
type Check struct {
	Command
	needs
	files        Resolver
	judgeRequest func(policy.Request) error
	approved     bool // a human has seen links

	known   map[Word][]Place
	passed  map[string]bool // the paths that the policy has accepted
	reached map[string]bool // where each word led, as [Place.route] gives it
	links   []string
	walked  []tree
	entries int
}

func (c *Check) all(ctx context.Context) error {
	var words []Word
	for _, need := range c.paths {
		words = append(append(words, need.word()), globPrefixes(need.word())...)
		if need.Within != "" {
			words = append(words, Word{Path: need.Within})
		}
	}
	for _, glob := range c.flagLike {
		words = append(words, glob.Word)
	}
	for _, git := range c.git {
		words = append(words, Word{Path: git.dir})
	}
	if err := c.resolve(ctx, words); err != nil {
		return err
	}
	for _, glob := range c.flagLike {
		if err := c.checkNoFlag(glob); err != nil {
			return err
		}
	}
	for _, need := range c.paths {
		if err := c.checkWord(ctx, need); err != nil {
			return err
		}
	}
	for _, git := range c.git {
		if err := c.checkGit(ctx, git); err != nil {
			return err
		}
	}
	return nil
}

// resolve looks up the words that are not yet known, all at once.
func (c *Check) resolve(ctx context.Context, words []Word) error {
	if c.known == nil {
		c.known = map[Word][]Place{}
	}
	words = slices.DeleteFunc(words, func(word Word) bool {
		_, known := c.known[word]
		if !known {
			c.known[word] = nil
		}
		return known
	})
	if len(words) == 0 {
		return nil
	}
	places, err := c.files.Resolve(ctx, words)
	if err != nil {
		return err
	}
	for i, word := range words {
		if err := c.count(len(places[i])); err != nil {
			return err
		}
		c.known[word] = places[i]
	}
	return nil
}

func (c *Check) count(entries int) error {
	c.entries += entries
	if c.entries > MaxEntries {
		return ErrTooMany
	}
	return nil
}

// judge asks the policy about the command, as one that opens each of names.
func (c *Check) judge(ctx context.Context, names ...string) error {
	for _, name := range names {
		if name == "" || c.passed[name] {
			continue
		}
		if ctx.Err() != nil {
			return context.Cause(ctx)
		}
		req := c.Request
		req.Path = name
		if err := c.judgeRequest(req); err != nil {
			return err
		}
		c.passed[name] = true
	}
	return nil
}

func (c *Check) checkWord(ctx context.Context, need pathNeed) error {
	if err := c.checkGlobPrefixes(need.word()); err != nil {
		return err
	}
	for _, place := range c.known[need.word()] {
		if err := c.checkPlace(ctx, need, place); err != nil {
			return err
		}
		route := place.route()
		if !c.reached[route] && place.linked() && !need.isText(place) {
			c.links = append(c.links, route)
		}
		c.reached[route] = true
	}
	return nil
}

// isText reports whether a word that was probably text has turned out to be.
func (n pathNeed) isText(place Place) bool {
	return n.text && (place.Kind == Missing || place.Kind == Unseen) && path.Base(place.Real) == path.Base(path.Clean(place.Name))
}

func (c *Check) checkPlace(ctx context.Context, need pathNeed, place Place) error {
	switch {
	case need.whitelisted:
		return c.checkWhitelisted(ctx, need, place)
	case need.isText(place):
		return nil
	}
	err := c.judge(ctx, place.Name, place.Real)
	if err == nil && need.Exact && place.linked() {
		err = c.checkStaysInWorkspace(place)
	}
	if err == nil && c.Protect != nil {
		err = c.Protect(need.PathUse, place)
	}
	switch {
	case err != nil:
		return err
	case need.redirect && place.Kind == Dir: // Through it, /dev/stdin/NAME would reach a file that no word names.
		return gate.Refuse("a redirect from a directory is not allowed: "+place.Name, "Name a file.")
	}
	if need.Within != "" && place.Real == "" {
		return gate.Refuse("cannot tell which file "+place.Name+" is: it leads through too many links, or cannot be reached", "Name the file by its real path.")
	}
	bounds, err := c.bounds(need)
	if err == nil {
		err = bounds.check(place)
	}
	for i := 0; i < len(need.filters) && err == nil && place.Kind == Dir; i++ {
		err = c.checkTree(ctx, tree{Place: place, filter: need.filters[i], bounds: bounds})
	}
	return err
}

// checkWhitelisted judges a file that the user chose, if a symlink has taken its place.
func (c *Check) checkWhitelisted(ctx context.Context, need pathNeed, place Place) error {
	// The system's own /var/run is a symlink to /run, and the user may well mean a secret there.
	if !place.linked() || path.Clean(place.Name) == "/var"+place.Real && within("/run", place.Real) {
		return nil
	}
	if c.Workspace != "" && !within(c.Workspace, place.Name) {
		return nil // The agent cannot have put it there.
	}
	if !need.guess {
		if err := c.checkStaysInWorkspace(place); err != nil {
			return err
		}
	}
	if err := c.judge(ctx, place.Real); err != nil || c.Protect == nil || need.guess {
		return err
	}
	return c.Protect(need.PathUse, place)
}

func (c *Check) checkStaysInWorkspace(place Place) error {
	if within(c.Workspace, place.Name) && !within(c.Workspace, place.Real) {
		return gate.Refuse("path traversal is not allowed: "+place.Name+" is a link out of the workspace", "The user can name its real location in the pattern.")
	}
	return nil
}

// bounds is the directory that a pattern names, and that a word must really be in.
// Its zero value holds everything.
type bounds struct{ Place }

func (c *Check) bounds(need pathNeed) (bounds, error) {
	if need.Within == "" {
		return bounds{}, nil
	}
	dir := c.known[Word{Path: need.Within}][0]
	return bounds{dir}, c.checkStaysInWorkspace(dir)
}

func (b bounds) check(place Place) error {
	if b.Name == "" || place.Real == "" || within(b.Real, place.Real) {
		return nil
	}
	return gate.Refuse(fmt.Sprintf("path traversal is not allowed: %s leads outside %s, and the pattern allows nothing that leads out of that directory",
		place.Name, b.Name), "Name a file that is really inside it.")
}

// Names reports whether the clean path name is one of the words that were checked.
func (c *Check) Names(name string) bool {
	return slices.ContainsFunc(c.paths, func(need pathNeed) bool { return need.is(name) })
}

func (n pathNeed) is(name string) bool { return !n.Glob && path.Clean(n.Path) == path.Clean(name) }

// Opened judges a word again, for a back end that has since opened it and knows for certain where it led.
func (c *Check) Opened(ctx context.Context, place Place) error {
	for _, need := range c.paths {
		if need.is(place.Name) {
			if err := c.checkPlace(ctx, need, place); err != nil {
				return explain(err)
			}
		}
	}
	if c.approved && !c.reached[place.route()] {
		return errChanged()
	}
	return nil
}

// checkNoFlag refuses a glob that gives a word such as "-r".
func (c *Check) checkNoFlag(glob flagLike) error {
	for _, place := range c.known[glob.Word] {
		if name := path.Base(place.Name); strings.HasPrefix(name, "-") {
			return gate.Refuse(glob.written+" matches "+name+", which would be read as a flag", "Write it as ./"+glob.written+".")
		}
	}
	return nil
}

// globPrefixes returns the directories that a shell reads to expand a glob.
func globPrefixes(word Word) (prefixes []Word) {
	first := strings.IndexAny(word.Path, "*?[")
	if !word.Glob || first < 0 {
		return nil
	}
	for i := max(1, strings.LastIndexByte(word.Path[:first], '/')); i < len(word.Path); i++ {
		if word.Path[i] == '/' {
			prefixes = append(prefixes, Word{Path: word.Path[:i], Glob: true})
		}
	}
	return prefixes
}

// checkGlobPrefixes refuses a glob that may match more once the command has
// made a directory or a process, as "new/../*" and "/proc/*/root/x" do.
func (c *Check) checkGlobPrefixes(word Word) error {
	for _, prefix := range globPrefixes(word) {
		rest := strings.Split(word.Path[len(prefix.Path)+1:], "/")
		for _, place := range c.known[prefix] {
			if place.Pending || within("/proc", place.Real) && passesProcess(path.Join(place.Real, "x"), rest) {
				return fmt.Errorf("%s: %w", word.Path, ErrUnforeseeable)
			}
		}
	}
	return nil
}

// passesProcess reports whether the elements of a glob, of which the first is
// at start, may lead on through a process's root, directory or descriptors.
func passesProcess(start string, glob []string) bool {
	const processDepth = 2 // /proc/PID
	depth := strings.Count(start, "/")
	for i, element := range glob[:len(glob)-1] {
		if depth+i > processDepth && (strings.ContainsAny(element, `*?[\`) || element == "root" || element == "cwd") {
			return true
		}
	}
	return false
}
