// Package phrase words numbers and lists for the messages that a person reads.
package phrase

import (
	"fmt"
	"slices"
	"strings"
)

// Count returns "1 rule" or "2 rules".
func Count(n int, noun string) string {
	if n == 1 {
		return "1 " + noun
	}
	return fmt.Sprintf("%d %ss", n, noun)
}

// maxNamesShown bounds a list of names within a sentence.
const maxNamesShown = 20

// List sorts names and joins them. It shortens a long list.
func List(names []string) string {
	if names = slices.Sorted(slices.Values(names)); len(names) > maxNamesShown {
		return fmt.Sprintf("%s and %d more", strings.Join(names[:maxNamesShown], ", "), len(names)-maxNamesShown)
	}
	return strings.Join(names, ", ")
}
