package dockerx

import (
	"context"
	"errors"
	"fmt"
	"path"
	"path/filepath"
	"strings"

	"github.com/aymanbagabas/go-udiff"

	"github.com/hostmcp/hostmcp/dockerx/internal/containerfs"
	"github.com/hostmcp/hostmcp/dockerx/internal/workspace"
	"github.com/hostmcp/hostmcp/policy"
	"github.com/hostmcp/hostmcp/policy/gate"
)

const (
	// maxDiffBytes bounds each side of the diff that a human is shown.
	maxDiffBytes = 1 << 20
	// appendContextBytes is how much of a file's end an addition is masked with.
	appendContextBytes = 64 << 10
)

// changeJudge is a pathJudge that also keeps a change from reaching, through a
// bind mount, the host's files that decide policy.
type changeJudge struct {
	pathJudge
	protection workspace.Protection
}

func (b *Backend) changeJudge(judge pathJudge) changeJudge {
	return changeJudge{judge, workspace.NewProtection(judge.call.Policy().Config(), b.config.ProtectedPaths)}
}

func (j changeJudge) check(realPath string) error {
	if err := j.pathJudge.check(realPath); err != nil {
		return err
	}
	return j.checkMounts(realPath)
}

func (j changeJudge) checkMounts(realPath string) error {
	for _, m := range j.need.Mounts {
		if containerfs.Within(m.Target, realPath) && j.protection.DecidesPolicy(filepath.Join(m.Source, strings.TrimPrefix(realPath, m.Target))) {
			return protected(realPath, "it decides policy on the host")
		}
	}
	return nil
}

func protected(name, why string) error {
	return gate.Refuse(name+" is protected: "+why, "Choose another place, or ask the user to make this change.")
}

// place returns where a path really leads, once that has been allowed.
func (j changeJudge) place(ctx context.Context, files containerfs.FS, path string) (containerfs.Node, error) {
	node, err := files.Resolve(ctx, path)
	if err != nil {
		return node, err
	}
	return node, j.check(node.Path)
}

// decide is check for what is only looked at, and so needs no human yet.
func (j pathJudge) decide(realPath string) error {
	j.need.Path = realPath
	_, err := j.call.Decide(j.need)
	return err
}

// edit is useFiles for changes.
func (b *Backend) edit(ctx context.Context, t *target, use func(*containerfs.Editor, changeJudge) error) error {
	return b.files.Edit(ctx, t.Container, func(editor *containerfs.Editor) error {
		judge, err := t.judge(ctx, editor)
		if err != nil {
			return err
		}
		return use(editor, b.changeJudge(judge))
	})
}

// editPlan is filePlan for a change that is reported with a fixed text.
func (b *Backend) editPlan(t *target, verb, done string, change func(context.Context, *containerfs.Editor, changeJudge) error) gate.Plan {
	return t.filePlan(verb, func(ctx context.Context) (gate.Result, error) {
		return gate.Result{Text: done}, b.edit(ctx, t, func(editor *containerfs.Editor, judge changeJudge) error {
			return change(ctx, editor, judge)
		})
	})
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
		plan := b.editPlan(t, "write", done, func(ctx context.Context, editor *containerfs.Editor, judge changeJudge) error {
			return writeFile(ctx, editor, judge, t.abs(in.Path), in)
		})
		if t.decision.Effect == policy.Ask {
			plan.Preview = b.previewWrite(ctx, t, in)
		}
		return plan, nil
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
	if markers := masks.count(in.Content); markers > 0 {
		var old tally
		if exists {
			if err := editor.Read(ctx, node.Path, judge.check, masks.tallyInto(&old)); err != nil {
				return err
			}
		}
		if in.Append {
			markers += old.raw
		}
		if err := masks.checkMarkers(in.Path, old, markers); err != nil {
			return err
		}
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

// previewWrite returns a diff, or the content alone where there can be none.
func (b *Backend) previewWrite(ctx context.Context, t *target, in writeArgs) string {
	if in.Append {
		return "Added at the end:\n" + in.Content
	}
	var old []byte
	err := b.useFiles(ctx, t, func(files containerfs.FS, judge pathJudge) (err error) {
		old, err = readWhole(ctx, files, t.abs(in.Path), judge.decide, maxDiffBytes)
		return err
	})
	if err != nil || len(in.Content) > maxDiffBytes {
		return "The whole new content:\n" + in.Content
	}
	return udiff.Unified(in.Path, in.Path, string(old), in.Content)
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
		return b.editPlan(t, "create", done, func(ctx context.Context, editor *containerfs.Editor, judge changeJudge) error {
			node, err := judge.place(ctx, editor, t.abs(in.Path))
			if err != nil {
				return err
			}
			return editor.MakeDirs(ctx, node.Path)
		}), nil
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
		return b.editPlan(t, "delete", done, func(ctx context.Context, editor *containerfs.Editor, judge changeJudge) error {
			return deletePath(ctx, editor, judge, t.abs(in.Path), in.Recursive)
		}), nil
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
	switch {
	case err != nil, node.Type == containerfs.Missing:
		return err
	case node.Type == containerfs.Denied:
		return node.Problem()
	case node.Type != containerfs.Dir:
		return editor.Remove(ctx, node.Path, false)
	case !recursive:
		return errors.New("it is a directory; pass recursive=true to delete it with all that it holds")
	}
	// A refusal waits for the walk to end, which keeps the shell for the next call.
	var refused error
	err = editor.Walk(ctx, node.Path, func(below containerfs.Node) error {
		if refused == nil {
			refused = judge.check(below.Path)
		}
		return nil
	})
	if err = errors.Join(refused, err); err != nil {
		return err
	}
	return editor.Remove(ctx, node.Path, true)
}
