package configfile

import (
	"math"
	"strings"

	"github.com/hostmcp/hostmcp/internal/text/typo"
)

// maxNameBytes bounds the names that are compared. No key is near so long.
const maxNameBytes = 200

// suggest says what was probably meant by the unknown key name, found below
// parent, whose valid keys are those of here.
func (d *decoder) suggest(parent, name string, here *schema) string {
	if len(here.names) == 0 {
		return "no keys are valid here"
	}
	valid := "the keys here are " + strings.Join(here.names, ", ")
	if len(name) > maxNameBytes {
		return valid
	}
	if first, _, dotted := strings.Cut(name, "."); dotted && here.children[first] != nil {
		return "write each part of a dotted key on its own line, indented below the one before"
	}
	var best struct{ parent, name string }
	bestScore := math.MaxInt
	for _, scope := range d.scopes {
		scope.schema.walk(scope.key, func(otherParent, other string) {
			edits, ok := resemblance(name, other)
			if !ok {
				return
			}
			// A slip of one letter is likelier than a slip of indentation.
			score := 2 * edits
			if otherParent != parent {
				score += 3
			}
			score = score*maxNameBytes + typo.Distance(clip(parent), clip(otherParent))
			if score < bestScore {
				bestScore, best.parent, best.name = score, otherParent, other
			}
		})
	}
	switch {
	case best.name == "":
		return valid
	case best.parent == parent:
		return "did you mean " + best.name + "?"
	case best.parent == "":
		return "did you mean " + best.name + ", at the top level?"
	default:
		return "did you mean " + join(best.parent, best.name) + "? Check the indentation"
	}
}

func clip(s string) string { return s[:min(len(s), maxNameBytes-1)] }

// resemblance counts the edits from a typed name to a valid one, and reports
// whether they are few enough for a slip.
func resemblance(typed, valid string) (edits int, ok bool) {
	plain := strings.NewReplacer("_", "", "-", "", " ", "")
	typed, valid = plain.Replace(strings.ToLower(typed)), plain.Replace(strings.ToLower(valid))
	edits = typo.Distance(typed, valid)
	if min(len(typed), len(valid)) >= 5 && (strings.Contains(valid, typed) || strings.Contains(typed, valid)) {
		return min(edits, 3), true
	}
	return edits, edits <= max(1, len(valid)/3)
}
