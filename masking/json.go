package masking

import (
	"bytes"
	"encoding/json"
	"fmt"
)

// JSON masks a JSON document and returns it compacted, with its order and its
// numbers as they were. Keys and strings are decoded before they are masked, so
// no escape hides a secret and no pattern can break the syntax.
//
// The value of a secret-named key becomes the marker, even if it was a number.
// So does the word after a secret flag in a list, as in ["--password", "x"].
func (m *Masker) JSON(doc []byte) ([]byte, error) {
	var compact bytes.Buffer
	if err := json.Compact(&compact, doc); err != nil {
		return nil, fmt.Errorf("cannot mask invalid JSON: %w", err)
	}
	st := m.getStream(m.scope())
	defer m.putStream(st)
	w := jsonWalker{
		stream: st, rest: compact.Bytes(), out: make([]byte, 0, compact.Len()),
		byName: st.secrets && !st.rules.config.NoBuiltin,
	}
	w.value(jsonContext{})
	return w.out, nil
}

// A jsonWalker copies a valid, compact document. encoding/json has bounded its depth.
type jsonWalker struct {
	stream    *stream
	rest, out []byte
	byName    bool // the built-in rules are on
}

// jsonContext is what the enclosing JSON implies about a value.
type jsonContext struct {
	kind secrecy
	env  bool // it is an environment, or one of its NAME=VALUE strings
}

// value copies one value. If that is a string, it returns its text.
func (w *jsonWalker) value(at jsonContext) (text []byte) {
	switch w.rest[0] {
	case '{':
		w.object(at)
	case '[':
		w.array(at)
	case '"':
		return w.string(at)
	default:
		end := bytes.IndexAny(w.rest, ",]}")
		if end < 0 {
			end = len(w.rest)
		}
		if w.isSecret(at.kind, w.rest[:end]) {
			w.out, w.rest = append(w.out, w.stream.rules.markers[asJSONString]...), w.rest[end:]
		} else {
			w.copy(end)
		}
	}
	return nil
}

func (w *jsonWalker) copy(n int) { w.out, w.rest = append(w.out, w.rest[:n]...), w.rest[n:] }

// more copies the punctuation before the next member, or that after the last.
func (w *jsonWalker) more() bool {
	if oneOf(w.rest[0], "[{") && oneOf(w.rest[1], "]}") {
		w.copy(1)
	}
	last := oneOf(w.rest[0], "]}")
	w.copy(1)
	return !last
}

func (w *jsonWalker) object(at jsonContext) {
	named := at.kind // of a "value" member, as in {"name": "PASSWORD", "value": "x"}
	for w.more() {
		w.stream.block = block{}
		key := w.string(jsonContext{})
		w.copy(len(":"))
		member := jsonContext{kind: classifyKeyText(key), env: equalFold(key, "env") || equalFold(key, "environment")}
		if equalFold(key, "value") {
			member.kind = named
		}
		w.stream.block = block{}
		if text := w.value(member); equalFold(key, "name") || equalFold(key, "key") {
			named = classifyKeyText(text)
		}
	}
}

// array keeps a block open from one string to the next, because they may be lines of a file.
func (w *jsonWalker) array(at jsonContext) {
	for next := at; w.more(); {
		afterFlag := next != at
		if afterFlag && hasPrefix(w.rest, `"-`) {
			next = at
		}
		text := w.value(next)
		next = at
		if hasPrefix(text, "-") && nameChar.all(text) {
			next.kind = max(at.kind, classifyKeyText(text))
		}
	}
}

func (w *jsonWalker) string(at jsonContext) (text []byte) {
	end, escaped := 1, false
	for ; w.rest[end] != '"'; end++ {
		if w.rest[end] == '\\' {
			end, escaped = end+1, true
		}
	}
	literal := w.rest[:end+1]
	if text = literal[1:end]; escaped {
		var decoded string
		_ = json.Unmarshal(literal, &decoded) // valid, as part of a valid document
		text = []byte(decoded)
	}
	if masked := w.mask(at, text); bytes.Equal(masked, text) {
		w.copy(len(literal))
	} else {
		w.out, w.rest = appendQuoted(w.out, masked), w.rest[len(literal):]
	}
	return text
}

func (w *jsonWalker) mask(at jsonContext, text []byte) []byte {
	st := w.stream
	marker := st.rules.markers[asSecret]
	if w.isSecret(at.kind, text) {
		return marker
	}
	// A JSON string, unlike a line of text, shows exactly where a NAME=VALUE value ends.
	name, value, _ := bytes.Cut(text, []byte("="))
	isFlag := hasPrefix(name, "--") && nameChar.all(name) && !bytes.Contains(value, []byte(" -")) && !bytes.Contains(value, []byte("\n"))
	if (at.env || isFlag) && w.isSecret(classifyKeyText(name), value) {
		st.in = append(append(st.in[:0], text[:len(name)+1]...), marker...)
		text = st.in
	}
	st.out = st.out[:0]
	st.whole(text)
	return st.out
}

func (w *jsonWalker) isSecret(kind secrecy, value []byte) bool {
	return w.byName && w.stream.rules.isSecret(kind, value)
}
