package summary

import "slices"

// This file is Drain: Pinjia He, Jieming Zhu, Zibin Zheng and Michael R. Lyu,
// "Drain: An Online Log Parsing Approach with Fixed Depth Tree", ICWS 2017.
//
// It departs from the paper in two ways, both to keep rare lines apart. The tree
// branches on level and HTTP status where the paper has the first words. And the
// paper merges a line into a similar template at once, which makes "backup was
// skipped" one more "backup was made"; here a word must first take minValues values.

const (
	// minSimilarity is the percentage of words that lines of a template share.
	// One word may always differ, if another does not.
	minSimilarity = 60
	// minValues is how many values a word takes before it becomes a wildcard.
	minValues = 5
	// maxTokens is how many words of an event are compared.
	maxTokens = 64
)

// token is the hash of a word without its variable parts.
type token uint64

const (
	wildcard token = iota
	// variable is a word with nothing constant in it, such as a number or an ID.
	variable
)

// branch is the path to a leaf. Events on different branches are never merged.
type branch struct {
	level          Level
	status, length int
}

type template struct {
	tokens []token
	tally
}

type tree struct {
	leaves map[branch][]*template
	sizes  [Error + 1]int
}

// place returns the template for tokens, or nil if there is no room for it.
func (t *tree) place(b branch, tokens []token) *template {
	b.length = len(tokens)
	leaf := t.leaves[b]
	for i, known := range leaf {
		if covers(known.tokens, tokens) {
			leaf[i], leaf[i/2] = leaf[i/2], known // common templates drift to the front
			return known
		}
	}
	if t.sizes[b.level] == MaxTemplates {
		return nil
	}
	added := &template{tokens: generalize(tokens, leaf)}
	kept := leaf[:0]
	for _, known := range leaf {
		if covers(added.tokens, known.tokens) {
			added.absorb(&known.tally)
		} else {
			kept = append(kept, known)
		}
	}
	clear(leaf[len(kept):])
	t.leaves[b] = append(kept, added)
	t.sizes[b.level] += len(kept) + 1 - len(leaf)
	return added
}

func covers(pattern, tokens []token) bool {
	for i, want := range pattern {
		if want != tokens[i] && want != wildcard {
			return false
		}
	}
	return true
}

// generalize returns a copy of tokens, with wildcards where it differs from the
// most similar template if the leaf shows that all those words vary.
func generalize(tokens []token, leaf []*template) []token {
	pattern := slices.Clone(tokens)
	var nearest []token
	best := 0
	for _, known := range leaf {
		if same := similarity(known.tokens, tokens); same > best {
			nearest, best = known.tokens, same
		}
	}
	for i := range nearest {
		if nearest[i] != tokens[i] {
			pattern[i] = wildcard
		}
	}
	for i := range pattern {
		if pattern[i] == wildcard && !varies(pattern, i, tokens[i], leaf) {
			return append(pattern[:0], tokens...)
		}
	}
	return pattern
}

// similarity counts the constant words that a and b share. It is 0 if they are too few.
func similarity(a, b []token) int {
	same, different := 0, 0
	for i := range a {
		if a[i] != b[i] {
			different++
		} else if a[i] != variable {
			same++
		}
	}
	if different > 1 && same*100 < (same+different)*minSimilarity {
		return 0
	}
	return same
}

// varies reports whether word i has enough values in the templates that pattern covers.
func varies(pattern []token, i int, value token, leaf []*template) bool {
	values := append(make([]token, 0, minValues), value)
	for _, known := range leaf {
		if !covers(pattern, known.tokens) || slices.Contains(values, known.tokens[i]) {
			continue
		}
		values = append(values, known.tokens[i])
		if len(values) == minValues || known.tokens[i] == wildcard {
			return true
		}
	}
	return false
}

// tokenize appends a token for each word of text. It is Drain's preprocessing too:
// a name with a digit in it, a month and a weekday are left out of the hash.
func tokenize(tokens []token, text []byte) []token {
	const prime = 1099511628211 // of FNV-1a
	hash, inWord := variable, false
	for i := 0; i < len(text) && len(tokens) < maxTokens; {
		end, named, seen := i, hash, class(0)
		for ; end < len(text) && classes[text[end]]&inName != 0; end++ {
			seen |= classes[text[end]]
			if classes[text[end]] != digit {
				named = (named ^ token(text[end])) * prime
			}
		}
		// A Chinese sentence is one name, so there only the digits are left out.
		if seen&wide != 0 || seen&(digit|letter) == letter && !isDateWord(text[i:end]) {
			hash = named
		}
		inWord = inWord || !is(text, i, space)
		i = max(end, i+1)
		if inWord && (i == len(text) || is(text, i, space)) {
			tokens = append(tokens, hash)
			hash, inWord = variable, false
		}
	}
	return tokens
}
