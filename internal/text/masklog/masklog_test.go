package masklog

import (
	"errors"
	"log/slog"
	"strings"
	"testing"

	"github.com/hostmcp/hostmcp/internal/testing/testenv"
	"github.com/hostmcp/hostmcp/masking"
)

func TestEveryPartOfARecordIsMasked(t *testing.T) {
	masker, err := masking.New(masking.Config{})
	if err != nil {
		t.Fatal(err)
	}
	secret := testenv.Secret()
	masker.Add(secret)
	var out strings.Builder
	logger := New(slog.New(slog.NewTextHandler(&out, nil)), masker)
	logger.With("with", secret).WithGroup("g").Info(secret,
		"error", errors.New(secret), "bytes", []byte(secret), "list", []string{secret}, slog.Group("in", "text", secret), "n", 7)
	if strings.Contains(out.String(), secret) || strings.Count(out.String(), "[MASKED]") != 6 || !strings.Contains(out.String(), "g.n=7") {
		t.Errorf("got %s", &out)
	}
}
