package policy_test

import (
	"os"
	"strings"
	"testing"
)

const lookOnlyYAML = `
ssh:
  enabled: true
  hosts:
    web: {writes: deny}
`

// People turn off a guard that refuses to let them look at a server.
func TestEverydayCommandsAreReadOnly(t *testing.T) {
	list, err := os.ReadFile("testdata/everyday.txt")
	if err != nil {
		t.Fatal(err)
	}
	rows := []row{{overSSH("web", "touch /tmp/a"), "deny: not read-only"}}
	for line := range strings.Lines(string(list)) {
		if line = strings.TrimSpace(line); line != "" && line[0] != '#' {
			rows = append(rows, row{overSSH("web", line), "allow"})
		}
	}
	checkRows(t, evaluatorFor(t, lookOnlyYAML), rows)
}
