// Package review shows a human what a call will do to files, and then lets the
// call do only that.
package review

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"path"

	"github.com/hostmcp/hostmcp/dockerx/internal/containerfs"
	"github.com/hostmcp/hostmcp/internal/text/termsafe"
	"github.com/hostmcp/hostmcp/policy"
	"github.com/hostmcp/hostmcp/policy/gate"
)

var errNotApproved = errors.New("it has changed since it was approved; repeat the call to ask again")

// Effect is one thing that a call does to one real path.
type Effect struct {
	Kind   string // such as "new file"
	Path   string
	Detail string // follows the path in the preview
	Bytes  int64
	// Fingerprint covers what the approval is bound to but the preview does not show, such as the content.
	Fingerprint string
}

// Review holds a call to what a human was shown. The call's work is done twice:
// first as a rehearsal, which changes nothing and records each effect, and after
// the approval for real, when only recorded effects are let through. Both go
// through the same code, so the preview cannot drift from what is done.
//
// A call that needs no approval has a nil Review, which lets everything through.
type Review struct {
	rehearsal bool
	effects   map[[sha256.Size]byte]bool
	// digest is the hash of all effects in order, also of those that the preview only counts.
	digest  [sha256.Size]byte
	Preview Preview
}

// New returns nil unless the decision is to ask.
func New(decided policy.Effect) *Review {
	if decided != policy.Ask {
		return nil
	}
	return &Review{rehearsal: true, effects: map[[sha256.Size]byte]bool{}}
}

// Rehearsing reports whether the call must change nothing for now.
func (r *Review) Rehearsing() bool { return r != nil && r.rehearsal }

// Restart forgets what a rehearsal has recorded so far.
func (r *Review) Restart() {
	if r.Rehearsing() {
		*r = *New(policy.Ask)
	}
}

// Rehearse runs a plan without changing anything, and returns it with its
// effects shown in the preview and bound to the grant.
func (r *Review) Rehearse(ctx context.Context, plan gate.Plan) (gate.Plan, error) {
	if r == nil {
		return plan, nil
	}
	_, err := plan.Run(ctx)
	switch {
	case err == nil:
		plan.Preview += r.Preview.String()
	case ctx.Err() != nil:
		return gate.Plan{}, fmt.Errorf("there was not enough time to list the changes for approval, so make them in smaller parts: %w", err)
	case containerfs.IsFatal(ctx, err), errors.Is(err, containerfs.ErrTooMany):
		return gate.Plan{}, err
	default:
		// The error could tell the caller about a file that it may not see without
		// approval. It gets the error of the real run, which is judged in full.
		r.Restart()
		plan.Preview += "This call will change nothing, and is expected to fail: " + termsafe.Line(err.Error()) + "\n"
	}
	r.rehearsal = false
	plan.Binding += fmt.Sprintf(" %x", r.digest)
	return plan, nil
}

// Admit records an effect in a rehearsal. In the real run, it fails for one that was not recorded.
func (r *Review) Admit(e Effect) error {
	if r == nil {
		return nil
	}
	sum := sha256.Sum256(fmt.Appendf(nil, "%#v", e))
	switch {
	case r.effects[sum]:
	case r.rehearsal:
		r.effects[sum], r.digest = true, sha256.Sum256(append(r.digest[:], sum[:]...))
		r.Preview.add(e)
	default:
		return errNotApproved
	}
	return nil
}

// Perform calls change, which has the given effect, if that is admitted and this is no rehearsal.
func (r *Review) Perform(e Effect, change func() error) error {
	if err := r.Admit(e); err != nil || r.Rehearsing() {
		return err
	}
	return change()
}

// AdmitPath shows and binds where a path leads, if that is not where it says.
func (r *Review) AdmitPath(written, realPath string) error {
	written = path.Clean(written)
	if r == nil || written == realPath {
		return nil
	}
	return r.Admit(Effect{Kind: kindFollowed, Path: written, Detail: fmt.Sprintf(" leads to %q", realPath)})
}

// SymlinkEffect returns the effect of making a symlink.
func SymlinkEffect(link, target string) Effect {
	return Effect{Kind: KindSymlink, Path: link, Detail: fmt.Sprintf(" -> %q", target)}
}

// FileEffect returns the effect of giving a file new content.
func FileEffect(path string, exists bool, executable *bool) Effect {
	e := Effect{Kind: "new file", Path: path}
	if exists {
		e.Kind = "replaced file"
	}
	switch {
	case executable == nil:
	case *executable:
		e.Kind += ", executable"
	case exists:
		e.Kind += ", not executable"
	}
	return e
}

// WithContent adds the new content's size and fingerprint to an effect.
func (e Effect) WithContent(size int64, fingerprint string) Effect {
	e.Detail, e.Fingerprint, e.Bytes = fmt.Sprintf(" (%d bytes)", size), fingerprint, size
	return e
}

// Fingerprint hashes a list of texts.
func Fingerprint(texts ...string) string {
	hash := sha256.New()
	for _, text := range texts {
		fmt.Fprintf(hash, "%d %s", len(text), text)
	}
	return string(hash.Sum(nil))
}
