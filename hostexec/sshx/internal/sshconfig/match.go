package sshconfig

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/hostmcp/hostmcp/internal/files/glob"
)

// A match says whether the lines being read apply.
type match int

const (
	yes   match = iota
	maybe       // it depends on a Match criterion that we cannot evaluate
	no
)

func matchIf(holds bool) match {
	if holds {
		return yes
	}
	return no
}

// Matches reports whether one of names matches one of OpenSSH's patterns, and none
// matches a pattern that starts with "!". The only wildcards are "*" and "?".
func Matches(patterns []string, names ...string) bool {
	found := false
	for _, pattern := range patterns {
		pattern, negated := strings.CutPrefix(pattern, "!")
		if slices.ContainsFunc(names, glob.Name(quoteOtherSyntax.Replace(pattern)).Match) {
			if negated {
				return false
			}
			found = true
		}
	}
	return found
}

var quoteOtherSyntax = strings.NewReplacer(`\`, `\\`, "[", `\[`, "{", `\{`)

// matchHost ignores case even for a Host line, unlike ssh, because our host names
// have been normalised by now.
func matchHost(patterns []string, names ...string) match {
	return matchIf(Matches(lower(patterns), lower(names)...))
}

func lower(words []string) []string {
	lowered := make([]string, len(words))
	for i, word := range words {
		lowered[i] = strings.ToLower(word)
	}
	return lowered
}

// matchCriteria evaluates the arguments of a Match line.
func (r *reader) matchCriteria(args []string) (match, error) {
	// "host=a" and "host = a" are "host a".
	words := slices.DeleteFunc(args, func(word string) bool { return word == "=" })
	result := yes
	for len(words) > 0 {
		criterion, argument, _ := strings.Cut(words[0], "=")
		criterion, negated := strings.CutPrefix(strings.ToLower(criterion), "!")
		if words = words[1:]; argument != "" {
			words = slices.Insert(words, 0, argument)
		}
		var m match
		switch {
		case criterion == "all":
			m = yes
		case criterion == "final", criterion == "canonical":
			r.wantsFinal = r.wantsFinal || criterion == "final"
			m = matchIf(r.final)
		case len(words) == 0:
			return no, fmt.Errorf("the Match criterion %q has no argument", criterion)
		default:
			m, words = r.matchCriterion(criterion, strings.Split(strings.TrimPrefix(words[0], "="), ",")), words[1:]
		}
		if negated {
			m = no - m
		}
		result = max(result, m)
	}
	return result, nil
}

func (r *reader) matchCriterion(criterion string, patterns []string) match {
	switch user := cmp.Or(r.first("user"), r.query.DefaultUser); {
	case criterion == "host" && (r.final || r.first("hostname") != ""):
		return matchHost(patterns, r.hostName())
	case criterion == "host", criterion == "originalhost":
		return matchHost(patterns, r.query.Name, r.query.Alias)
	case criterion == "user" && user != "":
		return matchIf(Matches(patterns, user))
	case criterion == "localuser" && r.local.User != "":
		return matchIf(Matches(patterns, r.local.User))
	}
	return maybe
}
