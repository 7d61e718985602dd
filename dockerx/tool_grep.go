package dockerx

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"path"
	"strconv"
	"strings"
	"time"
	"unicode"

	"github.com/hostmcp/hostmcp/dockerx/internal/containerfs"
	"github.com/hostmcp/hostmcp/dockerx/internal/grep"
	"github.com/hostmcp/hostmcp/dockerx/internal/logs"
	"github.com/hostmcp/hostmcp/internal/text/textfile"
	"github.com/hostmcp/hostmcp/masking"
	"github.com/hostmcp/hostmcp/policy"
	"github.com/hostmcp/hostmcp/policy/gate"
)

const (
	// grepTime leaves the call time to answer with what has been found.
	grepTime = agentTimeout - 3*time.Second
	// maxListedPaths bounds each list of paths that a result reports on.
	maxListedPaths = 50
	// grepNoticeBytes is room for the notices that follow the matches.
	grepNoticeBytes = 1 << 10
)

var (
	errResultFull = errors.New("the result is full")
	errTimeIsUp   = errors.New("time is up")
)

type grepArgs struct {
	containerArg
	Pattern      string `json:"pattern" jsonschema:"A regular expression (RE2)"`
	Path         string `json:"path" arg:"default=."`
	Glob         string `json:"glob,omitempty" jsonschema:"Only these files, such as *.go; !node_modules leaves some out"`
	IgnoreCase   bool   `json:"ignore_case,omitempty"`
	FixedStrings bool   `json:"fixed_strings,omitempty"`
	WordRegexp   bool   `json:"word_regexp,omitempty"`
	Invert       bool   `json:"invert,omitempty"`
	MaxResults   int    `json:"max_results,omitempty" arg:"min=1" jsonschema:"Per file"`
}

func (b *Backend) dockerGrep() gate.Tool {
	return agentTool(b, gate.ToolInfo{
		Name: "docker_grep", Action: policy.FileRead, ReadOnly: true, Idempotent: true,
		Description: "Search a file or a tree in a container. Blocked and binary files are left out, and masked values never match.",
	}, func(ctx context.Context, call *gate.Call, in grepArgs) (gate.Plan, error) {
		search, err := grep.New(grep.Options{
			Pattern: in.Pattern, Glob: in.Glob, MaxResults: in.MaxResults,
			IgnoreCase: in.IgnoreCase, Fixed: in.FixedStrings, WholeWords: in.WordRegexp, Inverse: in.Invert,
		})
		if err != nil {
			return gate.Plan{}, invalid(err)
		}
		t, err := b.resolveFile(ctx, call, in.Container, policy.FileRead, cmp.Or(in.Path, "."))
		if err != nil {
			return gate.Plan{}, err
		}
		plan := t.filePlan("search", func(ctx context.Context) (result gate.Result, err error) {
			ctx, cancel := context.WithTimeoutCause(ctx, grepTime, errTimeIsUp)
			defer cancel()
			err = b.useFiles(ctx, t, func(files containerfs.FS, judge pathJudge) (err error) {
				s := &treeSearch{search: search, files: files, judge: judge, given: t.request.Path}
				result, err = s.run(ctx, t.abs(t.request.Path))
				if err == nil && len(s.matches) == 0 && in.FixedStrings && logs.LooksLikeRegex(in.Pattern) {
					result.Text += "\n[Without fixed_strings, the pattern would be a regular expression.]"
				}
				return err
			})
			return result, err
		})
		plan.Output = masking.Files
		return plan, nil
	})
}

// treeSearch is one run of docker_grep.
type treeSearch struct {
	search *grep.Search
	files  containerfs.FS
	judge  pathJudge
	given  string // the root as the caller wrote it
	root   containerfs.Node

	matches    []byte
	unreadable pathList
	undecoded  bool // a matching line has bytes that do not decode
}

func (s *treeSearch) run(ctx context.Context, start string) (gate.Result, error) {
	var err error
	if s.root, err = readableRoot(ctx, s.files, s.judge, nil, start); err != nil {
		return gate.Result{}, err
	}
	var notice string
	switch err := containerfs.VisitTree(ctx, s.files, s.root, s.wants, func(item containerfs.Item) error { return s.visit(ctx, item) }); {
	case errors.Is(err, errResultFull):
		notice = "\n[There are more matches than fit. Narrow the search with path, glob or max_results.]"
	case errors.Is(err, errTimeIsUp):
		notice = fmt.Sprintf("\n[The search was stopped after %s. Narrow it with path or glob.]", grepTime)
	case err != nil:
		return gate.Result{}, err
	}
	if s.undecoded {
		notice += "\n[U+FFFD stands for bytes that do not decode. If a file is not UTF-8, read it with docker_read_file and encoding.]"
	}
	notice += s.unreadable.show("Could not be read")
	if len(s.matches) == 0 {
		return gate.Result{Text: "(no matches)" + notice, IsError: notice != ""}, nil
	}
	return gate.Result{Text: strings.TrimSuffix(string(s.matches), "\n") + notice}, nil
}

func isKernelTree(path string) bool { return path == "/proc" || path == "/sys" || path == "/dev" }

// below returns a path relative to the root that holds it.
func below(root containerfs.Node, path string) string {
	return strings.TrimPrefix(strings.TrimPrefix(path, root.Path), "/")
}

func (s *treeSearch) wants(node containerfs.Node) bool {
	switch {
	case node == s.root:
		return true
	case node.Type == containerfs.Link, node.Type == containerfs.Special, node.Type == containerfs.Device, isKernelTree(node.Path):
		return false
	case node.Type == containerfs.File && !s.search.Selects(below(s.root, node.Path)):
		return false
	}
	return s.judge.checkReadable(nil, node) == nil
}

func (s *treeSearch) visit(ctx context.Context, item containerfs.Item) error {
	if ctx.Err() != nil {
		return context.Cause(ctx)
	}
	name := showName(strings.TrimSuffix(s.given, "/") + "/" + below(s.root, item.Path))
	var err error
	switch before := len(s.matches); item.Type {
	case containerfs.Dir, containerfs.Missing:
	case containerfs.File:
		var stopped error
		if err = item.Read(ctx, s.files, func(content io.Reader) error {
			stopped = s.scan(name, content)
			if errors.Is(stopped, errResultFull) || errors.Is(stopped, grep.ErrEnough) {
				return nil // Read must still confirm what it gave
			}
			return stopped
		}); err != nil {
			s.matches = s.matches[:before]
		} else if errors.Is(stopped, errResultFull) {
			return stopped
		}
	default:
		err = item.Problem()
	}
	if item.Path == s.root.Path || containerfs.IsFatal(ctx, err) {
		return err
	}
	if err != nil && !errors.Is(err, textfile.ErrBinary) {
		s.unreadable.add(name, err)
	}
	return nil
}

func (s *treeSearch) scan(name string, content io.Reader) error {
	file, err := textfile.Encoding{}.Open(content)
	if err != nil {
		return err
	}
	if file.Binary {
		return textfile.ErrBinary
	}
	name += ":"
	if s.root.Type == containerfs.File {
		name = ""
	}
	room := s.judge.call.MaxResultBytes() - grepNoticeBytes
	var masked *textfile.Writer
	scanner := s.search.Scanner(func(number int, line string) error {
		s.undecoded = s.undecoded || masked.Note(line) != ""
		line = fmt.Sprintf("%s%d:%s\n", name, number, textfile.Repair(line))
		if len(s.matches) > 0 && len(s.matches)+len(line) > room {
			return errResultFull
		}
		s.matches = append(s.matches, line...)
		return nil
	})
	masked = file.Encoding.NewWriter(scanner, s.judge.call.Masker().For(masking.Files))
	if err := masked.Copy(file.Content); err != nil {
		return err
	}
	return scanner.Close()
}

// showName quotes a name that would not stay on its line.
func showName(name string) string {
	if strings.ContainsFunc(name, unicode.IsControl) {
		return strconv.Quote(name)
	}
	return name
}

// pathList is a part of a result that names paths, each perhaps with a reason.
type pathList struct {
	lines []string
	count int
}

func (l *pathList) add(name string, why error) {
	l.count++
	if l.count > maxListedPaths {
		return
	}
	name = showName(path.Clean(name))
	if refusal, ok := errors.AsType[*gate.Error](why); ok && refusal.Decision.Blocked != nil {
		name += " (blocked by " + refusal.Decision.Blocked.Pattern + ")"
	} else if ok {
		name += " (" + refusal.Decision.Reason + ")"
	} else if why != nil {
		name += " (" + why.Error() + ")"
	}
	l.lines = append(l.lines, name)
}

func (l *pathList) show(heading string) string {
	if l.count == 0 {
		return ""
	}
	text := fmt.Sprintf("\n%s (%d):\n  %s", heading, l.count, strings.Join(l.lines, "\n  "))
	if more := l.count - len(l.lines); more > 0 {
		text += fmt.Sprintf("\n  and %d more", more)
	}
	return text
}
