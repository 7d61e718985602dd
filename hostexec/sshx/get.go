package sshx

import (
	"context"
	"crypto/sha256"
	"fmt"
	"path"
	"slices"
	"strings"
	"time"

	"github.com/hostmcp/hostmcp/hostexec/sshx/internal/remote"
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

type getArgs struct {
	connectionArgs
	Path     string `json:"path" arg:"min=1,max=4096" jsonschema:"An absolute path."`
	MaxBytes int    `json:"max_bytes" arg:"default=524288,min=1,max=524288,clamp"`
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
	text   string
	masked bool
}

func maskFile(f *remote.File, masker *masking.Masker) maskedFile {
	v := maskedFile{attributes: *attributesOf(f), text: masker.String(string(f.Content))}
	v.masked = v.text != string(f.Content)
	v.Size += int64(len(v.text) - len(f.Content))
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
	hc, err := b.newHostCall(call, in.connectionArgs, policy.Request{Action: policy.SSHRead, Path: name})
	if err != nil {
		return gate.Plan{}, err
	}
	return gate.Plan{
		Requests: []policy.Request{hc.fileRequest(policy.SSHRead, name)},
		Preview:  "As " + hc.loginChain(),
		Run:      func(ctx context.Context) (gate.Result, error) { return hc.get(ctx, name, in.MaxBytes) },
		Timeout:  in.timeout() + time.Second,
		Output:   masking.Files,
		MaxBytes: jsonGrowth*in.MaxBytes + call.MaxResultBytes(),
	}, nil
}

func (hc *hostCall) fileRequest(action policy.Action, name string) policy.Request {
	return policy.Request{Action: action, Target: hc.endpoint.Name, Path: name}
}

func (hc *hostCall) get(ctx context.Context, name string, maxBytes int) (gate.Result, error) {
	var resolved string
	var file *remote.File
	err := hc.withFiles(ctx, func(ctx context.Context, files *remote.Files) (err error) {
		resolved, err = files.Resolve(ctx, name, func(path string) error { return hc.call.Check(hc.fileRequest(policy.SSHRead, path)) })
		if err == nil {
			// Always read the same amount, so that max_bytes cannot affect what is masked.
			file, err = files.Read(ctx, resolved, maxFileBytes+readAhead)
		}
		return err
	})
	if err != nil {
		return gate.Result{}, err
	}
	seen := maskFile(file, hc.call.Masker().For(masking.Files))
	if len(file.Content) == maxFileBytes+readAhead { // its end may be half a secret
		maxBytes = min(maxBytes, max(0, len(seen.text)-readAhead))
	}
	shown := seen.text[:min(maxBytes, len(seen.text))]
	if whole := fit.Start(seen.text, maxBytes); textfile.IsUTF8(whole) {
		shown = whole
	}
	r := getResult{
		connectionResult: hc.result(), Path: name, RealPath: realPathIfDifferent(resolved, name), attributes: seen.attributes,
		SHA256: hashOf(shown), Truncated: int64(len(shown)) < seen.Size, Masked: seen.masked, Content: &shown,
	}
	switch {
	case !textfile.IsUTF8(shown):
		r.Content, r.Note = nil, "The file is binary, or not UTF-8, so its content is left out."
	case seen.masked:
		r.Note = "Some values are masked. The size and hash are those of the masked text, which file_put will not write back."
	}
	return gate.Result{Data: r, Notes: hc.notes()}, nil
}
