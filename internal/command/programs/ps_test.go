package programs

import (
	"fmt"
	"strings"
	"testing"

	"github.com/hostmcp/hostmcp/internal/testing/enginetest"
)

// No accepted command makes procps print an environment, even by its second reading.
func TestPsPrintsNoEnvironment(t *testing.T) {
	enginetest.Host(t)
	parts := append(strings.Fields(`-a -A -c -d -e -f -F -H -j -l -L -m -r -T -v -w -x -y -Z -u -ue -C -g -s -t -U -p -o -O
		--forest --headers --no-headers --deselect --sort=pid --cols=999 --user=root --user=none --pid=1 --format=args
		e ex we root none 1 args ax u k o U t f H -cp -uroot`), "-o args", "-O pid", "-C e", "-C sh", "-U root", "-p 1")
	var accepted []string
	for _, first := range parts { // Every pair is tried, since most conflicts are between two flags.
		for _, second := range parts {
			accepted = append(accepted, "ps -eww "+first+" "+second)
		}
	}
	for _, s := range readOnlySamples(phrases([]string{"ps", "ps -ww", "ps -eww", "ps -efww", "ps ww"}, parts...), 600) {
		accepted = append(accepted, s.text)
	}

	// The first is known to print it, which shows that the test can tell.
	const control = "ps -ewwTH"
	var script strings.Builder
	script.WriteString("exec 2>/dev/null\n") // The shell reports the few commands that crash procps.
	script.WriteString("export CANARY=in-the-environment COLUMNS=9999\n")
	for _, command := range append([]string{control}, accepted...) {
		if _, err := classify(command); err == nil || command == control {
			fmt.Fprintf(&script, "case $(%s) in *CANARY=*) echo '%[1]s'; esac\n", command)
		}
	}
	t.Logf("%d commands", strings.Count(script.String(), "\n")-3)
	if leaks, _ := scratch(t, enginetest.GNU, script.String()).Exec("sh", "/run.sh"); leaks != control+"\n" {
		t.Errorf("these printed an environment, where only %q should:\n%s", control, leaks)
	}
}
