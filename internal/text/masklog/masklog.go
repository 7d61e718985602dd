// Package masklog wraps a logger so that secrets are masked in everything it writes.
package masklog

import (
	"context"
	"fmt"
	"log/slog"

	"github.com/hostmcp/hostmcp/masking"
)

// New returns a logger that masks messages and values before logger sees them.
// If logger is nil, it discards them.
func New(logger *slog.Logger, masker *masking.Masker) *slog.Logger {
	if logger == nil {
		return slog.New(slog.DiscardHandler)
	}
	return slog.New(handler{logger.Handler(), masker})
}

type handler struct {
	slog.Handler
	masker *masking.Masker
}

func (h handler) Handle(ctx context.Context, record slog.Record) error {
	masked := slog.NewRecord(record.Time, record.Level, h.masker.String(record.Message), record.PC)
	record.Attrs(func(attr slog.Attr) bool {
		masked.AddAttrs(h.mask(attr))
		return true
	})
	return h.Handler.Handle(ctx, masked)
}

func (h handler) WithAttrs(attrs []slog.Attr) slog.Handler {
	return handler{h.Handler.WithAttrs(h.maskAll(attrs)), h.masker}
}

func (h handler) WithGroup(name string) slog.Handler {
	return handler{h.Handler.WithGroup(name), h.masker}
}

func (h handler) maskAll(attrs []slog.Attr) []slog.Attr {
	masked := make([]slog.Attr, len(attrs))
	for i, attr := range attrs {
		masked[i] = h.mask(attr)
	}
	return masked
}

func (h handler) mask(attr slog.Attr) slog.Attr {
	switch value := attr.Value.Resolve(); value.Kind() {
	case slog.KindGroup:
		attr.Value = slog.GroupValue(h.maskAll(value.Group())...)
	case slog.KindString:
		attr.Value = slog.StringValue(h.masker.String(value.String()))
	case slog.KindAny:
		text := fmt.Sprintf("%+v", value.Any())
		if data, isBytes := value.Any().([]byte); isBytes {
			text = string(data)
		}
		attr.Value = slog.StringValue(h.masker.String(text))
	default:
		attr.Value = value
	}
	return attr
}
