package hosttools

import (
	"context"
	"errors"
	"fmt"
	"io"
	"path/filepath"
	"strings"

	"github.com/hostmcp/hostmcp/internal/command/hostreply"
	"github.com/hostmcp/hostmcp/internal/files/atomicfile"
	"github.com/hostmcp/hostmcp/internal/files/realpath"
	"github.com/hostmcp/hostmcp/internal/text/fit"
	"github.com/hostmcp/hostmcp/internal/text/textfile"
	"github.com/hostmcp/hostmcp/masking"
	"github.com/hostmcp/hostmcp/policy/gate"
)

const (
	// A preview has this many lines, within this many bytes, from each end.
	previewLines = 20
	previewBytes = 4 << 10
	// replyRoom is what a reply may take beyond max_output_bytes.
	replyRoom = 2*previewBytes + 4<<10
	// minKeptBytes is the least that a job keeps for host_exec_status.
	minKeptBytes = 1 << 20
)

// overflow saves the output of one run to a file, if it turns out to be large.
type overflow struct {
	approver *Approver
	script   string
	masker   *masking.Masker

	// These are set when the run ends.
	size int64 // of the output, or 0 if it was small
	err  error
}

func (a *Approver) addOverflow(plan *gate.Plan, script string, masker *masking.Masker) {
	o := &overflow{approver: a, script: script, masker: masker}
	job, limit := plan.Job, a.config.MaxOutputBytes
	plan.MaxBytes, job.KeepBytes = limit+replyRoom, max(2*limit, minKeptBytes)
	job.Start = o.withSpools(job.Start)
	renderWhole := job.Render
	job.Render = func(out gate.JobOutput) gate.Result {
		body, file := hostreply.Body(out), o.shownPath()
		var notice string
		switch running := out.State == gate.JobRunning; {
		case running && len(body) > limit:
			notice = "The output is large, and will be saved to " + file + " when the script ends."
		case running || o.size == 0:
			return renderWhole(out)
		case o.err != nil && len(out.Combined) <= limit+replyRoom:
			return reply(script, out, fmt.Sprintf("The output could not be saved: %v.\n\nOutput:\n%s", o.err, body))
		case o.err != nil:
			notice = fmt.Sprintf("The output is large (%d bytes) and could not be saved: %v.\nRead it with host_exec_status: execution_id=%s", o.size, o.err, out.ID)
		default:
			notice = fmt.Sprintf("The output is large (%d bytes), so it was saved in the workspace.\nFile: %s", o.size, file)
		}
		return reply(script, out, notice+"\n\nPreview:\n"+preview(body))
	}
}

// withSpools wraps start so that it also spools the masked output, and saves it when the run ends.
func (o *overflow) withSpools(start starter) starter {
	return func(ctx context.Context, stdout, stderr io.Writer) (func() (int, error), error) {
		var out, errOut spool
		maskedOut, maskedErr := textfile.Encoding{}.NewWriter(&out, o.masker), textfile.Encoding{}.NewWriter(&errOut, o.masker)
		wait, err := start(ctx, io.MultiWriter(stdout, maskedOut), io.MultiWriter(stderr, maskedErr))
		if err != nil {
			return nil, err
		}
		return func() (int, error) {
			defer out.discard()
			defer errOut.discard()
			code, err := wait()
			_, _ = maskedOut.Close(), maskedErr.Close() // a spool keeps its error for its reader
			ending := ""
			if err == nil {
				ending = hostreply.ExitLabel(code)
			}
			o.save(&out, &errOut, ending)
			return code, err
		}, nil
	}
}

func (o *overflow) save(stdout, stderr *spool, ending string) {
	config := o.approver.config
	label := hostreply.StderrLabel(stdout.size > 0, stderr.size > 0)
	size := stdout.size + stderr.size + int64(len(label)+len(ending))
	if size <= int64(config.MaxOutputBytes) {
		return
	}
	o.size = size
	if o.err = errors.Join(stdout.err, stderr.err); o.err != nil {
		return
	}
	dir, err := o.approver.openDir(config.LargeOutputDir, true)
	if err != nil {
		o.err = err
		return
	}
	defer dir.Close()
	body := io.MultiReader(stdout.reader(), strings.NewReader(label), stderr.reader(), strings.NewReader(ending))
	o.err = atomicfile.Write(dir, o.fileName(), body, 0o644) // the sandbox may run as another user
}

func (o *overflow) fileName() string {
	return "hostmcp-" + strings.TrimSuffix(o.script, filepath.Ext(o.script)) + "-last.log"
}

// shownPath returns the file's path relative to the workspace, which the sandbox mounts elsewhere.
func (o *overflow) shownPath() string {
	config := o.approver.config
	path := filepath.Join(config.LargeOutputDir, o.fileName())
	if rel, err := filepath.Rel(config.Workspace, path); err == nil && realpath.Inside(config.Workspace, path) {
		return filepath.ToSlash(rel)
	}
	return path
}

// preview returns the first and last lines of body.
func preview(body string) string {
	first := strings.SplitAfter(fit.Start(body, previewBytes), "\n")
	start := strings.Join(first[:min(len(first), previewLines)], "")
	last := strings.SplitAfter(strings.TrimSuffix(fit.End(body[len(start):], previewBytes), "\n"), "\n")
	end := strings.Join(last[max(len(last)-previewLines, 0):], "")
	if len(start)+len(end) >= len(strings.TrimSuffix(body, "\n")) {
		return body
	}
	return strings.TrimSuffix(start, "\n") + "\n[...]\n" + end
}
