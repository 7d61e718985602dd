package apicheck

import (
	"encoding/json"
	"go/ast"
	"go/parser"
	"go/token"
	"go/types"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/hostmcp/hostmcp/internal/testing/gotool"
)

// pkg is a package as `go list` describes it.
type pkg struct {
	ImportPath, Name, Dir, Doc, Export                 string
	GoFiles, IgnoredGoFiles, TestGoFiles, XTestGoFiles []string
	Imports, Deps                                      []string
}

func list(t *testing.T, g gotool.Go, args ...string) []pkg {
	t.Helper()
	var packages []pkg
	out := json.NewDecoder(strings.NewReader(g.Run(t, append([]string{"list", "-json"}, args...)...)))
	for out.More() {
		var p pkg
		if err := out.Decode(&p); err != nil {
			t.Fatal(err)
		}
		packages = append(packages, p)
	}
	if len(packages) == 0 {
		t.Fatal("go list found no package")
	}
	return packages
}

// short names a package of this module by its directory, and the root one "hostmcp".
func short(importPath string) string {
	if importPath == gotool.Module {
		return "hostmcp"
	}
	return strings.TrimPrefix(importPath, gotool.Module+"/")
}

// under reports whether path is one of the trees, or below one.
func under(path string, trees ...string) bool {
	return slices.ContainsFunc(trees, func(tree string) bool { return path == tree || strings.HasPrefix(path, tree+"/") })
}

func ours(importPath string) bool { return under(importPath, gotool.Module) }

func isInternal(importPath string) bool {
	return slices.Contains(strings.Split(importPath, "/"), "internal")
}

// isLibrary reports whether p is one of the packages whose API is promised.
func (p pkg) isLibrary() bool {
	return ours(p.ImportPath) && !isInternal(p.ImportPath) && p.Name != "main" && !under(short(p.ImportPath), "examples")
}

func (p pkg) parse(t *testing.T, names ...[]string) []*ast.File {
	t.Helper()
	var files []*ast.File
	for _, name := range slices.Concat(names...) {
		file, err := parser.ParseFile(token.NewFileSet(), filepath.Join(p.Dir, name), nil, parser.ParseComments|parser.SkipObjectResolution)
		if err != nil {
			t.Fatal(err)
		}
		files = append(files, file)
	}
	return files
}

// use is a selector, such as os.Getenv, in a function or else at the top level.
type use struct{ function, selector string }

// selectors returns those of p's files for every system, tests aside.
func (p pkg) selectors(t *testing.T) map[use]bool {
	t.Helper()
	names := slices.DeleteFunc(slices.Concat(p.GoFiles, p.IgnoredGoFiles), func(name string) bool { return strings.HasSuffix(name, "_test.go") })
	uses := map[use]bool{}
	for _, file := range p.parse(t, names) {
		for _, decl := range file.Decls {
			var function string
			if f, ok := decl.(*ast.FuncDecl); ok {
				function = f.Name.Name
			}
			for node := range ast.Preorder(decl) {
				if selector, ok := node.(*ast.SelectorExpr); ok {
					uses[use{function, types.ExprString(selector)}] = true
				}
			}
		}
	}
	return uses
}
