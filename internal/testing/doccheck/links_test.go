package doccheck

import (
	"fmt"
	"os"
	"path"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
)

func TestLinksResolve(t *testing.T) {
	link, code := regexp.MustCompile(`\]\(([^)\s]+)\)`), regexp.MustCompile("`[^`]*`")
	linked := map[string]bool{"README.md": true}
	pages := Pages(t)
	for _, page := range pages {
		for _, line := range page.Prose {
			for _, match := range link.FindAllStringSubmatch(code.ReplaceAllString(line.Text, ""), -1) {
				if strings.Contains(match[1], "://") {
					continue
				}
				file, anchor, _ := strings.Cut(match[1], "#")
				target := page.Path
				if file != "" {
					target = path.Join(path.Dir(page.Path), file)
					linked[target] = true
				}
				if _, err := os.Stat(filepath.Join(Root(), target)); err != nil {
					t.Errorf("%s:%d: there is no %s", page.Path, line.Number, target)
				} else if anchor != "" && !anchors(Read(t, target))[anchor] {
					t.Errorf("%s:%d: %s has no heading #%s", page.Path, line.Number, target, anchor)
				}
			}
		}
	}
	for _, page := range pages {
		if strings.HasPrefix(page.Path, "docs/") && !linked[page.Path] {
			t.Errorf("no page links to %s", page.Path)
		}
	}
}

func TestIndexListsEveryPage(t *testing.T) {
	index := read(t, "docs/README.md")
	for _, page := range Pages(t) {
		if name, ok := strings.CutPrefix(page.Path, "docs/"); ok && name != "README.md" && !strings.Contains(index, "]("+name+")") {
			t.Errorf("docs/README.md does not list %s", name)
		}
	}
}

// anchors names a page's headings as GitHub does.
func anchors(page Page) map[string]bool {
	dropped := regexp.MustCompile(`[^\p{L}\p{N} _-]`)
	names := map[string]bool{}
	for _, line := range page.Prose {
		if marks, heading, _ := strings.Cut(line.Text, " "); marks != "" && strings.Trim(marks, "#") == "" {
			base := strings.ReplaceAll(dropped.ReplaceAllString(strings.ToLower(heading), ""), " ", "-")
			name := base
			for n := 1; names[name]; n++ {
				name = fmt.Sprintf("%s-%d", base, n)
			}
			names[name] = true
		}
	}
	return names
}
