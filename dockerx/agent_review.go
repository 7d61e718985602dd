package dockerx

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"path"

	"github.com/hostmcp/hostmcp/dockerx/internal/containerfs"
	"github.com/hostmcp/hostmcp/internal/termsafe"
	"github.com/hostmcp/hostmcp/policy"
	"github.com/hostmcp/hostmcp/policy/gate"
)

var errNotApproved = errors.New("it has changed since it was approved; repeat the call to ask again")

// effect is one thing that a call does to one real path.
type effect struct {
	kind   string // such as "new file"
	path   string
	detail string // follows the path in the preview
	bytes  int64
	// fingerprint stands for what is bound but not spelled out, such as the content.
	fingerprint string
}

// review holds a call to what a human was shown. The call's work is done twice:
// first as a rehearsal, which changes nothing and records each effect, and after
// the approval for real, when only recorded effects are let through. Both go
// through the same code, so the preview cannot drift from what is done.
//
// A call that needs no approval has a nil review, which lets everything through.
type review struct {
	rehearsal bool
	effects   map[[sha256.Size]byte]bool
	// digest is the hash of all effects in order, also of those that the preview only counts.
	digest  [sha256.Size]byte
	preview changePreview
}

// newReview returns nil unless the decision is to ask.
func newReview(decided policy.Effect) *review {
	if decided != policy.Ask {
		return nil
	}
	return &review{rehearsal: true, effects: map[[sha256.Size]byte]bool{}}
}

func (r *review) rehearsing() bool { return r != nil && r.rehearsal }

// restart forgets what a rehearsal has recorded so far.
func (r *review) restart() {
	if r.rehearsing() {
		*r = *newReview(policy.Ask)
	}
}

// rehearse runs a plan without changing anything, and returns it with its
// effects shown in the preview and bound to the grant.
func (r *review) rehearse(ctx context.Context, plan gate.Plan) (gate.Plan, error) {
	if r == nil {
		return plan, nil
	}
	_, err := plan.Run(ctx)
	switch {
	case err == nil:
		plan.Preview += r.preview.String()
	case ctx.Err() != nil:
		return gate.Plan{}, fmt.Errorf("there was not enough time to list the changes for approval, so make them in smaller parts: %w", err)
	case endsWalk(ctx, err), errors.Is(err, containerfs.ErrTooMany):
		return gate.Plan{}, err
	default:
		// The error could tell the caller about a file that it may not see without
		// approval. It gets the error of the real run, which is judged in full.
		r.restart()
		plan.Preview += "This call will change nothing, and is expected to fail: " + termsafe.Line(err.Error()) + "\n"
	}
	r.rehearsal = false
	plan.Binding += fmt.Sprintf(" %x", r.digest)
	return plan, nil
}

// admit records an effect in a rehearsal. In the real run, it fails for one that was not recorded.
func (r *review) admit(e effect) error {
	if r == nil {
		return nil
	}
	sum := sha256.Sum256(fmt.Appendf(nil, "%#v", e))
	switch {
	case r.effects[sum]:
	case r.rehearsal:
		r.effects[sum], r.digest = true, sha256.Sum256(append(r.digest[:], sum[:]...))
		r.preview.add(e)
	default:
		return errNotApproved
	}
	return nil
}

// perform calls change, which has the given effect, if that is admitted and this is no rehearsal.
func (r *review) perform(e effect, change func() error) error {
	if err := r.admit(e); err != nil || r.rehearsing() {
		return err
	}
	return change()
}

// admitPath shows and binds where a path leads, if that is not where it says.
func (r *review) admitPath(written, realPath string) error {
	if written = path.Clean(written); r == nil || written == realPath {
		return nil
	}
	return r.admit(effect{kind: kindFollowed, path: written, detail: fmt.Sprintf(" leads to %q", realPath)})
}

// judge returns j's check. A rehearsal comes before the approval, so only a denial stops it.
func (r *review) judge(j pathJudge) containerfs.Judge {
	if r.rehearsing() {
		return j.decide
	}
	return j.check
}

// fileEffect returns the effect of giving a file new content.
func fileEffect(path string, exists bool, executable *bool) effect {
	e := effect{kind: "new file", path: path}
	if exists {
		e.kind = "replaced file"
	}
	switch {
	case executable == nil:
	case *executable:
		e.kind += ", executable"
	case exists:
		e.kind += ", not executable"
	}
	return e
}

// holding adds the new content's size and fingerprint to an effect.
func (e effect) holding(size int64, fingerprint string) effect {
	e.detail, e.fingerprint, e.bytes = fmt.Sprintf(" (%d bytes)", size), fingerprint, size
	return e
}

func fingerprintOf(texts ...string) string {
	hash := sha256.New()
	for _, text := range texts {
		fmt.Fprintf(hash, "%d %s", len(text), text)
	}
	return string(hash.Sum(nil))
}
