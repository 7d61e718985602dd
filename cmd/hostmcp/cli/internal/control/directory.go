package control

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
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

// Pending returns the open questions of every server, oldest first. An error
// names the servers that did not answer; the others' questions are still returned.
func (dir Directory) Pending(ctx context.Context) ([]gate.Question, error) {
	replies, err := dir.askAll(ctx, request{})
	questions := []gate.Question{}
	for _, r := range replies {
		questions = append(questions, r.Questions...)
	}
	slices.SortStableFunc(questions, func(a, b gate.Question) int { return a.Expires.Compare(b.Expires) })
	return questions, err
}

// Answer settles a question on whichever server holds it, or returns [ErrNotPending].
func (dir Directory) Answer(ctx context.Context, id string, answer gate.Answer) error {
	replies, err := dir.askAll(ctx, request{ID: id, Answer: answer})
	if slices.ContainsFunc(replies, func(r reply) bool { return r.Answered }) {
		return nil
	}
	return errors.Join(ErrNotPending, err)
}

func (dir Directory) askAll(ctx context.Context, req request) ([]reply, error) {
	entries, err := os.ReadDir(string(dir))
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, fmt.Errorf("find running servers: %w", err)
	}
	var replies []reply
	var errs []error
	for _, entry := range entries {
		if !strings.HasSuffix(entry.Name(), socketSuffix) {
			continue
		}
		path := filepath.Join(string(dir), entry.Name())
		switch r, err := ask(ctx, path, req); {
		case err == nil:
			replies = append(replies, r)
		case abandoned(err):
			if info, err := entry.Info(); err == nil && time.Since(info.ModTime()) > staleAfter {
				_ = os.Remove(path) // its server was killed
			}
		default:
			errs = append(errs, fmt.Errorf("the server at %s: %w", path, err))
		}
	}
	return replies, errors.Join(errs...)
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
