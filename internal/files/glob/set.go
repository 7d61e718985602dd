package glob

import (
	"slices"
	"strings"
)

// Set is a trie of globs. A walk down a path looks each name up whole, by
// prefix and by suffix, so its cost hardly grows with the number of globs.
//
// The zero value is empty. Match is safe for concurrent use after the last Add.
type Set struct {
	root node
}

// Hit says that a glob matches the first Depth names of a path.
type Hit struct {
	ID, Depth int
}

type node struct {
	ids      []int            // the globs that end here
	literals map[string]*node // by name
	wild     *wildcards
	deep     *node // after a "**"
}

type wildcards struct {
	all      map[string]*node // by pattern
	byPrefix affixes
	bySuffix affixes
	others   []edge
}

type edge struct {
	segment
	needle string // a text that every matching name holds
	to     *node
}

type affixes struct {
	edges   map[string][]edge
	lengths []int
}

func (a *affixes) add(affix string, e edge) {
	if a.edges == nil {
		a.edges = map[string][]edge{}
	}
	a.edges[affix] = append(a.edges[affix], e)
	if !slices.Contains(a.lengths, len(affix)) {
		a.lengths = append(a.lengths, len(affix))
	}
}

// Add adds a glob, whose hits will carry id.
func (s *Set) Add(g Path, id int) {
	for _, segments := range g.alternatives {
		n := &s.root
		for _, seg := range segments {
			n = n.child(seg)
		}
		n.ids = append(n.ids, id)
	}
}

func (n *node) child(s segment) *node {
	switch s.kind {
	case anyDepth:
		if n.deep == nil {
			n.deep = &node{}
		}
		return n.deep
	case literal:
		if n.literals == nil {
			n.literals = map[string]*node{}
		}
		if n.literals[s.text] == nil {
			n.literals[s.text] = &node{}
		}
		return n.literals[s.text]
	default:
		if n.wild == nil {
			n.wild = &wildcards{all: map[string]*node{}}
		}
		return n.wild.child(s)
	}
}

func (w *wildcards) child(s segment) *node {
	if n := w.all[s.text]; n != nil {
		return n
	}
	e := edge{segment: s, to: &node{}}
	w.all[s.text] = e.to
	prefix := s.text[:strings.IndexAny(s.text, special)]
	suffix := s.text[strings.LastIndexAny(s.text, special)+1:]
	switch {
	case len(prefix) > len(suffix):
		w.byPrefix.add(prefix, e)
	case suffix != "":
		w.bySuffix.add(suffix, e)
	default:
		if rest := strings.TrimLeft(s.text, "*?"); rest != "" {
			e.needle = rest[:strings.IndexAny(rest, special)]
		}
		w.others = append(w.others, e)
	}
	return e.to
}

// Match appends a hit for each glob that matches the path or an ancestor of it.
func (s *Set) Match(hits []Hit, names []string) []Hit {
	var room [3][16]*node
	here, next := append(room[0][:0], &s.root), room[1][:0]
	deep := room[2][:0] // nodes after a "**", which stay in play once reached
	inDeep := map[*node]bool{}
	for depth := 0; ; depth++ {
		for _, n := range here {
			for _, id := range n.ids {
				hits = append(hits, Hit{id, depth})
			}
			if n.deep != nil && !inDeep[n.deep] {
				deep, inDeep[n.deep] = append(deep, n.deep), true
			}
		}
		if depth == len(names) {
			return hits
		}
		for _, n := range here {
			next = n.step(next, names[depth])
		}
		for _, n := range deep {
			next = n.step(next, names[depth])
		}
		here, next = next, here[:0]
	}
}

func (n *node) step(next []*node, name string) []*node {
	if to := n.literals[name]; to != nil {
		next = append(next, to)
	}
	w := n.wild
	if w == nil {
		return next
	}
	for _, size := range w.byPrefix.lengths {
		if size <= len(name) {
			next = follow(next, w.byPrefix.edges[name[:size]], name)
		}
	}
	for _, size := range w.bySuffix.lengths {
		if size <= len(name) {
			next = follow(next, w.bySuffix.edges[name[len(name)-size:]], name)
		}
	}
	return follow(next, w.others, name)
}

func follow(next []*node, edges []edge, name string) []*node {
	for i := range edges {
		if e := &edges[i]; e.text == "*" || strings.Contains(name, e.needle) && e.matches(name) {
			next = append(next, e.to)
		}
	}
	return next
}
