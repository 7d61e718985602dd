package masking

import (
	"bytes"
	"cmp"
	"errors"
	"slices"
	"strings"
)

// A rule is a literal anchor, and a matcher that is run wherever it occurs.
type rule struct {
	anchor       string // at least gramLen bytes
	anyCase      bool   // the anchor matches in either ASCII case
	wordStart    bool   // the anchor must begin a word
	anchorMasked bool   // the anchor is masked too, so a stream holds back any prefix of it
	home         bool   // finds a host path, not a secret
	match        func(s *scanner, at int)

	// If needs is set, a match has that byte in the word that its anchor is in. A line is
	// not searched for the sake of an anchor without it.
	needs byte
}

// A ruleset is a compiled Config. It is never changed once built.
type ruleset struct {
	config   Config
	markers  [markerKinds][]byte
	rules    []rule
	patterns []*pattern
	index    anchorIndex

	maskedAnchors [256][]*rule // the rules whose anchor is masked, by its first byte in lower case
	longestMasked int

	unanchored bool // a pattern has no anchor, so every line must be searched
}

func compile(c Config) (*ruleset, error) {
	if strings.ContainsAny(c.Replacement, "\r\n") {
		return nil, errors.New("output_masking.replacement holds a line break; write it on one line")
	}
	if strings.ContainsAny(c.HostPathReplacement, "\r\n") {
		return nil, errors.New("host_path_masking.replacement holds a line break; write it on one line")
	}
	patterns := make([]*pattern, len(c.Patterns))
	for i, expr := range c.Patterns {
		var err error
		if patterns[i], err = compilePattern(expr); err != nil {
			return nil, &PatternError{Index: i, Err: err}
		}
	}
	return newRuleset(c, patterns), nil
}

func newRuleset(c Config, patterns []*pattern) *ruleset {
	rs := &ruleset{config: c, patterns: patterns, rules: homeRules(c.Homes)}
	marker := cmp.Or(c.Replacement, defaultReplacement)
	rs.markers[asSecret] = []byte(marker)
	rs.markers[asJSONString] = appendQuoted(nil, []byte(marker))
	rs.markers[asHome] = []byte(cmp.Or(c.HostPathReplacement, defaultHostPathReplacement))

	if !c.NoBuiltin {
		rs.rules = slices.Concat(rs.rules, assignmentRules(), credentialRules(), commandRules(), formatRules(),
			tokenRules(), blockRules(), tableRules(), manifestRules(), jwkRules(), codeRules())
	}
	for i, p := range patterns {
		rs.rules = append(rs.rules, p.rules(i)...)
		rs.unanchored = rs.unanchored || p.anchors == nil
	}
	for i := range rs.rules {
		r := &rs.rules[i]
		rs.index.add(r)
		if first := toLower(r.anchor[0]); r.anchorMasked {
			rs.maskedAnchors[first] = append(rs.maskedAnchors[first], r)
			rs.longestMasked = max(rs.longestMasked, len(r.anchor))
		}
	}
	return rs
}

// runRules runs each rule wherever its anchor occurs, in one pass.
func (s *scanner) runRules() {
	ix := &s.rules.index
	for at, candidates := ix.next(s.text, 0); candidates != nil; at, candidates = ix.next(s.text, at+1) {
		for _, r := range candidates {
			if s.anchored(r, r.anchor, at) {
				r.match(s, at)
			}
		}
	}
}

// nextAnchor returns the position of the first anchor in text[from:], or len(text).
func (s *scanner) nextAnchor(text []byte, from int) int {
	s.text = text
	ix := &s.rules.index
	for at, candidates := ix.next(text, from); candidates != nil; at, candidates = ix.next(text, at+1) {
		for _, r := range candidates {
			if s.anchored(r, r.anchor, at) && (r.needs == 0 || wordMayHave(text[at:], r.needs)) {
				return at
			}
		}
	}
	return len(text)
}

// wordMayHave reports whether the first word of text has c, or is too long to tell.
func wordMayHave(text []byte, c byte) bool {
	word, _, ends := bytes.Cut(upTo(text, maxInspected), []byte(" "))
	return !ends || bytes.IndexByte(word, c) >= 0
}

// anchored reports whether r applies and part, a prefix of its anchor, is at text[at:].
func (s *scanner) anchored(r *rule, part string, at int) bool {
	if r.anyCase && !hasPrefixFold(s.text[at:], part) || !r.anyCase && !hasPrefix(s.text[at:], part) {
		return false
	}
	if r.home {
		return s.homes
	}
	return s.secrets && (!r.wordStart || startsWord(s.text, at))
}

// holdPartialAnchors holds back a suffix of the text that may grow into an anchor.
func (s *scanner) holdPartialAnchors() {
	for at := max(len(s.text)-s.rules.longestMasked, 0); at < len(s.text); at++ {
		for _, r := range s.rules.maskedAnchors[toLower(s.text[at])] {
			if n := len(s.text) - at; n <= len(r.anchor) && s.anchored(r, r.anchor[:n], at) {
				s.holdFrom(at)
			}
		}
	}
}
