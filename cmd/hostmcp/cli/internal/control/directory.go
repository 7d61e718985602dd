package control

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"iter"
	"net"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/hostmcp/hostmcp/policy/gate"
)

// staleAfter spares a socket whose server has bound it but does not listen yet.
const staleAfter = time.Minute

// Directory is the path of a directory of desks.
type Directory string

// Servers returns the status of every server, by project. An error names the
// servers that did not answer, and the others are still returned.
func (dir Directory) Servers(ctx context.Context) ([]Status, error) {
	replies, err := dir.askAll(ctx, request{})
	return statusesIn(replies), err
}

func statusesIn(replies []reply) []Status {
	servers := []Status{}
	for _, r := range replies {
		servers = append(servers, r.Status)
	}
	slices.SortFunc(servers, func(a, b Status) int { return cmp.Or(cmp.Compare(a.Project, b.Project), a.PID-b.PID) })
	return servers
}

// Pending returns the open questions of every server, oldest first, and errors as Servers does.
func (dir Directory) Pending(ctx context.Context) ([]Asked, error) {
	servers, err := dir.Servers(ctx)
	questions := []Asked{}
	for _, server := range servers {
		questions = append(questions, askedBy(server.Project, server.Questions)...)
	}
	slices.SortStableFunc(questions, func(a, b Asked) int { return a.Expires.Compare(b.Expires) })
	return questions, err
}

// Question returns an open question, or [ErrNotPending].
func (dir Directory) Question(ctx context.Context, id string) (Asked, error) {
	r, err := dir.askUntil(ctx, request{}, ErrNotPending, func(r reply) bool { return r.indexOf(id) >= 0 })
	if err != nil {
		return Asked{}, err
	}
	return Asked{r.Questions[r.indexOf(id)], r.Project}, nil
}

// Changes returns what awaits a review on every server, and errors as Servers does.
func (dir Directory) Changes(ctx context.Context) ([]Change, error) {
	replies, err := dir.askAll(ctx, request{Changes: true})
	return changesIn(replies), err
}

func changesIn(replies []reply) []Change {
	changes := []Change{}
	for _, r := range replies {
		changes = append(changes, r.Changes...)
	}
	slices.SortFunc(changes, func(a, b Change) int {
		return cmp.Or(cmp.Compare(a.Project, b.Project), cmp.Compare(a.Kind, b.Kind), cmp.Compare(a.Title, b.Title), cmp.Compare(a.ID, b.ID))
	})
	return slices.Compact(changes) // several servers may serve one project
}

// Answer settles a question on whichever server holds it, or returns [ErrNotPending].
func (dir Directory) Answer(ctx context.Context, id string, answer gate.Answer) error {
	if err := checkAnswer(answer); err != nil {
		return err
	}
	r, err := dir.tell(ctx, request{ID: id, Answer: answer}, ErrNotPending)
	if err == nil && r.Outdated() && answer.Reason != "" {
		return fmt.Errorf("the answer counts, but its reason was dropped, because %w", ErrOutdated)
	}
	return err
}

// RevokeGrant withdraws a grant, or returns [ErrNoGrant].
func (dir Directory) RevokeGrant(ctx context.Context, id, by string) error {
	_, err := dir.tell(ctx, request{RevokeGrant: id, Answer: gate.Answer{By: by}}, ErrNoGrant)
	return err
}

// CancelJob starts to stop a job, or returns [ErrNoJob].
func (dir Directory) CancelJob(ctx context.Context, id, by string) error {
	_, err := dir.tell(ctx, request{CancelJob: id, Answer: gate.Answer{By: by}}, ErrNoJob)
	return err
}

// Accept is [Desk.Accept] on one server that offers the change. The servers of
// one project all offer it, and would get in each other's way.
func (dir Directory) Accept(ctx context.Context, id, by string) error {
	question, _, _ := strings.Cut(id, afterQuestion)
	offering, err := dir.askUntil(ctx, request{Always: question, Changes: true}, ErrChanged, func(r reply) bool {
		return slices.ContainsFunc(r.Changes, func(c Change) bool { return c.ID == id })
	})
	if err != nil {
		return err
	}
	r, err := ask(ctx, offering.socket, request{Accept: id, Answer: gate.Answer{By: by}})
	if err != nil {
		return err
	}
	return r.result(ErrChanged)
}

// Always is [Desk.Always] on whichever server holds the question.
func (dir Directory) Always(ctx context.Context, id string) (Change, error) {
	r, err := dir.askUntil(ctx, request{Always: id}, ErrNotPending, func(r reply) bool {
		return r.Held && len(r.Changes) == 1 || r.Outdated() && r.indexOf(id) >= 0 // such a server lists its questions instead
	})
	switch {
	case err != nil:
		return Change{}, err
	case r.Outdated():
		return Change{Kind: RuleChange, Problem: ErrOutdated.Error()}, nil
	}
	return r.Changes[0], nil
}

// tell sends a request about an ID, and returns absent if no server holds that ID.
func (dir Directory) tell(ctx context.Context, req request, absent error) (reply, error) {
	r, err := dir.askUntil(ctx, req, absent, func(r reply) bool { return r.Held })
	if err != nil {
		return r, err
	}
	return r, r.result(absent)
}

// askUntil returns the first reply that is wanted, without waiting for the others.
func (dir Directory) askUntil(ctx context.Context, req request, absent error, wanted func(reply) bool) (reply, error) {
	errs := []error{absent}
	for r, err := range dir.replies(ctx, req) {
		if err == nil && wanted(r) {
			return r, nil
		}
		errs = append(errs, err)
	}
	return reply{}, errors.Join(errs...)
}

func (dir Directory) askAll(ctx context.Context, req request) (all []reply, err error) {
	for r, failure := range dir.replies(ctx, req) {
		if failure == nil {
			all = append(all, r)
		}
		err = errors.Join(err, failure)
	}
	return all, err
}

// replies asks all the servers at once, so that one that is suspended delays no other.
func (dir Directory) replies(ctx context.Context, req request) iter.Seq2[reply, error] {
	return func(yield func(reply, error) bool) {
		sockets, err := dir.sockets()
		if err != nil {
			yield(reply{}, err)
			return
		}
		ctx, cancel := context.WithCancel(ctx)
		defer cancel()
		results := make(chan exchanged, len(sockets))
		for _, socket := range sockets {
			go func() { results <- askOne(ctx, socket, req) }()
		}
		for range sockets {
			if got := <-results; !got.gone && !yield(got.reply, got.err) {
				return
			}
		}
	}
}

func (dir Directory) sockets() (paths []string, _ error) {
	entries, err := os.ReadDir(string(dir))
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, fmt.Errorf("find running servers: %w", err)
	}
	for _, entry := range entries {
		if strings.HasSuffix(entry.Name(), socketSuffix) {
			paths = append(paths, filepath.Join(string(dir), entry.Name()))
		}
	}
	return paths, nil
}

// exchanged is what came of asking one of the directory's servers.
type exchanged struct {
	reply reply
	err   error
	gone  bool // the socket has no server
}

func askOne(ctx context.Context, socket string, req request) exchanged {
	r, err := ask(ctx, socket, req)
	r.socket = socket
	switch {
	case abandoned(err):
		removeIfStale(socket)
		return exchanged{gone: true}
	case errors.Is(err, os.ErrDeadlineExceeded):
		err = fmt.Errorf("%s does not answer: if it is suspended, resume it", nameOf(socket))
	case err != nil:
		err = fmt.Errorf("%s: %w", nameOf(socket), err)
	}
	return exchanged{reply: r, err: err}
}

// nameOf names a socket's server by its label, if it has written one.
func nameOf(socket string) string {
	var label reply
	data, err := os.ReadFile(socket + labelSuffix)
	if err != nil || json.Unmarshal(data, &label) != nil || label.Version != protocolVersion {
		return "the server at " + socket
	}
	return fmt.Sprintf("the server of %s (process %d)", cmp.Or(label.Project, "no project"), label.PID)
}

// removeIfStale removes the files of a server that was killed.
func removeIfStale(socket string) {
	if info, err := os.Lstat(socket); err == nil && time.Since(info.ModTime()) > staleAfter {
		_, _ = os.Remove(socket+labelSuffix), os.Remove(socket)
	}
}

func abandoned(err error) bool {
	const windowsRefused = syscall.Errno(10061)
	return errors.Is(err, syscall.ECONNREFUSED) || errors.Is(err, windowsRefused) || errors.Is(err, fs.ErrNotExist)
}

func ask(ctx context.Context, path string, req request) (r reply, err error) {
	var conn net.Conn
	err = withAddress(path, func(address string) (err error) {
		conn, err = (&net.Dialer{Timeout: exchangeTimeout}).DialContext(ctx, "unix", address)
		return err
	})
	if err != nil {
		return r, err
	}
	defer conn.Close()
	defer context.AfterFunc(ctx, func() { _ = conn.Close() })()
	_ = conn.SetDeadline(time.Now().Add(exchangeTimeout))
	req.Version = protocolVersion
	if err := json.NewEncoder(conn).Encode(req); err != nil {
		return r, err
	}
	if err := json.NewDecoder(io.LimitReader(conn, maxReplyBytes)).Decode(&r); err != nil {
		return r, err
	}
	if r.Version != protocolVersion {
		return r, errors.New("it is another version of hostmcp: answer with that version")
	}
	return r, nil
}
