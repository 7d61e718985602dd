package programs

import (
	"regexp"
	"slices"
	"strings"
)

var ps = &program{
	switches: "-a -A -c -d -e -f -F -H -j -l -L -m -r -T -v -w -x -y -Z --forest --no-headers --no-heading --headers --deselect",
	values:   "-C -g -G -p -q -s -t -U " + psLongValues,
	optional: "-u", // takes a user, except in "ps -aux"
	limited:  map[string]rule{"-o": psColumns, "-O": psColumns, "--format": psColumns},
	operands: text, finish: finishPs,
}

const psLongValues list = "--pid --ppid --sid --tty --user --User --group --Group --sort --cols --columns --width"

// The letters that take a value, with a dash and without, and those that are an
// error without.
const (
	psUnixValues = "CgGoOpqstuU"
	psBSDValues  = "koOpqtU"
	psNotBSD     = "AFGbdiy"
)

var (
	psColumns = matching(".*", "columns other than the environment").but("(?i)env")
	// psLetters is a bundle of flags with no dash. It lacks e, which prints each
	// process's environment.
	psLetters = regexp.MustCompile(`^([acfhjlmnrsuvwxHSTZ]*[kopOtU]?|[\d,]+)$`)
	psNames   = regexp.MustCompile(`^\w[\w.-]*(,\w[\w.-]*)*$`)
)

// finishPs keeps environments out of the output. When procps finds fault with a
// command, such as two flags that conflict or an unknown user, it reads the whole
// again as if no word had a dash. Then -e, or an e in a value, prints them.
func finishPs(in *invocation) error {
	const hint = "use ps aux, ps -ef or ps -eo COLUMNS; with other flags, write -A for -e, and --user for -u"
	words := make([]string, len(in.words)-1)
	for i, word := range in.words[1:] {
		if words[i] = word.Text; word.Glob || strings.Contains(word.Text, "environ") {
			return refuse(hint, "ps: %q is not known to be harmless", word.Text)
		}
	}
	letters, bundles := readPs(words, psUnixValues)
	for _, bundle := range bundles {
		if !psLetters.MatchString(bundle) {
			return refuse(hint, "ps: %q is not known to be harmless", bundle)
		}
	}
	for _, a := range in.args {
		if !psColumns.accepts(a.Text) {
			return refuse(hint, "ps: %q is not known to be harmless", a.Text)
		}
	}
	again, _ := readPs(words, psBSDValues)
	if strings.Contains(again, "e") && !strings.ContainsAny(again, psNotBSD) && (len(bundles) > 0 || !psFindsNoFault(in, letters)) {
		return refuse(hint, "ps: procps may read these flags as if they had no dash, and e then prints the environment of each process")
	}
	return nil
}

// readPs returns the letters that procps reads as flags, and the words with no
// dash that hold any. dashedValues are those that take a value after a dash.
func readPs(words []string, dashedValues string) (letters string, bundles []string) {
	for i := 0; i < len(words); i++ {
		word, dashed := strings.CutPrefix(words[i], "-")
		values := dashedValues
		switch {
		case strings.HasPrefix(word, "-"):
			if psLongValues.has(words[i]) || words[i] == "--format" {
				i++
			}
			continue
		case !dashed:
			values, bundles = psBSDValues, append(bundles, word)
		}
		if at := strings.IndexAny(word, values); at >= 0 {
			if at == len(word)-1 {
				i++
			}
			word = word[:at+1]
		}
		letters += word
	}
	return letters, bundles
}

// psFindsNoFault reports whether procps certainly accepts these dashed flags at
// its first reading. A wrong column or sort key is an error in both readings.
func psFindsNoFault(in *invocation, letters string) bool {
	count := func(flags list) int { return len(in.given(flags)) }
	return strings.Trim(letters, "CefHjlLoTw") == "" &&
		count("--pid --ppid --sid --tty --user --User --group --Group") == 0 &&
		count("-H -L -T --forest") <= 1 &&
		(count("-o --format") == 0 || count("-f -j -l") == 0) &&
		!slices.ContainsFunc(in.given("-C"), func(names string) bool { return !psNames.MatchString(names) })
}
