package cli

import (
	"encoding/json"
	"errors"
	"os"
	"runtime/debug"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/spf13/cobra"

	"github.com/hostmcp/hostmcp"
	"github.com/hostmcp/hostmcp/internal/text/termsafe"
)

func eachCommand(cmd *cobra.Command, visit func(*cobra.Command)) {
	visit(cmd)
	for _, sub := range cmd.Commands() {
		eachCommand(sub, visit)
	}
}

func TestEveryCommandHasExamplesAndDocs(t *testing.T) {
	manual, err := os.ReadFile("../../../docs/cli.md")
	if err != nil {
		t.Fatal(err)
	}
	eachCommand(new(app).rootCommand(), func(cmd *cobra.Command) {
		if cmd.Short == "" || !strings.Contains(cmd.Example, cmd.CommandPath()) {
			t.Errorf("the help of %s needs a summary and an example", cmd.CommandPath())
		}
		if cmd.HasParent() && !cmd.Parent().HasParent() && !strings.Contains(string(manual), "`"+cmd.Name()) {
			t.Errorf("docs/cli.md lacks %s", cmd.CommandPath())
		}
	})
}

func TestVersionIn(t *testing.T) {
	ours := func(version string) debug.Module { return debug.Module{Path: modulePath, Version: version} }
	for want, info := range map[string]*debug.BuildInfo{
		"v1.2.3": {Main: ours("v1.2.3")},
		"v1.4.0": {Main: debug.Module{Path: "example.com/own", Version: "v9.0.0"}, Deps: []*debug.Module{new(ours("v1.4.0"))}},
		"dev":    {Main: ours("(devel)")},
	} {
		if got := versionIn(info); got != want {
			t.Errorf("got %s, want %s", got, want)
		}
	}
}

func TestTableIsAlignedAndEscaped(t *testing.T) {
	var out strings.Builder
	err := (&app{stdout: &out}).printTable([]string{"NAME", "NOTE"}, [][]string{{"a\tb\x1b", "x\ny"}, {"é", ""}})
	if want := "NAME      NOTE\n----      ----\na\\tb\\x1b  x\\ny\né\n"; err != nil || out.String() != want {
		t.Errorf("got %q, %v; want %q", &out, err, want)
	}
}

func FuzzPrintJSON(f *testing.F) {
	f.Add("é <\x1b\x7f\u009b\u202e\U000e0041\r>")
	f.Fuzz(func(t *testing.T, text string) {
		var out strings.Builder
		var back string
		err := (&app{stdout: &out}).printJSON(text)
		if err != nil || json.Unmarshal([]byte(out.String()), &back) != nil || back != string([]rune(text)) || termsafe.Text(out.String()) != out.String() {
			t.Errorf("%q became %q, %v", text, &out, err)
		}
	})
}

func TestParseTime(t *testing.T) {
	now := time.Date(2026, 3, 10, 12, 0, 0, 0, time.FixedZone("", 3600))
	for text, want := range map[string]string{
		"90m": "03-10 09:30", "7d": "03-03 11:00", "2026-03-02": "03-01 23:00",
		"2026-03-02 14:00": "03-02 13:00", "2026-03-02T14:00:00.5Z": "03-02 14:00",
		"-5m": "", "01/02/2026": "", "d": "",
	} {
		got, err := parseTime(text, now)
		if (err != nil) != (want == "") || err == nil && got.UTC().Format("01-02 15:04") != want {
			t.Errorf("%q gave %v, %v; want %q", text, got, err, want)
		}
	}
}

func TestServeFlagsAddToTheConfig(t *testing.T) {
	apply := func(args ...string) hostmcp.Config {
		t.Helper()
		var file hostmcp.Config
		file.Policy.ExecWhitelist = map[string][]string{"api": {"ls"}}
		file.Policy.Dangerous.Commands = map[string][]string{"*": {"stat"}, "db": {"du"}}
		cmd, cfg := &cobra.Command{}, file
		flags := addServeFlags(cmd)
		if err := errors.Join(cmd.ParseFlags(args), flags.apply(&cfg)); err != nil {
			t.Fatal(err)
		}
		if len(file.Policy.ExecWhitelist["api"]) != 1 || len(file.Policy.Dangerous.Commands["*"]) != 1 {
			t.Errorf("%q changed the config that it was copied from", args)
		}
		return cfg
	}
	if got := apply("--allow-exec", "api:npm run a:b,c").Policy.ExecWhitelist["api"]; !slices.Equal(got, []string{"ls", "npm run a:b,c"}) {
		t.Errorf("--allow-exec gave %q", got)
	}
	if got := apply("--dangerously", "a, b").Policy.Dangerous; !got.Enabled || len(got.Commands) != 2 || !slices.Equal(got.Commands["b"], readingPrograms()) {
		t.Errorf("--dangerously gave %v", got)
	}
	if got := apply("--dangerously-all").Policy.Dangerous; !got.Enabled || len(got.Commands["db"]) != 1 || !slices.Equal(got.Commands["*"], append([]string{"stat"}, readingPrograms()...)) {
		t.Errorf("--dangerously-all gave %v", got)
	}
	if got := apply("--host-dangerously", "--dev", "--allow", "{a,b}"); !got.Policy.HostCommands.Dangerous.Enabled || !got.HostTools.Dev || got.Policy.AllowedContainers[0] != "{a,b}" {
		t.Errorf("the flags gave %+v", got.Policy)
	}
}
