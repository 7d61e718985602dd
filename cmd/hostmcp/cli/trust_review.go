package cli

import (
	"fmt"
	"strings"

	"github.com/aymanbagabas/go-udiff"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/hostmcp/hostmcp/internal/state"
	"github.com/hostmcp/hostmcp/internal/termsafe"
	"github.com/hostmcp/hostmcp/policy"
)

// describeReview returns what a person must read to trust a config. Each line
// of the file is escaped and has a margin, so that none can pass for ours.
func describeReview(c *config, v state.Verdict, warnings []policy.Warning, shade func(colour, string) string) string {
	var out strings.Builder
	heading := func(text string) { fmt.Fprintln(&out, shade(bold, termsafe.Line(text))) }
	switch {
	case v.Status == state.LostRules:
	case v.Status == state.New:
		heading("New config: " + c.path)
		for line := range strings.Lines(readable(c.data)) {
			out.WriteString("  | " + line)
		}
		if len(c.data) == 0 {
			out.WriteString("  It is empty.\n")
		}
	case c.absent:
		heading("Deleted config, in whose place the built-in default would apply: " + c.path)
		writeDiff(&out, readable(v.Previous), "", shade)
	default:
		heading("Changed config: " + c.path)
		writeDiff(&out, readable(v.Previous), readable(c.data), shade)
	}
	if len(v.Lost) > 0 {
		heading("Imported deny rules that are gone:")
		for _, rule := range v.Lost {
			fmt.Fprintln(&out, "  |", shade(red, "-"+termsafe.Line(rule)))
		}
	}
	if c.Policy.Workspace != "" {
		fmt.Fprintln(&out, "Workspace:", termsafe.Line(c.Policy.Workspace))
	}
	for _, warning := range warnings {
		fmt.Fprintln(&out, shade(yellow, "Warning:"), termsafe.Line(warning.String()))
	}
	for _, e := range c.exposures() {
		fmt.Fprintln(&out, shade(yellow, "Warning:"), termsafe.Line(e.String()))
	}
	return out.String()
}

func writeDiff(out *strings.Builder, before, after string, shade func(colour, string) string) {
	const headerLines = 2
	lines := strings.Split(strings.TrimSuffix(udiff.Unified("a", "b", before, after), "\n"), "\n")
	if len(lines) <= headerLines {
		out.WriteString("  Only its encoding or line endings differ.\n")
		return
	}
	for _, line := range lines[headerLines:] {
		if strings.HasPrefix(line, "+") {
			line = shade(green, line)
		} else if strings.HasPrefix(line, "-") {
			line = shade(red, line)
		}
		fmt.Fprintln(out, "  |", line)
	}
}

// readable decodes a config as its parser does, and escapes it. The parser
// refuses any other line break, after which a key would pass for part of a comment.
func readable(data []byte) string {
	if decoded, _, err := transform.Bytes(unicode.BOMOverride(transform.Nop), data); err == nil {
		data = decoded
	}
	text := termsafe.Text(strings.ReplaceAll(string(data), "\r\n", "\n"))
	if text != "" && !strings.HasSuffix(text, "\n") {
		text += "\n"
	}
	return text
}
