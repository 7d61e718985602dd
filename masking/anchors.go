package masking

import (
	"regexp/syntax"
	"slices"
	"unicode"
	"unicode/utf8"
)

// This file derives literal anchors from a regular expression. Anchors are
// compared without regard to ASCII case, so they are kept in lower case.
const (
	maxAnchors   = 128 // for one part of an expression
	fewAnchors   = 16  // once anchors are long enough, the set grows only to this size
	maxAnchorLen = 32
)

// prefixes returns a set of strings such that every match of re starts with one of them.
// If whole is true, every match equals one of them, so the next part can be appended.
func prefixes(re *syntax.Regexp) (set []string, whole bool) {
	switch re.Op {
	case syntax.OpEmptyMatch:
		return []string{""}, true
	case syntax.OpLiteral:
		return sequence(len(re.Rune), func(i int) ([]string, bool) {
			return spellings(re.Rune[i], re.Flags&syntax.FoldCase != 0)
		})
	case syntax.OpCharClass:
		return members(re.Rune)
	case syntax.OpCapture:
		return prefixes(re.Sub[0])
	case syntax.OpConcat:
		return concatPrefixes(re.Sub)
	case syntax.OpQuest:
		set, whole = prefixes(re.Sub[0])
		return distinct(append(set, "")), whole
	case syntax.OpPlus:
		set, _ = prefixes(re.Sub[0])
		return set, false
	case syntax.OpRepeat:
		once, onceWhole := prefixes(re.Sub[0])
		set, whole = sequence(re.Min, func(int) ([]string, bool) { return once, onceWhole })
		return set, whole && re.Min == re.Max
	case syntax.OpAlternate:
		whole = true
		for _, sub := range re.Sub {
			subSet, subWhole := prefixes(sub)
			set, whole = append(set, subSet...), whole && subWhole
		}
		return distinct(set), whole
	}
	return []string{""}, false
}

func concatPrefixes(subs []*syntax.Regexp) (set []string, whole bool) {
	return sequence(len(subs), func(i int) ([]string, bool) { return prefixes(subs[i]) })
}

// sequence concatenates the prefixes of n parts, and stops when the set would grow too large.
func sequence(n int, part func(i int) ([]string, bool)) (set []string, whole bool) {
	set, whole = []string{""}, true
	for i := 0; i < n && whole; i++ {
		var tails, joined []string
		tails, whole = part(i)
		limit := maxAnchors
		if shortest(set) >= gramLen {
			limit = max(fewAnchors, len(set))
		}
		if len(set)*len(tails) > limit {
			return set, false
		}
		for _, head := range set {
			for _, tail := range tails {
				anchor := head + tail
				if len(anchor) > maxAnchorLen {
					anchor, whole = anchor[:maxAnchorLen], false
				}
				joined = append(joined, anchor)
			}
		}
		set = distinct(joined)
	}
	return set, whole
}

// spellings returns r and, with anyCase, its Unicode case variants. Even k and s have non-ASCII ones.
func spellings(r rune, anyCase bool) (set []string, whole bool) {
	ranges := []rune{r, r}
	for other := unicode.SimpleFold(r); anyCase && other != r; other = unicode.SimpleFold(other) {
		ranges = append(ranges, other, other)
	}
	return members(ranges)
}

func members(ranges []rune) (set []string, whole bool) {
	for bounds := range slices.Chunk(ranges, 2) {
		for r := bounds[0]; r <= bounds[1]; r++ {
			// The replacement character matches any invalid byte as well.
			if len(set) > maxAnchors || r == utf8.RuneError {
				return []string{""}, false
			}
			if r < utf8.RuneSelf {
				set = append(set, string(rune(toLower(byte(r)))))
			} else {
				set = append(set, string(r))
			}
		}
	}
	return distinct(set), true
}

// required returns anchors such that every match of re contains one, or nil if there are none.
func required(re *syntax.Regexp) []string {
	var best []string
	consider := func(set []string) {
		if n := shortest(set); n >= gramLen && (n > shortest(best) || n == shortest(best) && len(set) < len(best)) {
			best = set
		}
	}
	set, _ := prefixes(re)
	consider(set)
	switch {
	case re.Op == syntax.OpCapture, re.Op == syntax.OpPlus, re.Op == syntax.OpRepeat && re.Min > 0:
		consider(required(re.Sub[0]))
	case re.Op == syntax.OpConcat:
		for i, sub := range re.Sub {
			set, _ = concatPrefixes(re.Sub[i:])
			consider(set)
			consider(required(sub))
		}
	case re.Op == syntax.OpAlternate:
		var union []string
		for _, sub := range re.Sub {
			if set = required(sub); set == nil {
				return best
			}
			union = append(union, set...)
		}
		consider(distinct(union))
	}
	return best
}

func shortest(set []string) int {
	if len(set) == 0 {
		return 0
	}
	return len(slices.MinFunc(set, func(a, b string) int { return len(a) - len(b) }))
}

func distinct(set []string) []string {
	slices.Sort(set)
	return slices.Compact(set)
}
