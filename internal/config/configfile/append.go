package configfile

import (
	"bytes"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/unicode"
	"gopkg.in/yaml.v3"

	"github.com/hostmcp/hostmcp/internal/text/termsafe"
)

var (
	// plainText is text that needs no quotes, even between braces, unless it is one of plainKeyword.
	plainText    = regexp.MustCompile(`^[A-Za-z/]([\w./= -]*[\w./=-])?$`)
	plainKeyword = regexp.MustCompile(`(?i)^(true|false|null|yes|no|on|off|y|n)$`)
	// documentMarker is a line that starts or ends a document.
	documentMarker = regexp.MustCompile(`^(---|\.\.\.)(\s|$)`)
)

// Quote returns YAML for exactly text, which must be valid UTF-8. It takes one
// line, holds only visible characters, and may stand between braces.
func Quote(text string) string {
	switch {
	case plainText.MatchString(text) && !plainKeyword.MatchString(text):
		return text
	case termsafe.Line(text) != text:
		return strconv.QuoteToASCII(text)
	case strings.Contains(text, "'"):
		return strconv.Quote(text)
	}
	return "'" + text + "'"
}

// Append returns a file's content with item, which is one line of YAML, added to the
// list at a dotted key. It adds the key if need be, and keeps every other byte, except
// a null that the list replaces. It parses the result, and fails unless the item is the
// only difference, as it would not be in a list that an alias repeats elsewhere.
func Append(name string, data []byte, key, item string) ([]byte, error) {
	before, err := Parse(name, data)
	if err != nil {
		return nil, err
	}
	added, err := Parse(name, []byte(item))
	if err != nil {
		return nil, err
	}
	bom, text, codec := decodeFile(data)
	if same, _ := codec.NewEncoder().String(text); bom+same != string(data) {
		return nil, &Error{File: name, Problem: "the text is not valid UTF-16; save it as UTF-8"}
	}
	keys := strings.Split(key, ".")
	for _, edited := range newEditor(text, item).candidates(keys) {
		encoded, _ := codec.NewEncoder().String(edited) // the parser finds any damage
		result := []byte(bom + encoded)
		if len(result) > MaxBytes {
			return nil, &Error{File: name, Problem: "the file would be larger than 1 MiB"}
		}
		if after, err := Parse(name, result); err == nil && after.root.gained(before.root, keys, added.root) {
			return result, nil
		}
	}
	return nil, &Error{File: name, Line: before.Line(key), Key: key, Problem: fmt.Sprintf(
		"cannot add to it and change nothing else: write it as a list of its own, with no alias or merge, or add %s yourself", item)}
}

// decodeFile splits a file into its byte order mark, its text, and its encoding.
func decodeFile(data []byte) (bom, text string, codec encoding.Encoding) {
	codec = encoding.Nop
	switch {
	case bytes.HasPrefix(data, []byte("\xef\xbb\xbf")):
		bom = "\xef\xbb\xbf"
	case bytes.HasPrefix(data, []byte("\xff\xfe")):
		bom, codec = "\xff\xfe", unicode.UTF16(unicode.LittleEndian, unicode.IgnoreBOM)
	case bytes.HasPrefix(data, []byte("\xfe\xff")):
		bom, codec = "\xfe\xff", unicode.UTF16(unicode.BigEndian, unicode.IgnoreBOM)
	}
	text, _ = codec.NewDecoder().String(string(data[len(bom):])) // it replaces what is invalid
	return bom, text, codec
}

// gained reports whether n is old with item added at either end of the list at keys.
func (n *node) gained(old *node, keys []string, item *node) bool {
	if old.isNull() {
		old = &node{}
	}
	if n.isNull() || !old.isNull() && old.kind != n.kind {
		return false
	}
	if len(keys) == 0 {
		return slices.EqualFunc(n.items, append(slices.Clip(old.items), item), (*node).equal) ||
			slices.EqualFunc(n.items, append([]*node{item}, old.items...), (*node).equal)
	}
	for _, key := range slices.Concat(n.keys, old.keys) {
		if key != keys[0] && !n.children[key].equal(old.children[key]) {
			return false
		}
	}
	return n.children[keys[0]].gained(old.children[keys[0]], keys[1:], item)
}

// An editor proposes texts that have an item inserted. The parser says only where
// values start, so it judges their ends by the lines, and [Append] checks each proposal.
type editor struct {
	lines   []string // each with its line break
	newline string
	step    int // the file's indentation
	item    string
}

func newEditor(text, item string) *editor {
	e := &editor{lines: slices.Collect(strings.Lines(text)), newline: "\n", step: 2, item: item}
	if len(e.lines) > 0 && strings.HasSuffix(e.lines[0], "\r\n") {
		e.newline = "\r\n"
	}
	return e
}

// candidates returns the edited texts, best first.
func (e *editor) candidates(keys []string) []string {
	documents, err := parseYAML([]byte(strings.Join(e.lines, "")))
	if err != nil || len(documents) == 0 {
		return []string{e.insertLines(len(e.lines), e.block(keys, 0))}
	}
	value := documents[0]
	if i := slices.IndexFunc(value.Content, isBlockMapping); i > 0 && value.Content[i].Content[0].Column > value.Column {
		e.step = value.Content[i].Content[0].Column - value.Column
	}
	end := len(e.lines) // the index of the first line after value
	if i := slices.IndexFunc(e.lines[min(value.Line, end):], documentMarker.MatchString); i >= 0 {
		end = value.Line + i
	}
	key := value
	for len(keys) > 0 && value.Kind == yaml.MappingNode {
		i := indexOfKey(value, keys[0])
		if i < 0 {
			break
		}
		if i+2 < len(value.Content) {
			end = value.Content[i+2].Line - 1
		}
		key, value, keys = value.Content[i], value.Content[i+1], keys[1:]
	}
	switch {
	case value.Style&yaml.FlowStyle != 0:
		return e.inFlow(value, keys)
	case value.Kind == yaml.MappingNode:
		first := value.Content[0]
		return e.inBlock(first.Line-1, end, first.Column-1, keys)
	case value.Kind == yaml.SequenceNode:
		for i := key.Line; i < end; i++ {
			if strings.HasPrefix(strings.TrimLeft(e.lines[i], " "), "-") {
				return e.inBlock(i, end, indentOf(e.lines[i]), keys)
			}
		}
	case value.ShortTag() == "!!null" && value.Value != "":
		before, after := e.cut(value)
		return []string{before + e.flow(keys) + strings.TrimPrefix(after, value.Value)}
	case value.ShortTag() == "!!null":
		before, after := e.cut(value)
		return []string{e.insertLines(key.Line, e.block(keys, key.Column-1+e.step)), before + " " + e.flow(keys) + after}
	}
	return nil
}

func isBlockMapping(n *yaml.Node) bool {
	return n.Kind == yaml.MappingNode && n.Style&yaml.FlowStyle == 0
}

func indexOfKey(mapping *yaml.Node, key string) int {
	for i := 0; i < len(mapping.Content); i += 2 {
		if mapping.Content[i].Value == key {
			return i
		}
	}
	return -1
}

func indentOf(line string) int { return len(line) - len(strings.TrimLeft(line, " ")) }

// inBlock adds to the block that takes the lines from start to end: after its last
// entry and the comments indented under that, or else first, since the last entry may be
// text whose meaning depends on how it ends.
func (e *editor) inBlock(start, end, indent int, keys []string) []string {
	for ; end > start+1; end-- {
		if line := strings.TrimSpace(e.lines[end-1]); line != "" && (line[0] != '#' || indentOf(e.lines[end-1]) > indent) {
			break
		}
	}
	lines := e.block(keys, indent)
	return []string{e.insertLines(end, lines), e.insertLines(start, lines)}
}

// inFlow adds a first entry to a list or mapping that is written in brackets.
func (e *editor) inFlow(value *yaml.Node, keys []string) []string {
	entry := e.item
	if len(keys) > 0 {
		entry = keys[0] + ": " + e.flow(keys[1:])
	}
	before, after := e.cut(value)
	inside := strings.IndexAny(after, "[{") + 1 // an anchor may come first
	before, after = before+after[:inside], after[inside:]
	if len(value.Content) == 0 {
		return []string{before + entry + after}
	}
	inline := before + entry + ", " + after
	if first := value.Content[0]; first.Line > 1+strings.Count(before, "\n") {
		return []string{e.insertLines(first.Line-1, []string{strings.Repeat(" ", indentOf(e.lines[first.Line-1])) + entry + ","}), inline}
	}
	return []string{inline}
}

// block returns the lines that nest the item under keys.
func (e *editor) block(keys []string, indent int) (lines []string) {
	for _, key := range keys {
		lines = append(lines, strings.Repeat(" ", indent)+key+":")
		indent += e.step
	}
	return append(lines, strings.Repeat(" ", indent)+"- "+e.item)
}

// flow returns the value that nests the item under keys, on one line.
func (e *editor) flow(keys []string) string {
	if len(keys) == 0 {
		return "[" + e.item + "]"
	}
	return "{" + keys[0] + ": " + e.flow(keys[1:]) + "}"
}

// insertLines returns the text with lines before the one at an index.
func (e *editor) insertLines(at int, lines []string) string {
	before, added := strings.Join(e.lines[:at], ""), strings.Join(lines, e.newline)
	if before != "" && !strings.HasSuffix(before, "\n") {
		return before + e.newline + added // the file still has no final line break
	}
	return before + added + e.newline + strings.Join(e.lines[at:], "")
}

// cut splits the text where value starts. The parser counts columns in characters.
func (e *editor) cut(value *yaml.Node) (before, after string) {
	text := strings.Join(e.lines, "")
	at := len(strings.Join(e.lines[:min(value.Line-1, len(e.lines))], ""))
	for range value.Column - 1 {
		_, size := utf8.DecodeRuneInString(text[at:])
		at += size
	}
	return text[:at], text[at:]
}
