package mcpserver

import (
	"context"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"
)

// attach starts to serve a session's link. detach cancels its calls, waits for
// them, and ends the session.
func (s *Server) attach(ctx context.Context, sess *session, transport mcp.Transport) (detach func(), err error) {
	from := origin{alive: ctx, transport: sess.transport, sessionID: sess.id, session: sess}
	served, err := s.sdk.Connect(from.context(), transport, nil)
	if err != nil {
		s.endSession(sess, "failed")
		return nil, err
	}
	return func() {
		_ = sess.link.Close()
		_ = served.Close()
		s.endSession(sess, "closed")
	}, nil
}

// relay sends a link's messages to its client until ctx or the session ends, or
// until last is closed and no reply is owed. keepAlive may be nil.
func (s *Server) relay(ctx context.Context, sess *session, last <-chan struct{}, send func([]byte) error, keepAlive func() error) error {
	l := sess.link
	quiet := time.NewTicker(s.limits.keepAlive)
	defer quiet.Stop()
	for draining := false; !draining || l.working(); {
		var line []byte
		var err error
		// A client that skipped the end of the handshake may take any line for
		// its next reply, so only one that listens is sent anything unasked.
		select {
		case message := <-l.out:
			line, err = l.encode(message)
		case refused := <-l.refused:
			line = refused.encode()
		case <-sess.changed:
			if l.listens.Load() {
				line = []byte(toolsChangedMessage)
			}
		case <-quiet.C:
			if keepAlive != nil && l.listens.Load() {
				err = keepAlive()
			}
		case <-last:
			draining, last = true, nil
		case <-sess.ended:
			return nil
		case <-ctx.Done():
			return nil
		}
		if err == nil && len(line) > 0 {
			err = send(line)
		}
		if err != nil {
			return err
		}
	}
	return nil
}
