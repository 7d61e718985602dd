package denyimport

import (
	"path/filepath"
	"regexp"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/bmatcuk/doublestar/v4"

	"github.com/hostmcp/hostmcp/internal/files/glob"
	"github.com/hostmcp/hostmcp/internal/files/realpath"
)

// ignoreFile imports a file in gitignore syntax.
func (im *importer) ignoreFile(file, text string) {
	dir := filepath.Dir(file)
	if !realpath.Inside(im.Workspace, dir) {
		dir = im.Workspace
	}
	if strings.TrimSpace(text) == "" && filepath.Base(file) == ".aiexclude" {
		im.warn(Position{File: file}, "the file is empty, and blocks nothing here; some Gemini tools take that to exclude its whole directory: write * if you mean that")
	}
	number := 0
	for raw := range strings.Lines(text) {
		number++
		line := strings.TrimSpace(raw)
		if strings.HasSuffix(line, `\`) && strings.Contains(raw, line+" ") {
			line += " "
		}
		if line == "" || line[0] == '#' {
			continue
		}
		entry := Rule{Position: Position{file, number}, Reason: "gemini_exclude_file", Original: line}
		line, entry.Negation = strings.CutPrefix(line, "!")
		for _, pattern := range im.globs(entry, line) {
			if isBare(pattern) {
				im.add(entry, "", pattern)
			} else {
				im.addRelative(entry, dir, pattern)
			}
		}
	}
}

var (
	windowsSeparator = regexp.MustCompile(`\\([\pL\pN._]|$)`)
	trailingComment  = regexp.MustCompile(`\s+#.*$`)
	escapeOrBrace    = regexp.MustCompile(`\\.|[{}]`)
	namedClasses     = strings.NewReplacer(
		"[:alnum:]", "a-zA-Z0-9", "[:alpha:]", "a-zA-Z", "[:digit:]", "0-9",
		"[:lower:]", "a-z", "[:upper:]", "A-Z", "[:xdigit:]", "0-9a-fA-F", "[:space:]", " \t\n\r", "[:blank:]", " \t",
	)
)

// globs translates a gitignore pattern. Where authors often mean something other
// than what git does, a blocking rule gets both interpretations.
func (im *importer) globs(entry Rule, pattern string) []string {
	switch {
	case len(pattern) > glob.MaxBytes:
		im.fail(entry.Position, "the pattern is longer than %d bytes", glob.MaxBytes)
		return nil
	case !utf8.ValidString(pattern) || strings.ContainsAny(pattern, "\x00\uFFFD"):
		im.fail(entry.Position, "the pattern is not UTF-8 text; save the file as UTF-8")
		return nil
	case strings.Trim(pattern, "/") == "":
		return nil
	}
	readings := []string{pattern}
	if !entry.Negation {
		if bare := trailingComment.ReplaceAllString(pattern, ""); bare != pattern && bare != "" {
			im.warn(entry.Position, "a comment needs a line of its own; %q is blocked as well", bare)
			readings, pattern = append(readings, bare), bare
		}
		if windowsSeparator.MatchString(pattern) {
			slashed := strings.ReplaceAll(pattern, `\`, "/")
			im.warn(entry.Position, `\ does not separate directories; %q is blocked as well`, slashed)
			readings = append(readings, slashed)
		}
	}
	var globs []string
	for _, reading := range readings {
		reading = namedClasses.Replace(reading)
		text := escapeBraces(reading)
		if _, err := glob.Compile(text); err != nil {
			im.warn(entry.Position, "%q is not a valid pattern, and is taken as a plain name", reading)
			text = glob.Escape(reading)
		} else if text != reading && !entry.Negation && doublestar.ValidatePattern(reading) {
			globs = append(globs, reading) // *.{pem,key}
		}
		globs = append(globs, text)
	}
	return globs
}

// escapeBraces makes braces plain characters, as they are to git.
func escapeBraces(pattern string) string {
	return escapeOrBrace.ReplaceAllStringFunc(pattern, func(match string) string {
		if match[0] == '\\' {
			return match
		}
		return `\` + match
	})
}

// isBare reports whether a pattern is about a name rather than a place: "x",
// "x/", "x/*", "x/**" or "**/a/b". A pattern such as "*" is about its directory.
func isBare(pattern string) bool {
	if !strings.ContainsFunc(pattern, func(r rune) bool { return unicode.IsLetter(r) || unicode.IsDigit(r) }) {
		return false
	}
	name, rest, _ := strings.Cut(pattern, "/")
	if name == "**" {
		return !strings.Contains(pattern+"/", "/../")
	}
	return name != "" && (rest == "" || rest == "*" || rest == "**")
}

// addRelative adds a gitignore pattern that is written in dir.
func (im *importer) addRelative(entry Rule, dir, pattern string) {
	name, dirOnly := strings.CutSuffix(pattern, "/")
	var parts []string
	if !strings.Contains(name, "/") && name != "." && name != ".." {
		parts = []string{"**"}
	}
	for part := range strings.SplitSeq(name, "/") {
		switch {
		case part == "" || part == ".":
		case part != "..":
			parts = append(parts, part)
		case len(parts) > 0:
			parts = parts[:len(parts)-1]
		default:
			dir = filepath.Dir(dir)
		}
	}
	if len(parts) == 0 {
		parts = []string{"*"}
	} else if dirOnly {
		parts = append(parts, "")
	}
	im.add(entry, dir, strings.Join(parts, "/"))
}
