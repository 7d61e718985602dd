package diagnosis

import (
	"fmt"
	"strings"
	"testing"

	"github.com/hostmcp/hostmcp/dockerx/internal/summary"
)

func TestManyWarningsDoNotHideARareLine(t *testing.T) {
	events := summary.New()
	log := events.Log("api")
	for i := range 400 {
		word := string([]byte{'a' + byte(i%20), 'a' + byte(i/20)})
		for _, level := range []string{"WARN", "WARN", "INFO", "INFO"} {
			log.Add(nil, fmt.Appendf(nil, "%s %s %[2]sx %[2]sy %[2]sz", level, word))
		}
	}
	log.Add(nil, []byte("the ledger was rebuilt"))
	log.Add(nil, []byte("ERROR the disk is full"))
	log.Close()
	for limit := 1000; limit < 9000; limit += 997 {
		text := Digest(events, nil, limit)
		for _, want := range []string{"the disk is full", "WARN ", "kinds of warning did not fit", "the ledger was rebuilt", "kinds of info did not fit"} {
			if !strings.Contains(text, want) || len(text) > limit {
				t.Fatalf("%d bytes of %d, and no %q:\n%s", len(text), limit, want, text)
			}
		}
	}
}
