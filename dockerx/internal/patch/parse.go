// Package patch applies unified diffs to files of which the author has seen only
// the masked text. Call [Parse], then [File.Apply] for each file. It does no I/O.
package patch

import (
	"cmp"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/bluekeyes/go-gitdiff/gitdiff"

	"github.com/hostmcp/hostmcp/internal/text/textfile"
)

// MaxFiles bounds the files in one patch.
const MaxFiles = 200

const (
	gitHeader   = "diff --git "
	regularMode = 0o100000
	typeBits    = 0o170000
)

var (
	// gitPrefixes finds the one-letter directories that git puts before names.
	gitPrefixes = regexp.MustCompile(`^diff --git "?([a-z])/.* "?([a-z])/`)
	// hunklessChange finds what git can say of a file without a hunk.
	hunklessChange = regexp.MustCompile(`(?m)^((rename|copy) from |new mode |GIT binary patch|Binary files )`)
)

// File is the change to one file.
type File struct {
	// Old is the file that is read, or "" if the patch creates one. New is the
	// file that is written, or "" if the patch deletes one.
	Old, New string
	// Copy says that Old stays, though New is another file.
	Copy bool
	// Executable, if not nil, says whether New is to be.
	Executable *bool
	// DropsBOM says that the patch quotes the file's byte order mark, and removes it.
	DropsBOM bool

	hunks []*gitdiff.TextFragment
}

// Name returns the name by which to speak of the file.
func (f File) Name() string { return cmp.Or(f.New, f.Old) }

// Adds reports whether a line that the patch adds holds text.
func (f File) Adds(text string) bool {
	return slices.ContainsFunc(f.hunks, func(hunk *gitdiff.TextFragment) bool {
		return slices.ContainsFunc(hunk.Lines, func(l gitdiff.Line) bool { return l.Op == gitdiff.OpAdd && strings.Contains(l.Line, text) })
	})
}

// Parse reads a unified diff, and drops strip directories from the start of
// each name. If any name is absolute, they all start at the root.
func Parse(text string, strip int) ([]File, error) {
	if strings.Count(text, "\r\n") == strings.Count(text, "\n") { // the patch itself was saved that way, headers and all
		text = strings.ReplaceAll(text, "\r\n", "\n")
	}
	if text = strings.TrimPrefix(text, textfile.BOM); !strings.HasSuffix(text, "\n") {
		text += "\n"
	}
	var files []File
	for _, section := range sections(text) {
		found, err := parseSection(section, strip)
		if err != nil {
			return nil, err
		}
		if files = append(files, found...); len(files) > MaxFiles {
			return nil, fmt.Errorf("the patch changes more than the limit of %d files", MaxFiles)
		}
	}
	if len(files) == 0 {
		return nil, errors.New("the patch holds no change: it must be a unified diff, with ---, +++ and @@ -N,N +N,N @@ lines")
	}
	fromRoot := slices.ContainsFunc(files, func(f File) bool { return strings.HasPrefix(f.Name(), "/") })
	for i := range files {
		for _, name := range []*string{&files[i].Old, &files[i].New} {
			if *name == "" {
				continue
			}
			placed, err := place(*name, strip, fromRoot)
			if err != nil {
				return nil, err
			}
			*name = placed
		}
	}
	return files, nil
}

// sections cuts before each of git's headers, which no line of a hunk can resemble.
func sections(text string) []string {
	var found []string
	for {
		end := strings.Index(text, "\n"+gitHeader) + 1
		if end == 0 {
			return append(found, text)
		}
		found, text = append(found, text[:end]), text[end:]
	}
}

func parseSection(text string, strip int) ([]File, error) {
	// gitdiff always drops one directory after git's header. It is put back,
	// so that strip means the same in both forms.
	var prefix string
	if header, rest, _ := strings.Cut(text, "\n"); strings.HasPrefix(header, gitHeader) {
		letters := gitPrefixes.FindStringSubmatch(header)
		switch prefixed := letters != nil && letters[1] != letters[2]; {
		case prefixed && strip == 0:
			return nil, fmt.Errorf("the names in the patch start with %s/ and %s/: pass strip=1", letters[1], letters[2])
		case prefixed:
			prefix = letters[2] + "/"
		case hunklessChange.MatchString(rest) || !strings.Contains(rest, "\n@@ -"):
			return nil, fmt.Errorf("%.200s: such a change needs git's a/ and b/ prefixes, and strip=1", header)
		default:
			text = rest
		}
	}
	parsed, _, err := gitdiff.Parse(strings.NewReader(text))
	if err != nil {
		return nil, unreadable(parsed, err)
	}
	if err := checkNothingSkipped(text, parsed); err != nil {
		return nil, err
	}
	files := make([]File, len(parsed))
	for i, diff := range parsed {
		if files[i], err = convert(diff, prefix); err != nil {
			return nil, err
		}
		prefix = ""
	}
	return files, nil
}

func unreadable(before []*gitdiff.File, err error) error {
	where := ""
	if len(before) > 0 {
		last := before[len(before)-1]
		where = " after " + cmp.Or(last.NewName, last.OldName)
	}
	return fmt.Errorf("the patch cannot be read%s: %s; check the line counts in its @@ lines", where, strings.TrimPrefix(err.Error(), "gitdiff: "))
}

// checkNothingSkipped catches a hunk with more lines than its header counts,
// whose end gitdiff would take for a comment.
func checkNothingSkipped(text string, parsed []*gitdiff.File) error {
	_, body, _ := strings.Cut(text, "\n@@ -")
	var written, read int64
	for line := range strings.Lines(body) {
		if (line[0] == '+' || line[0] == '-') && line != "-- \n" { // which starts a mail's signature
			written++
		}
	}
	for i, diff := range parsed {
		if i > 0 {
			read += 2 // its --- and +++
		}
		for _, hunk := range diff.TextFragments {
			read += hunk.LinesAdded + hunk.LinesDeleted
		}
	}
	if written > read {
		return errors.New("the patch has + or - lines outside any hunk; check the line counts in its @@ lines")
	}
	return nil
}

func convert(diff *gitdiff.File, prefix string) (File, error) {
	f := File{Copy: diff.IsCopy, hunks: diff.TextFragments}
	if !diff.IsNew {
		f.Old = prefix + diff.OldName
	}
	if !diff.IsDelete {
		f.New = prefix + diff.NewName
	}
	if f.Name() == "" {
		return File{}, errors.New("the patch has a header that names no file")
	}
	if diff.IsBinary {
		return File{}, fmt.Errorf("%s: a binary patch cannot be applied; copy the file in with docker_cp_to", f.Name())
	}
	for _, mode := range []uint32{uint32(diff.OldMode), uint32(diff.NewMode)} {
		if mode != 0 && mode&typeBits != regularMode {
			return File{}, fmt.Errorf("%s: only regular files can be patched, not links or submodules", f.Name())
		}
	}
	if diff.NewMode != 0 {
		f.Executable = new(diff.NewMode&0o100 != 0)
	}
	if len(f.hunks) > 0 && f.hunks[0].OldPosition == 1 {
		f.DropsBOM = cutBOM(f.hunks[0].Lines)
	}
	return f, nil
}

// cutBOM takes a byte order mark off the first old line. Git quotes one, but it is no part of
// the text that hunks are matched against. It reports whether the new lines start without it.
func cutBOM(lines []gitdiff.Line) (dropped bool) {
	first := slices.IndexFunc(lines, gitdiff.Line.Old)
	if first < 0 || !strings.HasPrefix(lines[first].Line, textfile.BOM) {
		return false
	}
	firstNew := slices.IndexFunc(lines, gitdiff.Line.New)
	dropped = firstNew < 0 || !strings.HasPrefix(lines[firstNew].Line, textfile.BOM)
	lines[first].Line = lines[first].Line[len(textfile.BOM):]
	return dropped
}

func place(name string, strip int, fromRoot bool) (string, error) {
	rest := strings.TrimLeft(name, "/")
	for i := 0; i < strip && rest != ""; i++ {
		_, rest, _ = strings.Cut(rest, "/")
		rest = strings.TrimLeft(rest, "/")
	}
	switch {
	case rest == "":
		return "", fmt.Errorf("strip=%d leaves nothing of the name %s", strip, name)
	case fromRoot:
		return "/" + rest, nil
	}
	return rest, nil
}
