package gate_test

import (
	"context"
	"io"
	"testing"
	"testing/synctest"
	"time"

	"github.com/hostmcp/hostmcp/internal/testing/testenv"
	"github.com/hostmcp/hostmcp/policy/gate"
)

func TestABOMDecidesHowOutputIsDecodedAndHidesNoSecret(t *testing.T) {
	line := "password = " + testenv.Secret() + "\n"
	for printed, want := range map[string]string{
		testenv.UTF16("🙂 " + line): "🙂 password = [MASKED]\n",
		"\uFEFF" + line:            "password = [MASKED]\n",
		// This is what cat prints for a UTF-16 file and then a plain one.
		testenv.UTF16("\n") + line: "\n\u6170\u7373\u6f77\u6472\u3d20\u5b20\u414d\u4b53\u4445\u0a5d",
	} {
		synctest.Test(t, func(t *testing.T) {
			g, _ := newGate(t, gate.Options{}, jobTool(func(_ context.Context, stdout, _ io.Writer) (int, error) {
				for _, b := range []byte(printed) {
					_, _ = stdout.Write([]byte{b})
					time.Sleep(time.Second)
				}
				return 0, nil
			}))
			id, _ := start(t, g, gate.JobArgs{Stream: true})
			if _, output := follow(t, g, poll{ID: id}); output != want {
				t.Errorf("got %q, want %q", output, want)
			}
		})
	}
}
