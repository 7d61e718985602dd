package control

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"io"
	"net"
	"os"
	"time"

	"golang.org/x/sync/errgroup"
)

// serve answers the requests that arrive on the desk's socket, until it is closed.
func (d *Desk) serve() {
	var exchanges errgroup.Group
	exchanges.SetLimit(maxExchanges)
	for {
		conn, err := d.listener.Accept()
		if errors.Is(err, net.ErrClosed) {
			_ = exchanges.Wait() // none fails
			return
		}
		if err != nil {
			time.Sleep(pollInterval) // out of descriptors, for now
			continue
		}
		exchanges.Go(func() error { d.exchange(conn); return nil })
	}
}

func (d *Desk) exchange(conn net.Conn) {
	defer conn.Close()
	_ = conn.SetDeadline(time.Now().Add(exchangeTimeout))
	var req request
	if json.NewDecoder(io.LimitReader(conn, maxRequestBytes)).Decode(&req) != nil {
		return
	}
	var out reply
	if req.Version == protocolVersion {
		out = d.handle(context.Background(), req)
	}
	out.Version, out.PID = protocolVersion, cmp.Or(out.PID, os.Getpid())
	encoder := json.NewEncoder(conn)
	encoder.SetEscapeHTML(false) // it would rewrite a question's arguments, which are shown as they arrive
	_ = encoder.Encode(out)      // the asker reports a lost reply
}

func (d *Desk) handle(ctx context.Context, req request) (out reply) {
	server, by := d.server.Load(), req.Answer.By
	switch {
	case req.ID != "":
		return outcome(d.Answer(ctx, req.ID, req.Answer), ErrNotPending)
	case server == nil:
		out.Questions = d.questions()
	case req.RevokeGrant != "":
		out.Held = server.Gate.RevokeGrant(ctx, req.RevokeGrant, by)
	case req.CancelJob != "":
		out.Held = server.Gate.CancelJob(req.CancelJob, by)
	case req.Accept != "":
		return outcome(d.Accept(ctx, req.Accept, by), ErrChanged)
	case req.Always != "":
		rule, err := d.Always(ctx, req.Always)
		out.Held, out.Changes = err == nil, []Change{rule}
	case req.Changes:
		for _, offer := range server.Changes() {
			out.Changes = append(out.Changes, server.change(offer, ""))
		}
	default:
		out.Status = Status{Info: server.Info, Questions: d.questions(), Grants: server.Gate.Grants(), Jobs: server.Gate.Jobs()}
	}
	return out
}

// outcome reports err, where absent means that the request was for another server.
func outcome(err, absent error) reply {
	if err == nil || errors.Is(err, absent) {
		return reply{Held: err == nil}
	}
	return reply{Held: true, Error: err.Error()}
}
