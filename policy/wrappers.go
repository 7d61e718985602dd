package policy

import (
	"slices"
	"strings"

	"github.com/hostmcp/hostmcp/internal/shell"
)

// How far a deny rule looks into commands that run other commands.
const (
	maxWrapperWords = 64
	maxShellNesting = 3
)

// unwrap returns the command and those that it visibly runs, as in "sudo rm x"
// or "sh -c 'rm x'". They only ever restrict: a program can hide what it runs.
func unwrap(words []shell.Word, depth int) [][]shell.Word {
	if len(words) == 0 {
		return nil
	}
	forms := [][]shell.Word{words}
	wrapped := false
	for i, word := range words[:min(len(words), maxWrapperWords)] {
		if wrapped && isWrapperOption(word.Text) {
			continue
		}
		if wrapped {
			forms = append(forms, words[i:])
		}
		switch programName(word.Text) {
		case "sudo", "doas", "env", "command", "builtin", "exec", "time", "timeout",
			"nice", "ionice", "nohup", "setsid", "stdbuf", "xargs", "busybox":
			wrapped = true
		case "sh", "bash", "dash", "ash", "zsh", "ksh":
			return append(forms, unwrapText(shellText(words[i+1:]), depth)...)
		case "eval":
			return append(forms, unwrapText(strings.Join(wordTexts(words[i+1:]), " "), depth)...)
		default:
			// After a flag this may be the flag's value, with the program yet to come.
			if !wrapped || !strings.HasPrefix(words[i-1].Text, "-") {
				return forms
			}
		}
	}
	return forms
}

// isWrapperOption reports whether word is a flag, a number or an assignment.
func isWrapperOption(word string) bool {
	return word == "" || strings.ContainsAny(word[:1], "-0123456789") || strings.Contains(word, "=")
}

// shellText returns the script in a shell's arguments, if they have -c.
func shellText(args []shell.Word) string {
	flag := slices.IndexFunc(args, func(w shell.Word) bool {
		return strings.HasPrefix(w.Text, "-") && !strings.HasPrefix(w.Text, "--") && strings.Contains(w.Text, "c")
	})
	if flag >= 0 {
		for _, word := range args[flag+1:] {
			if !strings.HasPrefix(word.Text, "-") {
				return word.Text
			}
		}
	}
	return ""
}

func unwrapText(text string, depth int) [][]shell.Word {
	if text == "" || depth >= maxShellNesting {
		return nil
	}
	script, err := shell.Parse(text)
	if err != nil {
		return nil
	}
	var forms [][]shell.Word
	for _, c := range script.Commands {
		forms = append(forms, unwrap(c.Words, depth+1)...)
	}
	return forms
}
