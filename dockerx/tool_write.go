package dockerx

import (
	"context"
	"errors"
	"fmt"
	"path"
	"slices"
	"strings"

	"github.com/hostmcp/hostmcp/dockerx/internal/containerfs"
	"github.com/hostmcp/hostmcp/dockerx/internal/review"
	"github.com/hostmcp/hostmcp/internal/text/markers"
	"github.com/hostmcp/hostmcp/policy"
	"github.com/hostmcp/hostmcp/policy/gate"
)

// appendContextBytes is how much of a file's end an addition is masked with.
const appendContextBytes = 64 << 10

// edit is useFiles for changes.
func (b *Backend) edit(ctx context.Context, t *target, r *review.Review, use func(*containerfs.Editor, changeJudge) error) error {
	return b.files.Edit(ctx, t.Container, func(editor *containerfs.Editor) error {
		judge, err := t.judge(ctx, editor)
		if err != nil {
			return err
		}
		return use(editor, b.changeJudge(judge, r))
	})
}

// editPlan is filePlan for a change that is reported with a fixed text.
func (b *Backend) editPlan(ctx context.Context, t *target, verb, done string, change func(context.Context, *containerfs.Editor, changeJudge) error) (gate.Plan, error) {
	r := review.New(t.decision.Effect)
	return r.Rehearse(ctx, t.filePlan(verb, func(ctx context.Context) (gate.Result, error) {
		return gate.Result{Text: done}, b.edit(ctx, t, r, func(editor *containerfs.Editor, judge changeJudge) error {
			return change(ctx, editor, judge)
		})
	}))
}

// checkFileFits says why a regular file cannot be written at node.
func checkFileFits(node containerfs.Node) error {
	switch node.Type {
	case containerfs.File, containerfs.Missing:
		return nil
	case containerfs.Dir:
		return errors.New("it is a directory")
	}
	return node.Problem()
}

type writeArgs struct {
	pathArgs
	Content    string `json:"content" arg:"audit=length" jsonschema:"Up to 5 MiB"`
	Append     bool   `json:"append,omitempty"`
	CreateDirs bool   `json:"create_dirs" arg:"default=true" jsonschema:"Make missing parent directories"`
}

func (b *Backend) dockerWriteFile() gate.Tool {
	return agentTool(b, gate.ToolInfo{
		Name: "docker_write_file", Action: policy.FileWrite, Destructive: true,
		Description: "Write or append to a file in a running container, as its user. An existing file keeps its mode and owner.",
	}, func(ctx context.Context, call *gate.Call, in writeArgs) (gate.Plan, error) {
		if err := checkSize("content", in.Content, "append it in parts, or use docker_cp_to"); err != nil {
			return gate.Plan{}, err
		}
		if strings.HasSuffix(in.Path, "/") {
			return gate.Plan{}, invalid(errors.New("the path ends in /, so it names a directory"))
		}
		t, err := b.resolveFile(ctx, call, in.Container, policy.FileWrite, in.Path)
		if err != nil {
			return gate.Plan{}, err
		}
		verb := "Wrote"
		if in.Append {
			verb = "Appended to"
		}
		done := fmt.Sprintf("%s %s:%s (%d bytes)", verb, t.Name, in.Path, len(in.Content))
		return b.editPlan(ctx, t, "write", done, func(ctx context.Context, editor *containerfs.Editor, judge changeJudge) error {
			return writeFile(ctx, editor, judge, t.abs(in.Path), in)
		})
	})
}

func writeFile(ctx context.Context, editor *containerfs.Editor, judge changeJudge, path string, in writeArgs) error {
	node, err := judge.place(ctx, editor, path)
	if err == nil {
		err = checkFileFits(node)
	}
	if err != nil {
		return err
	}
	masks, exists := fileMasks(judge.call), node.Type == containerfs.File
	if count := masks.Count(in.Content); count > 0 {
		var old markers.Tally
		if exists {
			if err := editor.Read(ctx, node.Path, judge.check, masks.tallyInto(&old)); err != nil {
				return err
			}
		}
		err := masks.checkReplacement(in.Path, old, count)
		if in.Append {
			err = masks.checkChange(in.Path, old, old.Raw+count)
		}
		if err != nil {
			return err
		}
	}
	if err := reviewWrite(ctx, editor, judge, node, in); err != nil || judge.review.Rehearsing() {
		return err
	}
	if !in.Append || !exists {
		return editor.Apply(ctx, containerfs.Change{Path: node.Path, Content: containerfs.Text(in.Content), Parents: in.CreateDirs})
	}
	tail, err := editor.Tail(ctx, node.Path, appendContextBytes)
	if err == nil {
		err = masks.checkAppend(in.Path, tail, in.Content)
	}
	if err != nil {
		return err
	}
	return editor.Append(ctx, node.Path, containerfs.Text(in.Content))
}

// reviewWrite admits a write to node, together with the content that it replaces.
func reviewWrite(ctx context.Context, editor *containerfs.Editor, judge changeJudge, node containerfs.Node, in writeArgs) error {
	r, exists := judge.review, node.Type == containerfs.File
	if r == nil {
		return nil
	}
	e := review.FileEffect(node.Path, exists, nil)
	var old []byte
	var unreadable error // such a file can still be replaced, but has no diff
	switch {
	case exists && in.Append: // what the file holds is not bound, since a log keeps growing
		e.Kind = "added at the end of"
	case exists:
		old, unreadable = readWhole(ctx, editor, node.Path, judge.check, review.MaxDiffBytes)
	}
	if r.Rehearsing() {
		r.Preview.Source = in.Content
		if unreadable == nil {
			r.Preview.AddDiff(node.Path, string(old), in.Content)
		} else {
			r.Preview.OmitDiff(node.Path)
		}
	}
	return r.Admit(e.WithContent(int64(len(in.Content)), review.Fingerprint(string(old))))
}

func (b *Backend) dockerMkdir() gate.Tool {
	return agentTool(b, gate.ToolInfo{
		Name: "docker_mkdir", Action: policy.FileWrite, Idempotent: true,
		Description: "Make a directory and its parents in a running container.",
	}, func(ctx context.Context, call *gate.Call, in pathArgs) (gate.Plan, error) {
		t, err := b.resolveFile(ctx, call, in.Container, policy.FileWrite, in.Path)
		if err != nil {
			return gate.Plan{}, err
		}
		done := fmt.Sprintf("Created directory %s:%s", t.Name, in.Path)
		return b.editPlan(ctx, t, "create", done, func(ctx context.Context, editor *containerfs.Editor, judge changeJudge) error {
			node, err := judge.place(ctx, editor, t.abs(in.Path))
			if err != nil {
				return err
			}
			return judge.review.Perform(review.Effect{Kind: review.KindDirectory, Path: node.Path}, func() error { return editor.MakeDirs(ctx, node.Path) })
		})
	})
}

type deleteArgs struct {
	pathArgs
	Recursive bool `json:"recursive,omitempty" jsonschema:"Needed for a directory"`
}

func (b *Backend) dockerDelete() gate.Tool {
	return agentTool(b, gate.ToolInfo{
		Name: "docker_delete", Action: policy.FileDelete, Destructive: true, Idempotent: true,
		Description: "Delete a file, a link or a directory in a running container. A tree that holds a blocked path is left whole.",
	}, func(ctx context.Context, call *gate.Call, in deleteArgs) (gate.Plan, error) {
		t, err := b.resolveFile(ctx, call, in.Container, policy.FileDelete, in.Path)
		if err == nil {
			err = checkNotRoot(path.Clean(t.abs(in.Path)))
		}
		if err != nil {
			return gate.Plan{}, err
		}
		done := "Deleted " + in.Path + "."
		if in.Recursive {
			done = "Deleted " + in.Path + " recursively."
		}
		return b.editPlan(ctx, t, "delete", done, func(ctx context.Context, editor *containerfs.Editor, judge changeJudge) error {
			return deletePath(ctx, editor, judge, t.abs(in.Path), in.Recursive)
		})
	})
}

func checkNotRoot(path string) error {
	if path == "/" {
		return gate.Refuse("the root directory is never deleted", "Name what is to go.")
	}
	return nil
}

func deletePath(ctx context.Context, editor *containerfs.Editor, judge changeJudge, path string, recursive bool) error {
	node, err := editor.Locate(ctx, path)
	if err == nil {
		err = errors.Join(checkNotRoot(node.Path), judge.check(node.Path))
	}
	r := judge.review
	if err == nil {
		err = r.AdmitPath(path, node.Path)
	}
	switch {
	case err != nil, node.Type == containerfs.Missing:
		return err
	case node.Type == containerfs.Denied:
		return node.Problem()
	case node.Type != containerfs.Dir:
		return r.Perform(deletion(node), func() error { return editor.Remove(ctx, node.Path, false) })
	case !recursive:
		return errors.New("it is a directory; pass recursive=true to delete it with all that it holds")
	}
	// A refusal waits for the walk to end, which keeps the shell for the next call.
	var refused error
	tree := []containerfs.Node{node}
	err = editor.Walk(ctx, node.Path, func(below containerfs.Node) error {
		if refused == nil {
			refused = judge.check(below.Path)
		}
		if r != nil {
			tree = append(tree, below)
		}
		return nil
	})
	if err = errors.Join(refused, err); err != nil {
		return err
	}
	slices.SortFunc(tree, func(a, b containerfs.Node) int { return strings.Compare(a.Path, b.Path) })
	for _, entry := range tree {
		if err := r.Admit(deletion(entry)); err != nil {
			return err
		}
	}
	if r.Rehearsing() {
		return nil
	}
	return editor.Remove(ctx, node.Path, true)
}

func deletion(node containerfs.Node) review.Effect {
	e := review.Effect{Kind: "deleted file", Path: node.Path}
	switch node.Type {
	case containerfs.Dir:
		e.Kind = "deleted " + review.KindDirectory
	case containerfs.Link:
		e.Kind = "deleted " + review.KindSymlink
	}
	return e
}
