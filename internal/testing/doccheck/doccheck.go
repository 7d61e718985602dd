// Package doccheck reads the project's Markdown pages, so that tests can hold
// them to the product. Its own tests also generate the parts that come from the
// code: run them with -update after changing a tool, a key or a limit.
package doccheck

import (
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"testing"
)

// A Page is a Markdown file.
type Page struct {
	Path   string  // from the root of the repository, with slashes
	Prose  []Line  // the lines outside code blocks
	Blocks []Block // the fenced code blocks
}

// A Line is one line of a page.
type Line struct {
	Number int
	Text   string
}

// A Block is a fenced code block.
type Block struct {
	Line     int // of the opening fence
	Language string
	Text     string
}

// Root returns the repository's directory.
func Root() string {
	_, file, _, _ := runtime.Caller(0)
	return filepath.Join(filepath.Dir(file), "..", "..", "..")
}

// Pages reads the Markdown files at the root, in docs and in examples.
func Pages(t testing.TB) []Page {
	t.Helper()
	var pages []Page
	for _, pattern := range []string{"*.md", "docs/*.md", "examples/*.md", "examples/*/*.md"} {
		files, _ := filepath.Glob(filepath.Join(Root(), pattern)) // fails only on a bad pattern
		for _, file := range files {
			path, _ := filepath.Rel(Root(), file)
			pages = append(pages, Read(t, filepath.ToSlash(path)))
		}
	}
	if len(pages) == 0 {
		t.Fatalf("there are no pages in %s", Root())
	}
	return pages
}

// Read reads the page at a path from the root of the repository.
func Read(t testing.TB, path string) Page {
	t.Helper()
	data, err := os.ReadFile(filepath.Join(Root(), path))
	if err != nil {
		t.Fatal(err)
	}
	page := Page{Path: path}
	var open *Block
	var indent string
	for i, line := range strings.Split(string(data), "\n") {
		before, language, found := strings.Cut(line, "```")
		fence := found && strings.TrimSpace(before) == ""
		switch {
		case fence && open == nil:
			open, indent = &Block{Line: i + 1, Language: language}, before
		case fence:
			page.Blocks, open = append(page.Blocks, *open), nil
		case open != nil:
			open.Text += strings.TrimPrefix(line, indent) + "\n"
		default:
			page.Prose = append(page.Prose, Line{i + 1, line})
		}
	}
	if open != nil {
		t.Fatalf("%s:%d: the code block is not closed", path, open.Line)
	}
	return page
}
