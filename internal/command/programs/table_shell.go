package programs

import "regexp"

// shellPrograms are the shell's builtins, and the small tools that scripts use
// like them.
var shellPrograms = byName(map[list]*program{
	"basename dirname expr seq sleep tr": {scanner: func(*invocation) error { return nil }}, // No word is a file or does harm.

	"test [":  {scanner: scanTest, operands: names},
	"printf":  {scanner: scanPrintf},
	"command": {switches: "-v -V", needs: "-v -V", order: first, operands: text},
	"ulimit":  {switches: "-a -c -d -e -f -H -i -l -m -n -p -q -r -s -S -t -u -v -x"},
	"umask":   {switches: "-S"},
	"env":     {switches: "-0 --null"},
	"tty":     {switches: "-s"},
})

var (
	testsFile = regexp.MustCompile(`^-[bcdefgGhkLNOprsSuwx]$`)
	testsTwo  = regexp.MustCompile(`^-(nt|ot|ef)$`)
	// bash assigns to a variable with %n, and with -v.
	printfFormat = matching(`(?s)([^%\\]|\\[^%]|%%|%[-+ #'\d.*]*l?[abcdeEfFgGioqsuxX])*`, "a format of plain conversions, such as %s and %d").but(`^-`)
)

func scanTest(in *invocation) error {
	for a, ok := in.take(); ok; a, ok = in.take() {
		if a.Text == "-v" || a.Text == "-R" { // bash runs the substitutions in a variable's subscript.
			return refuse("test files, strings and numbers", "%s: %s is not known to be read-only", in.name, a.Text)
		}
		if err := in.unexpanded(a); err != nil {
			return err
		}
		before := in.words[a.index-1].Text
		if testsFile.MatchString(before) || testsTwo.MatchString(before) || in.next < len(in.words) && testsTwo.MatchString(in.words[in.next].Text) {
			in.open(a, names)
		}
	}
	return nil
}

func scanPrintf(in *invocation) error {
	format, _ := in.take()
	text := format.Text
	if text == "--" {
		format, _ = in.take()
		text = " " + format.Text // Now it may start with a dash.
	}
	if !printfFormat.accepts(text) {
		return refuse("use "+printfFormat.wants, "printf: the format %q is not known to be read-only", format.Text)
	}
	return in.unexpanded(format)
}
