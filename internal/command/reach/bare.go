package reach

import (
	"regexp"
	"strings"

	"github.com/hostmcp/hostmcp/internal/command/shell"
)

const duration = `\d+(\.\d+)?[smhd]?`

// harmlessWrapper matches the words of timeout, nice and time, in the forms that
// change only how long a command may run, how it is scheduled, or whether it is
// timed. Each word is followed by a space.
var harmlessWrapper = regexp.MustCompile(`^(` +
	`timeout ((-s ?|--signal[ =])\w+ |(-k ?|--kill-after[ =])` + duration + ` |(-v|--verbose|--foreground|--preserve-status) )*` + duration + ` |` +
	`nice ((-n ?|--adjustment[ =]|-)\d+ )?|` +
	`time (-p )?)+`)

// maxHarmlessWords bounds the words of such wrappers before one command.
const maxHarmlessWords = 32

// Bare returns the command behind any timeout, nice and time. No other wrapper
// leaves a command read-only: each can change its user, its environment or its arguments.
func Bare(words []shell.Word) []shell.Word {
	var text strings.Builder
	for _, word := range words[:min(max(len(words)-1, 0), maxHarmlessWords)] {
		if !word.Literal() || strings.Contains(word.Text, " ") {
			break
		}
		text.WriteString(word.Text + " ")
	}
	return words[strings.Count(harmlessWrapper.FindString(text.String()), " "):]
}
