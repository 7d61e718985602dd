package masking

import (
	"cmp"
	"errors"
	"math"
	"slices"
	"strings"
)

// A rule is a literal anchor, and a matcher that is run wherever it occurs.
type rule struct {
	anchor    string // at least gramLen bytes
	anyCase   bool   // the anchor matches in either ASCII case
	wordStart bool   // the anchor must begin a word
	leads     bool   // the anchor is itself replaced, so a stream holds back a part of it
	home      bool   // finds a host path, not a secret
	match     func(s *scanner, at int)
}

// A ruleset is a compiled Config. It is never changed once built.
type ruleset struct {
	config   Config
	markers  [markerKinds][]byte
	rules    []rule
	patterns []*pattern

	// grams maps the hash of an anchor's first bytes to its bucket. Bucket 0 is empty.
	grams   [1 << gramBits]uint8
	buckets [math.MaxUint8 + 1][]*rule
}

// A rolling hash that shifts by gramShift and keeps gramBits depends on the last
// gramLen bytes alone. Its table fits a first-level cache.
const (
	gramLen   = 3
	gramShift = 5
	gramBits  = gramLen * gramShift
)

func roll(hash uint32, c byte) uint32 { return hash<<gramShift ^ (uint32(c) | caseBit) }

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
	marker := cmp.Or(c.Replacement, DefaultReplacement)
	rs.markers[asSecret] = []byte(marker)
	rs.markers[asJSONString] = appendQuoted(nil, []byte(marker))
	rs.markers[asHome] = []byte(cmp.Or(c.HostPathReplacement, DefaultHostPathReplacement))

	if !c.NoBuiltin {
		rs.rules = slices.Concat(rs.rules, assignmentRules(), credentialRules(), tokenRules(), blockRules())
	}
	for i, p := range patterns {
		rs.rules = append(rs.rules, p.rules(i)...)
	}
	for i := range rs.rules {
		var hash uint32
		for _, c := range []byte(rs.rules[i].anchor[:gramLen]) {
			hash = roll(hash, c)
		}
		bucket := &rs.grams[hash%(1<<gramBits)]
		if *bucket == 0 {
			*bucket = uint8(i%math.MaxUint8) + 1
		}
		rs.buckets[*bucket] = append(rs.buckets[*bucket], &rs.rules[i])
	}
	return rs
}

// nextGram returns the first position from `from` on at which an anchor may
// start, and its bucket; or bucket 0. Nearly all time is spent in this loop,
// which is kept apart so that its variables stay in registers.
//
//go:noinline
func (rs *ruleset) nextGram(text []byte, from int) (at int, bucket uint8) {
	if len(text)-from < gramLen {
		return 0, 0
	}
	grams := &rs.grams
	hash := roll(roll(0, text[from]), text[from+1])
	for i, c := range text[from+2:] {
		hash = roll(hash, c)
		if bucket := grams[hash%(1<<gramBits)]; bucket != 0 {
			return from + i, bucket
		}
	}
	return 0, 0
}

// runRules runs each rule wherever its anchor occurs, in one pass.
func (s *scanner) runRules() {
	for at, bucket := s.rules.nextGram(s.text, 0); bucket != 0; at, bucket = s.rules.nextGram(s.text, at+1) {
		for _, r := range s.rules.buckets[bucket] {
			if s.anchored(r, r.anchor, at) {
				r.match(s, at)
			}
		}
	}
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

// holdPartialAnchors holds back an ending that may grow into an anchor.
func (s *scanner) holdPartialAnchors() {
	for i := range s.rules.rules {
		r := &s.rules.rules[i]
		for n := min(len(r.anchor), len(s.text)); r.leads && n > 0; n-- {
			if at := len(s.text) - n; s.anchored(r, r.anchor[:n], at) {
				s.holdFrom(at)
			}
		}
	}
}
