package gate

import (
	"slices"
	"strings"
)

// Warn adds a line that starts with "Warning: " to the [Result.Advice] of this call, once.
// It is for code that many tools share, and that finds something which their callers must know.
func (c *Call) Warn(sentence string) {
	sentence = "Warning: " + strings.Join(strings.Fields(sentence), " ")
	c.warningsMu.Lock()
	defer c.warningsMu.Unlock()
	if !slices.Contains(c.warnings, sentence) {
		c.warnings = append(c.warnings, sentence)
	}
}

// withWarnings puts the warnings first, where no cut removes them.
func (c *Call) withWarnings(advice string) string {
	c.warningsMu.Lock()
	defer c.warningsMu.Unlock()
	if len(c.warnings) == 0 {
		return advice
	}
	return strings.TrimSpace(strings.Join(c.warnings, "\n") + "\n" + advice)
}
