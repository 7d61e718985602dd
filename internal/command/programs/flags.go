package programs

import (
	"strings"
	"unicode/utf8"
)

// maxFlags bounds the work of reading bundles, whose every letter is a flag.
const maxFlags = 256

// flagWord reads a word that starts with a dash, and the value it may take.
func (in *invocation) flagWord(a arg) error {
	if in.counts != nil && in.counts.MatchString(a.Text) {
		return nil
	}
	if strings.HasPrefix(a.Text, "--") || in.style == whole {
		return in.longFlag(a)
	}
	if err := in.unexpanded(a); err != nil {
		return err
	}
	for rest := a.Text[1:]; rest != ""; {
		if len(in.flags) >= maxFlags {
			return refuse("give each flag once", "%s: more than %d flags", in.name, maxFlags)
		}
		_, size := utf8.DecodeRuneInString(rest)
		name := "-" + rest[:size]
		rest = rest[size:]
		a.Text = rest
		switch {
		case in.switches.has(name), in.counts != nil && in.counts.MatchString(name):
		case in.optional.has(name):
			return in.value(name, a)
		case in.disputed.has(name) && (rest == "" || isLetter(rest[0])) && !in.choose():
		case !in.takesValue(name) && !in.disputed.has(name):
			return in.unknownFlag(name)
		case rest == "":
			return in.nextValue(name)
		case in.style == detached && strings.Trim(rest, "0123456789") != "":
			return refuse("give the value as a word of its own", "%s: %q after %s would be read as more flags", in.name, rest, name)
		default:
			return in.value(name, a)
		}
		in.flags = append(in.flags, flag{name: name, index: a.index})
	}
	return nil
}

func (in *invocation) longFlag(a arg) error {
	name, value, joined := strings.Cut(a.Text, "=")
	a.Text = value
	switch {
	case in.named.has(name):
		return in.namedValue(name, joined)
	case joined && (in.values.has(name) || in.optional.has(name) || in.disputed.has(name)):
		a.Glob = false // whatever --include=*.go matches starts with --include=
		return in.value(name, a)
	case joined && in.takesValue(name):
		return in.value(name, a)
	case joined && in.switches.has(name):
		return refuse("give "+name+" alone", "%s: %s takes no value", in.name, name)
	case in.takesValue(name), in.disputed.has(name) && in.choose():
		return in.nextValue(name)
	case in.switches.has(name), in.optional.has(name), in.disputed.has(name), name == "--help", name == "--version":
		in.flags = append(in.flags, flag{name: name, index: a.index})
		return nil
	}
	return in.unknownFlag(name)
}

func (in *invocation) namedValue(flag string, joined bool) error {
	name, ok := in.take()
	if joined || !ok {
		return refuse("write "+flag+" NAME VALUE", "%s: %s takes two words", in.name, flag)
	}
	if err := in.unexpanded(name); err != nil {
		return err
	}
	return in.nextValue(flag)
}

// choose says whether the disputed flag at hand takes a value in this reading.
func (in *invocation) choose() bool {
	in.disputes++
	return in.choices>>(in.disputes-1)&1 == 1
}

func (in *invocation) nextValue(name string) error {
	a, ok := in.take()
	if !ok && !in.disputed.has(name) {
		return refuse("give a value after "+name, "%s: %s lacks its value", in.name, name)
	}
	return in.value(name, a)
}

func (in *invocation) value(name string, a arg) error {
	rule, limited := in.limited[name]
	if in.files.has(name) && in.fileNames != nil {
		rule, limited = *in.fileNames, true
	}
	if limited && !rule.accepts(a.Text) {
		return refuse("use "+rule.wants, "%s: %s %q is not known to be read-only", in.name, name, a.Text)
	}
	if in.files.has(name) {
		in.open(a, reads)
	}
	in.flags = append(in.flags, flag{name, a.Text, a.index})
	return in.unexpanded(a)
}

func (in *invocation) unknownFlag(name string) error {
	return refuse(in.hint(name), "%s: flag %q is not known to be read-only", in.name, name)
}
