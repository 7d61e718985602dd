package console

import (
	"github.com/hostmcp/hostmcp/internal/text/fit"
	"github.com/hostmcp/hostmcp/internal/text/termsafe"
)

// maxSummaryBytes bounds a text in a list. The whole of it is one click away.
const maxSummaryBytes = 240

// A line is text for the page. Control and invisible characters are escaped as it is
// encoded, so a view cannot forget to. A view's only plain strings are IDs and our own words.
type line string

// A block is like a [line], but keeps its newlines and tabs.
type block string

func (l line) MarshalText() ([]byte, error) { return []byte(l.escaped()), nil }

func (b block) MarshalText() ([]byte, error) { return []byte(termsafe.Text(string(b))), nil }

// escaped returns the line as the page has it. To escape it again changes nothing.
func (l line) escaped() line { return line(termsafe.Line(string(l))) }

func summary(text string) line {
	if len(text) > maxSummaryBytes {
		return line(fit.Start(text, maxSummaryBytes) + "…")
	}
	return line(text)
}

// A field is a labelled value.
type field struct {
	Label line  `json:"label"`
	Value block `json:"value"`
}

type fields []field

// add adds a value that is not empty. A newline in it is shown as an escape.
func (f *fields) add(label, value string) { f.addBlock(label, termsafe.Line(value)) }

func (f *fields) addBlock(label, value string) {
	if value != "" {
		*f = append(*f, field{line(label), block(value)})
	}
}
