// Package lookalike finds the file that a caller meant by a name that only looks right.
// macOS stores accents decomposed, and puts a narrow space in the names of screenshots.
package lookalike

import (
	"context"
	"fmt"
	"path"
	"slices"
	"strings"
	"time"
	"unicode"

	"golang.org/x/text/unicode/norm"
)

//doc:limit Files | The search for a name that looks like a missing one | The error names none
const searchTime = 3 * time.Second

// FS is where a file is missing. Paths are absolute, with forward slashes.
// A function that fails returns the zero value.
type FS struct {
	Exists func(ctx context.Context, path string) bool
	Names  func(ctx context.Context, dir string) []string
	// Allowed reports whether the caller may read path, and so be told of it.
	Allowed func(ctx context.Context, path string) bool
}

// Explain adds to notFound, the error for a missing path, a path that differs from
// it only in Unicode form or in its kinds of space, if there is one.
func (f FS) Explain(ctx context.Context, missing string, notFound error) error {
	if missing = path.Clean(missing); !hasLookalikes(missing) {
		return notFound
	}
	ctx, cancel := context.WithTimeout(ctx, searchTime)
	defer cancel()
	found := f.find(ctx, missing)
	if found == "" || found == missing || !f.Allowed(ctx, found) {
		return notFound
	}
	return fmt.Errorf("%w; but %s exists, which looks the same and is spelled %+[2]q", notFound, found)
}

// find returns the existing path that looks like name, or "".
func (f FS) find(ctx context.Context, name string) string {
	if !hasLookalikes(name) || f.Exists(ctx, name) {
		return name
	}
	dir, base := f.find(ctx, path.Dir(name)), path.Base(name)
	switch {
	case dir == "":
		return ""
	case f.Exists(ctx, path.Join(dir, base)):
		return path.Join(dir, base)
	case !hasLookalikes(base):
		return ""
	}
	names, want := f.Names(ctx, dir), appearance(base)
	if i := slices.IndexFunc(names, func(name string) bool { return appearance(name) == want }); i >= 0 {
		return path.Join(dir, names[i])
	}
	return ""
}

func hasLookalikes(name string) bool {
	return strings.ContainsFunc(name, func(r rune) bool { return r == ' ' || r > unicode.MaxASCII })
}

func appearance(name string) string {
	return strings.Map(func(r rune) rune {
		if unicode.Is(unicode.Zs, r) {
			return ' '
		}
		return r
	}, norm.NFC.String(name))
}
