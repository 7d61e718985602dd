package enginetest_test

import (
	"slices"
	"testing"

	"github.com/hostmcp/hostmcp/internal/testing/enginetest"
)

func TestContainerHasWhatItsOptionsSay(t *testing.T) {
	for _, image := range []enginetest.Image{enginetest.Busybox, enginetest.GNU} {
		t.Run(string(image), func(t *testing.T) {
			t.Parallel()
			c := enginetest.Start(t, enginetest.Options{
				Image: image, User: "app", WorkDir: "/app", Env: []string{"GREETING=hello"},
				Files: map[string]string{"/app/a.txt": "one\n"}, Links: map[string]string{"/app/b": "a.txt"},
			})
			got, code := c.Exec("sh", "-c", "id -u; cat b; echo $GREETING; exit 3")
			if want := "1000\none\nhello\n"; got != want || code != 3 {
				t.Errorf("got %q and exit code %d, want %q and 3", got, code, want)
			}
			if c.Stop(); c.Running() {
				t.Error("still running after Stop")
			}
		})
	}
}

func TestNoShellImageRunsButHasNoShell(t *testing.T) {
	t.Parallel()
	c := enginetest.Start(t, enginetest.Options{Image: enginetest.NoShell})
	if _, code := c.Exec("sh", "-c", "true"); code == 0 {
		t.Error("sh ran")
	}
	if got := c.Processes(); !slices.Equal(got, []string{"/bin/sleep 9999"}) {
		t.Errorf("processes = %q", got)
	}
}
