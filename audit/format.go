package audit

import (
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"reflect"
	"time"

	"go.uber.org/zap"
	"go.uber.org/zap/zapcore"
)

const (
	formatVersion = 1
	maxLineBytes  = 1 << 20

	// noHash is the Prev of a log's very first record.
	noHash = "0000000000000000000000000000000000000000000000000000000000000000"
)

var errNotRecord = errors.New("not an audit record")

// A link is the part of a record that places it in the chain.
type link struct {
	Version int    `json:"v"`
	Seq     uint64 `json:"seq"`
	// Prev is the hash of the previous record's line, without its newline.
	Prev string `json:"prev"`
	// Torn is the hash of any torn lines since that record, with their newlines.
	Torn string `json:"torn"`
	// Oldest is set in the first record of a rotated log's new file. It is the lowest
	// Seq that rotation kept, so that Verify can detect any other loss.
	Oldest uint64 `json:"oldest_seq"`
}

func parseLink(line []byte) (link, error) {
	var l link
	err := json.Unmarshal(line, &l)
	switch {
	case l.Version > formatVersion:
		return link{}, fmt.Errorf("a record of format %d, newer than this program's %d (upgrade hostmcp): %w",
			l.Version, formatVersion, errors.ErrUnsupported)
	case err != nil || l.Version != formatVersion || l.Seq == 0 || len(l.Prev) != len(noHash):
		return link{}, errNotRecord
	}
	return l, nil
}

func hashOf(data []byte) string {
	sum := sha256.Sum256(data)
	return hex.EncodeToString(sum[:])
}

func newEncoder() zapcore.Encoder {
	return zapcore.NewJSONEncoder(zapcore.EncoderConfig{LineEnding: "\n"})
}

// encode returns the line of a record, with its newline.
func encode(encoder zapcore.Encoder, l link, e Event) ([]byte, error) {
	if e.Time.IsZero() {
		e.Time = time.Now()
	}
	fields := append(make([]zap.Field, 0, 24),
		zap.String("time", e.Time.UTC().Format("2006-01-02T15:04:05.000000Z07:00")),
		zap.String("level", "INFO"),
		zap.String("msg", "audit_event"),
		zap.String("event_type", string(e.Type)),
	)
	optional := func(key, value string) {
		if value != "" {
			fields = append(fields, zap.String(key, value))
		}
	}
	optional("tool", e.Tool)
	optional("container", e.Container)
	optional("target", e.Target)
	optional("result", string(e.Result))
	optional("project", e.Project)
	optional("caller", e.Caller)
	optional("client_name", e.Client)
	optional("session_id", e.Session)
	optional("call_id", e.CallID)
	if e.Duration != 0 || e.Type == ToolCall {
		fields = append(fields, zap.Int64("duration_ms", e.Duration.Milliseconds()))
	}
	optional("error", e.Error)
	if !reflect.ValueOf(e.Details).IsZero() {
		fields = append(fields, zap.Reflect("details", e.Details))
	}
	fields = append(fields, zap.Int("v", formatVersion), zap.Uint64("seq", l.Seq), zap.String("prev", l.Prev))
	optional("torn", l.Torn)
	if l.Oldest != 0 {
		fields = append(fields, zap.Uint64("oldest_seq", l.Oldest))
	}
	buffer, err := encoder.EncodeEntry(zapcore.Entry{}, fields)
	if err != nil {
		return nil, err
	}
	defer buffer.Free()
	return append([]byte(nil), buffer.Bytes()...), nil
}

// A Record is an [Event] as it was stored.
type Record struct {
	Event
	// Seq numbers the records of a log from 1, across rotations.
	Seq uint64
	// JSON is the record's line, without the newline.
	JSON json.RawMessage
	// Run stands in for the session of a client that keeps none, or that connects anew
	// for each command. It is shared by the records of one project, caller and client
	// name with no long pause between them. It is worked out on reading, and not stored.
	Run string
}

func parseRecord(line []byte) (Record, error) {
	var r struct {
		link
		Event
		Millis int64 `json:"duration_ms"`
	}
	if err := json.Unmarshal(line, &r); err != nil || r.Version != formatVersion || r.Seq == 0 {
		if _, err := parseLink(line); err != nil {
			return Record{}, err
		}
		return Record{}, errNotRecord
	}
	r.Duration = time.Duration(r.Millis) * time.Millisecond
	return Record{Event: r.Event, Seq: r.Seq, JSON: append(json.RawMessage(nil), line...)}, nil
}
