package sshx

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"path"
	"slices"
	"strconv"
	"strings"

	"github.com/aymanbagabas/go-udiff"

	"github.com/hostmcp/hostmcp/hostexec/sshx/internal/remote"
	"github.com/hostmcp/hostmcp/internal/text/fit"
	"github.com/hostmcp/hostmcp/internal/text/markers"
	"github.com/hostmcp/hostmcp/internal/text/termsafe"
	"github.com/hostmcp/hostmcp/internal/text/textfile"
	"github.com/hostmcp/hostmcp/masking"
	"github.com/hostmcp/hostmcp/policy"
	"github.com/hostmcp/hostmcp/policy/gate"
)

const (
	maxDiffLines = 200
	maxDiffBytes = 24 << 10
)

type putArgs struct {
	connectionArgs
	Path      string `json:"path" arg:"min=1,max=4096" jsonschema:"An absolute path. Its directory must exist."`
	Content   string `json:"content" jsonschema:"The whole new file, up to 512 KiB."`
	Mode      string `json:"mode,omitempty" arg:"numeric" jsonschema:"Octal, such as 644. Needed for a new file."`
	Backup    bool   `json:"backup" arg:"default=true"`
	DryRun    bool   `json:"dry_run,omitempty" jsonschema:"Only show the diff."`
	Verify    string `json:"verify_cmd,omitempty" arg:"max=500" jsonschema:"One configuration test, such as nginx -t, to run after the write."`
	Rollback  bool   `json:"rollback_on_failure" arg:"default=true"`
	Confirmed bool   `json:"confirmed,omitempty" jsonschema:"Says that the user wants this change."`
	encodingArg
}

type putResult struct {
	connectionResult
	Path          string      `json:"path"`
	RealPath      string      `json:"real_path,omitempty"`
	Exists        bool        `json:"exists"`
	OldSHA256     *string     `json:"old_sha256"`
	NewSHA256     string      `json:"new_sha256"`
	NewSize       int         `json:"new_size"`
	Current       *attributes `json:"current,omitempty"`
	Written       bool        `json:"written"`
	DryRun        bool        `json:"dry_run,omitempty"`
	VerifyPlanned string      `json:"verify_planned,omitempty"`
	Note          string      `json:"note,omitempty"`
	*writeResult
	Warnings      []string `json:"warnings,omitempty"`
	Diff          string   `json:"diff"`
	DiffTruncated bool     `json:"diff_truncated"`
}

// put is one file_put call.
type put struct {
	*hostCall
	in       putArgs
	requests []policy.Request
	change   remote.Change
	verify   []string // the test's words, if there is one
	// old is the old file as a read shows it, if there is one. Its Encoding is the new file's too.
	old maskedFile
	out putResult
}

func (b *Backend) preparePut(ctx context.Context, call *gate.Call, in putArgs) (plan gate.Plan, err error) {
	if in.Path, err = checkPath(in.Path); err != nil {
		return plan, err
	}
	if len(in.Content) > maxFileBytes {
		return plan, fmt.Errorf("%w: content is %d bytes, and the most is %d", gate.ErrLimit, len(in.Content), maxFileBytes)
	}
	encoding, err := in.lookUp()
	if err != nil {
		return plan, err
	}
	p := &put{in: in, change: remote.Change{KeepBackup: in.Backup}}
	if in.Mode != "" {
		mode, err := strconv.ParseUint(strings.TrimPrefix(in.Mode, "0o"), 8, 12)
		if err != nil {
			return plan, fmt.Errorf("%w: mode must be octal and at most 7777, such as 644", gate.ErrInvalid)
		}
		p.change.Mode = uint32(mode)
	}
	if p.hostCall, err = b.newHostCall(call, in.connectionArgs, policy.Request{Action: policy.SSHRead, Path: in.Path}); err != nil {
		return plan, err
	}
	if err := p.addRequests(in.Path); err != nil {
		return plan, err
	}
	if err := p.withFiles(ctx, p.readOldFile); err != nil {
		return plan, err
	}
	if err := p.encode(encoding); err != nil {
		return plan, err
	}
	if err := cmp.Or(p.planVerify(), p.checkMarkers()); err != nil {
		return plan, err
	}
	p.compare()
	return p.plan(), nil
}

// addRequests adds the requests for one of the file's paths. A diff shows the old file,
// so even a dry run is a read.
func (p *put) addRequests(name string) error {
	actions := []policy.Action{policy.SSHWrite, policy.SSHRead}
	if p.in.DryRun {
		actions = actions[1:]
	}
	for _, action := range actions {
		req := p.fileRequest(action, name)
		req.Confirmed = p.in.Confirmed
		if _, err := p.call.Decide(req); err != nil {
			return err
		}
		if !slices.ContainsFunc(p.requests, func(r policy.Request) bool { return r.Action == action && r.Path == name }) {
			p.requests = append(p.requests, req)
		}
	}
	return nil
}

// readOldFile finds the file that the path leads to, and reads it.
func (p *put) readOldFile(ctx context.Context, files *remote.Files) (err error) {
	c := &p.change
	if c.Path, err = files.Resolve(ctx, p.in.Path, p.addRequests); err != nil {
		return err
	}
	c.Old, err = files.Read(ctx, c.Path, maxFileBytes+1)
	switch {
	case errors.Is(err, fs.ErrNotExist):
		if err = files.CheckDir(ctx, path.Dir(c.Path)); err == nil && p.in.Mode == "" {
			err = fmt.Errorf("%w: %s does not exist, and a new file needs a mode, such as 644", gate.ErrInvalid, p.in.Path)
		}
		if err != nil {
			err = p.explainMissing(ctx, files, p.in.Path, err)
		}
	case err != nil:
	case len(c.Old.Content) > maxFileBytes:
		err = fmt.Errorf("%w: %s is larger than %d bytes, the most that can be replaced", gate.ErrLimit, p.in.Path, maxFileBytes)
	case p.in.Mode == "":
		c.Mode = c.Old.Mode
	}
	return err
}

// encode stores the content in the encoding in which the old file is read.
func (p *put) encode(encoding textfile.Encoding) error {
	masker := p.call.Masker().For(masking.Files)
	if p.change.Old != nil {
		p.old = maskFile(p.change.Old, encoding, masker)
		encoding = p.old.Encoding
	}
	p.old.Encoding = encoding
	if err := encoding.CheckReplacement(strings.NewReader(p.oldContent()), p.in.Content, masker); err != nil {
		return gate.Refuse(p.in.Path+": "+err.Error(), encoding.Remedy())
	}
	content, err := encoding.Encode(p.in.Content)
	if err != nil {
		return fmt.Errorf("%w: %w", gate.ErrInvalid, err)
	}
	if len(content) > maxFileBytes {
		return fmt.Errorf("%w: content is %d bytes as %s, and the most is %d", gate.ErrLimit, len(content), encoding, maxFileBytes)
	}
	p.change.Content = []byte(content)
	return nil
}

// checkMarkers refuses content that would overwrite a real value with a mask marker.
func (p *put) checkMarkers() error {
	// Use every masking rule, not only those for files: a command may have shown this file.
	set := markers.Of(p.call.Masker(), p.cfg.Home)
	set.Encoding = p.old.Encoding
	switch old, count := set.Tally(p.oldContent()), set.Count(string(p.change.Content)); {
	// What is binary in this encoding may have been read, and masked, in another.
	case old.Overwritten(count), count > 0 && p.old.Binary:
		return gate.Refuse(fmt.Sprintf("the content holds the mask marker %s, which would be written over a real value in %s", set.Names(), p.in.Path),
			"Change only the lines you need, with ssh_exec and sed -i, or ask the user to make the edit.")
	case old.Introduced(count):
		p.out.Warnings = append(p.out.Warnings, "the content holds the mask marker "+set.Names()+", which is written as it is")
	}
	return nil
}

func (p *put) oldContent() string {
	if p.change.Old == nil {
		return ""
	}
	return string(p.change.Old.Content)
}

// compare fills in the diff, hashes and sizes of the result, using only masked text.
func (p *put) compare() {
	masker, out := p.call.Masker().For(masking.Files), &p.out
	out.Path, out.RealPath = p.in.Path, realPathIfDifferent(p.change.Path, p.in.Path)
	out.NewSHA256, out.NewSize = hashOf(string(p.change.Content)), len(p.change.Content)
	if p.change.Old != nil {
		out.Exists, out.OldSHA256, out.Current = true, &p.old.hash, &p.old.attributes
	}
	if p.old.masked {
		out.Warnings = append(out.Warnings, "the file holds masked values, which this content replaces: "+
			"the diff cannot show whether they change, and old_sha256 and size are those of the masked text")
	}
	whole := diff(p.in.Path, p.old.text, masker.WithLearned(p.in.Content).String(p.in.Content))
	lines := strings.SplitAfterN(whole, "\n", maxDiffLines+1)
	out.Diff = fit.Start(strings.Join(lines[:min(len(lines), maxDiffLines)], ""), maxDiffBytes)
	out.DiffTruncated = len(out.Diff) < len(whole)
}

func diff(name, before, after string) string {
	if !textfile.IsUTF8(before) {
		return "The old file is binary or in another encoding, and is replaced whole.\n" + udiff.Unified("/dev/null", name, "", after)
	}
	return udiff.Unified(name, name, before, after)
}

func (p *put) plan() gate.Plan {
	plan := gate.Plan{Requests: p.requests, Output: masking.Files, Preview: "As " + p.loginChain(), Run: p.buildResult}
	old := p.change.Old
	switch {
	// Reporting "same content" would confirm a guess at a masked value, so such a
	// file is always written.
	case old != nil && !p.old.masked && bytes.Equal(old.Content, p.change.Content) && old.Mode == p.change.Mode:
		p.out.Note = "The file already has the same content, so nothing was written."
		plan.Requests = slices.DeleteFunc(plan.Requests, func(r policy.Request) bool { return r.Action != policy.SSHRead })
	case p.in.DryRun:
		p.out.DryRun, p.out.VerifyPlanned = true, p.in.Verify
	default:
		plan.Run, plan.Preview, plan.Binding = p.write, p.preview(), hashOf(p.oldContent())
		plan.Timeout = writeSteps * p.in.timeout()
	}
	return plan
}

func (p *put) buildResult(context.Context) (gate.Result, error) {
	p.out.connectionResult = p.result()
	notes := p.notes()
	notes["written"] = strconv.FormatBool(p.out.Written)
	if w := p.out.writeResult; w != nil && w.Backup != nil {
		notes["backup"] = *w.Backup
	}
	if w := p.out.writeResult; w != nil && w.RolledBack != nil {
		notes["verify_failed"], notes["rolled_back"] = "true", strconv.FormatBool(*w.RolledBack)
	}
	return gate.Result{Data: p.out, Notes: notes}, nil
}

// preview is for the human who approves: whole and unmasked, since a mask could
// hide what is being written.
func (p *put) preview() string {
	var text strings.Builder
	c := &p.change
	fmt.Fprintf(&text, "As %s, ", p.loginChain())
	switch {
	case c.Old == nil:
		fmt.Fprintf(&text, "create %q with mode %04o", c.Path, c.Mode)
	case c.Old.Mode != c.Mode:
		fmt.Fprintf(&text, "replace %q and change its mode from %04o to %04o", c.Path, c.Old.Mode, c.Mode)
	default:
		fmt.Fprintf(&text, "replace %q and keep its mode %04o", c.Path, c.Mode)
	}
	if c.Old != nil {
		fmt.Fprintf(&text, " (owner %d:%d)", c.Old.UID, c.Old.GID)
	}
	encoding := p.old.Encoding
	if !encoding.IsPlain() {
		fmt.Fprintf(&text, ", as %s", encoding)
	}
	if c.Old != nil && !c.KeepBackup {
		text.WriteString(", with no backup")
	}
	if p.verify != nil {
		fmt.Fprintf(&text, ", then run %q", p.in.Verify)
	}
	if p.verify != nil && !p.in.Rollback {
		text.WriteString(" and keep the file even if that fails")
	}
	// A line break in the name could pass for a line of the diff.
	name := termsafe.Argv([]string{c.Path})
	changes := diff(name, encoding.ForReview(p.oldContent()), encoding.ForReview(string(c.Content)))
	if changes == "" && p.oldContent() != string(c.Content) {
		changes = "The text stays the same, but not its bytes.\n"
	}
	return text.String() + ".\n" + cmp.Or(changes, "The content stays the same.\n")
}
