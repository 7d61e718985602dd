package sshx

import (
	"bytes"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"path"
	"slices"
	"strings"
	"time"

	"github.com/hostmcp/hostmcp/hostexec/sshx/internal/remote"
	"github.com/hostmcp/hostmcp/internal/files/lookalike"
	"github.com/hostmcp/hostmcp/internal/text/fit"
	"github.com/hostmcp/hostmcp/internal/text/textfile"
	"github.com/hostmcp/hostmcp/masking"
	"github.com/hostmcp/hostmcp/policy"
	"github.com/hostmcp/hostmcp/policy/gate"
)

const (
	//doc:limit Files | A file over SSH | A read is truncated, and a write is refused
	maxFileBytes = 512 << 10
	// readAhead is how much more is read than shown, so that a secret on the boundary is masked.
	readAhead = 64 << 10
	// jsonGrowth is the largest factor by which JSON escaping can grow a string.
	jsonGrowth = 6
)

// encodingArg is the argument of both file tools.
type encodingArg struct {
	Encoding string `json:"encoding,omitempty" jsonschema:"Such as latin1. Default UTF-8; a BOM overrides it."`
}

func (a encodingArg) lookUp() (textfile.Encoding, error) {
	encoding, err := textfile.Lookup(a.Encoding)
	if err != nil {
		return encoding, fmt.Errorf("%w: %w", gate.ErrInvalid, err)
	}
	return encoding, nil
}

type getArgs struct {
	connectionArgs
	Path     string `json:"path" arg:"min=1,max=4096" jsonschema:"An absolute path."`
	MaxBytes int    `json:"max_bytes" arg:"default=524288,min=1,max=524288,clamp"`
	encodingArg
}

type getResult struct {
	connectionResult
	Path     string `json:"path"`
	RealPath string `json:"real_path,omitempty"`
	attributes
	SHA256    string  `json:"sha256"`
	Truncated bool    `json:"truncated"`
	Masked    bool    `json:"masked,omitempty"`
	Note      string  `json:"note,omitempty"`
	Content   *string `json:"content"`
}

type attributes struct {
	Mode    string `json:"mode"`
	UID     uint32 `json:"uid"`
	GID     uint32 `json:"gid"`
	Size    int64  `json:"size"`
	ModTime string `json:"mtime"`
}

func attributesOf(f *remote.File) *attributes {
	return &attributes{Mode: fmt.Sprintf("%O", f.Mode), UID: f.UID, GID: f.GID, Size: f.Size, ModTime: f.ModTime.UTC().Format(time.RFC3339)}
}

// maskedFile is a file after masking. Every hash, size and diff in a result is computed from it,
// because one computed from the real bytes would let the caller test guesses at a masked value.
type maskedFile struct {
	attributes
	textfile.File
	decoded *textfile.Writer
	text    string
	masked  bool
	hash    string // of the file's own bytes if nothing is masked, and otherwise of text
}

func maskFile(f *remote.File, encoding textfile.Encoding, masker *masking.Masker) maskedFile {
	v := maskedFile{attributes: *attributesOf(f)}
	var text strings.Builder
	v.File, _ = encoding.Open(bytes.NewReader(f.Content)) // in memory, so neither this nor Copy can fail
	v.decoded = v.Encoding.NewWriter(&text, masker)
	_ = v.decoded.Copy(v.Content)
	v.text, v.hash = text.String(), hashOf(string(f.Content))
	if v.masked = v.text != v.Encoding.Decode(string(f.Content[v.Hole:])); v.masked {
		v.hash = hashOf(v.text)
		v.Size += int64(len(v.text) - len(f.Content))
	}
	return v
}

func hashOf(text string) string { return fmt.Sprintf("%x", sha256.Sum256([]byte(text))) }

// checkPath returns the clean form of a path that a file tool may be given.
func checkPath(name string) (string, error) {
	if !path.IsAbs(name) || strings.Contains(name, "\x00") || slices.Contains(strings.Split(name, "/"), "..") {
		return "", gate.Refuse(`path must be absolute, with no ".." and no NUL`, "Give the file's full path.")
	}
	return path.Clean(name), nil
}

func realPathIfDifferent(resolved, asked string) string {
	if resolved == asked {
		return ""
	}
	return resolved
}

func (b *Backend) prepareGet(_ context.Context, call *gate.Call, in getArgs) (gate.Plan, error) {
	name, err := checkPath(in.Path)
	if err != nil {
		return gate.Plan{}, err
	}
	encoding, err := in.lookUp()
	if err != nil {
		return gate.Plan{}, err
	}
	hc, err := b.newHostCall(call, in.connectionArgs, policy.Request{Action: policy.SSHRead, Path: name})
	if err != nil {
		return gate.Plan{}, err
	}
	return gate.Plan{
		Requests: []policy.Request{hc.fileRequest(policy.SSHRead, name)},
		Preview:  "As " + hc.loginChain(),
		Run:      func(ctx context.Context) (gate.Result, error) { return hc.get(ctx, name, encoding, in.MaxBytes) },
		Timeout:  in.timeout() + time.Second,
		Output:   masking.Files,
		MaxBytes: jsonGrowth*in.MaxBytes + call.MaxResultBytes(),
	}, nil
}

func (hc *hostCall) fileRequest(action policy.Action, name string) policy.Request {
	return policy.Request{Action: action, Target: hc.endpoint.Name, Path: name}
}

// resolveRead returns the real path of a file that the caller may read.
func (hc *hostCall) resolveRead(ctx context.Context, files *remote.Files, name string) (string, error) {
	return files.Resolve(ctx, name, func(path string) error { return hc.call.Check(hc.fileRequest(policy.SSHRead, path)) })
}

// explainMissing names a file that looks like the missing one, if the caller may read it.
func (hc *hostCall) explainMissing(ctx context.Context, files *remote.Files, missing string, notFound error) error {
	return lookalike.FS{Exists: files.Exists, Names: files.Names, Allowed: func(ctx context.Context, name string) bool {
		_, err := hc.resolveRead(ctx, files, name)
		return err == nil && hc.call.Check(hc.fileRequest(policy.SSHRead, name)) == nil
	}}.Explain(ctx, missing, notFound)
}

func (hc *hostCall) get(ctx context.Context, name string, encoding textfile.Encoding, maxBytes int) (gate.Result, error) {
	var resolved string
	var file *remote.File
	err := hc.withFiles(ctx, func(ctx context.Context, files *remote.Files) (err error) {
		if resolved, err = hc.resolveRead(ctx, files, name); err != nil {
			return err
		}
		// Always read the same amount, so that max_bytes cannot affect what is masked.
		if file, err = files.Read(ctx, resolved, maxFileBytes+readAhead); errors.Is(err, fs.ErrNotExist) {
			return hc.explainMissing(ctx, files, name, err)
		}
		return err
	})
	if err != nil {
		return gate.Result{}, err
	}
	seen := maskFile(file, encoding, hc.call.Masker().For(masking.Files))
	partial := len(file.Content) == maxFileBytes+readAhead
	if partial { // its end may be half a secret
		maxBytes = min(maxBytes, max(0, len(seen.text)-readAhead))
	}
	shown := fit.Start(seen.text, maxBytes)
	r := getResult{
		connectionResult: hc.result(), Path: name, RealPath: realPathIfDifferent(resolved, name), attributes: seen.attributes,
		SHA256: seen.hash, Truncated: partial || len(shown) < len(seen.text), Masked: seen.masked,
	}
	if seen.Binary { // which has no characters to keep whole
		shown = seen.text[:min(maxBytes, len(seen.text))]
	}
	if r.Truncated {
		r.SHA256 = hashOf(shown)
	}
	if seen.Binary || textfile.HasStrayNUL(strings.TrimRight(shown, "\x00")) {
		r.Note = "The file is binary, so its content is left out. If it is text that is not UTF-8, name its encoding, such as encoding=windows-1251."
		if partial && seen.Start == "" {
			r.Note = "The file starts with more NUL bytes than one read holds. If it is a log, read its end with ssh_exec and tail."
		}
		return gate.Result{Data: r, Notes: hc.notes()}, nil
	}
	notes := []string{seen.Note(), seen.decoded.Note(shown)}
	if seen.masked {
		notes = append(notes, "Some values are masked. The size and hash are those of the masked text, which file_put will not write back.")
	}
	r.Content, r.Note = new(textfile.Repair(shown)), strings.Join(slices.DeleteFunc(notes, func(note string) bool { return note == "" }), " ")
	return gate.Result{Data: r, Notes: hc.notes()}, nil
}
