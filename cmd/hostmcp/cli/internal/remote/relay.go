package remote

import (
	"bufio"
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"sync"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
)

// maxRelayedCalls bounds the calls that a relay has under way.
const maxRelayedCalls = 128

// relay is the agent's side of [Endpoint.Relay].
type relay struct {
	server *upstream
	report func(error)
	stop   context.CancelCauseFunc

	writing sync.Mutex
	out     io.Writer

	mu      sync.Mutex
	calls   map[jsonrpc.ID]context.CancelFunc
	pending sync.WaitGroup
}

// Relay passes MCP messages, one a line, between an agent and the server. It
// returns once in has ended and every call has been answered.
//
// A call that finds the server down waits for it, up to the endpoint's timeout.
// One that was cut off part-way is never sent again, since it may have run.
// Either failure answers that call alone, and also goes to report.
func (e Endpoint) Relay(ctx context.Context, in io.Reader, out io.Writer, report func(error)) error {
	ctx, stop := context.WithCancelCause(ctx)
	defer stop(nil)
	r := &relay{report: report, stop: stop, out: out, calls: map[jsonrpc.ID]context.CancelFunc{}}
	r.server = &upstream{endpoint: e, transport: e.transport(false), deliver: r.write}
	defer r.server.close(ctx)

	// Subscriptions have no end of their own, so they end with the input.
	whileOpen, inputEnded := context.WithCancel(ctx)
	err := r.read(ctx, whileOpen, in)
	inputEnded()
	r.pending.Wait()
	if ctx.Err() != nil {
		return context.Cause(ctx)
	}
	return err
}

func (r *relay) read(ctx, whileOpen context.Context, in io.Reader) error {
	lines := bufio.NewScanner(in)
	lines.Buffer(nil, maxMessageBytes)
	var watching bool
	for ctx.Err() == nil && lines.Scan() {
		line := bytes.TrimSpace(lines.Bytes())
		if len(line) == 0 {
			continue
		}
		msg, err := jsonrpc.DecodeMessage(bytes.Clone(line))
		req, _ := msg.(*jsonrpc.Request)
		switch {
		case err != nil:
			r.write(&jsonrpc.Response{Error: &jsonrpc.Error{Code: jsonrpc.CodeParseError, Message: "each line must be one JSON-RPC message"}})
		case req == nil || !req.IsCall():
			r.notify(ctx, msg)
			if req != nil && req.Method == methodInitialized && !watching {
				watching = true
				r.pending.Go(func() { r.server.watch(whileOpen) })
			}
		case req.Method == methodInitialize:
			r.call(ctx, req) // what follows needs its session
		case req.Method == methodListen:
			r.start(whileOpen, req)
		default:
			r.start(ctx, req)
		}
	}
	if errors.Is(lines.Err(), bufio.ErrTooLong) {
		return fmt.Errorf("a message is longer than %d MiB", maxMessageBytes>>20)
	}
	return lines.Err()
}

// notify passes on a message that gets no answer.
func (r *relay) notify(ctx context.Context, msg jsonrpc.Message) {
	if err := r.server.notify(ctx, msg); err != nil && ctx.Err() == nil {
		r.report(err)
	}
	// A server that keeps no session learns of a cancellation only as a dropped request.
	if req, ok := msg.(*jsonrpc.Request); ok && req.Method == methodCancelled {
		var params struct {
			RequestID any `json:"requestId"`
		}
		_ = json.Unmarshal(req.Params, &params) // a bad one names no call
		id, _ := jsonrpc.MakeID(params.RequestID)
		r.mu.Lock()
		defer r.mu.Unlock()
		if cancel := r.calls[id]; cancel != nil {
			cancel()
		}
	}
}

// start runs a call beside the others.
func (r *relay) start(ctx context.Context, req *jsonrpc.Request) {
	r.mu.Lock()
	defer r.mu.Unlock()
	switch {
	case r.calls[req.ID] != nil:
		r.fail(req, errors.New("a call with this id is still under way"))
	case len(r.calls) >= maxRelayedCalls:
		r.fail(req, fmt.Errorf("%d calls are already under way: wait for one to end", maxRelayedCalls))
	default:
		ctx, cancel := context.WithCancel(ctx)
		r.calls[req.ID] = cancel
		r.pending.Go(func() {
			defer cancel()
			answer, err := r.server.call(ctx, req)
			r.mu.Lock()
			delete(r.calls, req.ID) // before the answer, which frees the id
			r.mu.Unlock()
			r.answer(ctx, req, answer, err)
		})
	}
}

func (r *relay) call(ctx context.Context, req *jsonrpc.Request) {
	answer, err := r.server.call(ctx, req)
	r.answer(ctx, req, answer, err)
}

func (r *relay) answer(ctx context.Context, req *jsonrpc.Request, answer *jsonrpc.Response, err error) {
	switch {
	case ctx.Err() != nil: // nobody waits for it
	case err != nil:
		r.fail(req, err)
	default:
		r.write(answer)
	}
}

func (r *relay) fail(req *jsonrpc.Request, err error) {
	r.report(err)
	r.write(&jsonrpc.Response{ID: req.ID, Error: &jsonrpc.Error{Code: jsonrpc.CodeInternalError, Message: err.Error()}})
}

func (r *relay) write(msg jsonrpc.Message) {
	line, err := jsonrpc.EncodeMessage(msg)
	if err != nil {
		r.report(err)
		return
	}
	r.writeLine(line)
}

func (r *relay) writeLine(line []byte) {
	r.writing.Lock()
	defer r.writing.Unlock()
	if _, err := r.out.Write(append(line, '\n')); err != nil {
		r.stop(fmt.Errorf("write to the agent: %w", err))
	}
}
