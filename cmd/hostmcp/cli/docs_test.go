package cli

import (
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/google/jsonschema-go/jsonschema"
	"github.com/spf13/cobra"
	"gopkg.in/yaml.v3"
	"mvdan.cc/sh/v3/expand"
	"mvdan.cc/sh/v3/syntax"

	"github.com/hostmcp/hostmcp/internal/config/configpath"
	"github.com/hostmcp/hostmcp/internal/testing/doccheck"
	"github.com/hostmcp/hostmcp/internal/testing/testenv"
)

// placeholder stands in a documented command for what only its reader knows.
const placeholder = "PLACEHOLDER"

// invocations returns the arguments of each hostmcp command in shell text, also
// where another program is told to run it after "--".
func invocations(text string) (found [][]string, err error) {
	file, err := syntax.NewParser().Parse(strings.NewReader(text), "")
	if err != nil {
		return nil, err
	}
	for node := range syntax.Preorder(file) {
		call, ok := node.(*syntax.CallExpr)
		if !ok {
			continue
		}
		words := []string{"--"}
		for _, word := range call.Args {
			text, err := expand.Literal(&expand.Config{Env: expand.FuncEnviron(func(string) string { return placeholder })}, word)
			if err != nil {
				text = placeholder
			}
			words = append(words, text)
		}
		for i := range len(words) - 1 {
			if words[i] == "--" && slices.Contains([]string{"hostmcp", "./hostmcp", "bin/hostmcp"}, words[i+1]) {
				found = append(found, words[i+2:])
				break
			}
		}
	}
	return found, nil
}

// accepts returns the command that args name, if it has their flags. A whole
// command line must also have the right number of arguments.
func accepts(args []string, whole bool) (*cobra.Command, error) {
	cmd, rest, err := new(app).rootCommand().Find(args)
	if err != nil {
		return nil, err
	}
	if !whole {
		for _, word := range rest {
			if name, ok := strings.CutPrefix(word, "--"); ok && name != "" && name != "help" && cmd.Flag(name) == nil {
				return nil, fmt.Errorf("unknown flag %s", word)
			}
		}
		if cmd.HasSubCommands() && len(rest) > 0 && regexp.MustCompile(`^[a-z][a-z-]*$`).MatchString(rest[0]) {
			return nil, fmt.Errorf("unknown command %q", rest[0])
		}
		return cmd, nil
	}
	cmd.InitDefaultHelpFlag()
	if err := cmd.ParseFlags(rest); err != nil || cmd.Flags().Changed("help") {
		return cmd, err
	}
	return cmd, errors.Join(cmd.ValidateArgs(cmd.Flags().Args()), cmd.ValidateFlagGroups())
}

func TestCommandCheckNoticesMistakes(t *testing.T) {
	for _, text := range []string{"hostmcp server", "X=$(hostmcp token create)", "hostmcp tools sync --force", "a -- hostmcp client stdin"} {
		found, err := invocations(text)
		if err != nil || len(found) != 1 {
			t.Fatalf("%s: found %q, %v", text, found, err)
		}
		if _, err := accepts(found[0], true); err == nil {
			t.Errorf("%s was accepted", text)
		}
	}
}

func TestCommandsInProseExist(t *testing.T) {
	mention := regexp.MustCompile("`hostmcp ([^`]+)`")
	for _, page := range doccheck.Pages(t) {
		for _, line := range page.Prose {
			for _, match := range mention.FindAllStringSubmatch(line.Text, -1) {
				if _, err := accepts(strings.Fields(match[1]), false); err != nil {
					t.Errorf("%s:%d: %s: %v", page.Path, line.Number, match[0], err)
				}
			}
		}
	}
}

// shellText returns what a block has its reader type.
func shellText(block doccheck.Block) string {
	if block.Language == "sh" || block.Language == "bash" {
		return block.Text
	}
	var text strings.Builder
	for line := range strings.Lines(block.Text) {
		if typed, ok := strings.CutPrefix(line, "$ "); ok {
			text.WriteString(typed)
		}
	}
	return text.String()
}

// Every command line in a code block must parse. Those that need no server, engine or
// file of the reader's are also run, in order, in a new workspace.
func TestCommandsInBlocksWork(t *testing.T) {
	for _, page := range doccheck.Pages(t) {
		for _, block := range page.Blocks {
			found, err := invocations(shellText(block))
			if err != nil {
				t.Errorf("%s:%d: %v", page.Path, block.Line, err)
			}
			var runnable [][]string
			for _, args := range found {
				if cmd, err := accepts(args, true); err != nil {
					t.Errorf("%s:%d: hostmcp %s: %v", page.Path, block.Line, strings.Join(args, " "), err)
				} else if runsAlone(cmd, args) {
					runnable = append(runnable, args)
				}
			}
			if len(runnable) > 0 {
				t.Run(fmt.Sprintf("%s:%d", filepath.Base(page.Path), block.Line), func(t *testing.T) {
					t.Parallel()
					runInNewWorkspace(t, runnable)
				})
			}
		}
	}
}

func runsAlone(cmd *cobra.Command, args []string) bool {
	offline := regexp.MustCompile(`^hostmcp (init|trust|token|policy|tools (sync|list)|audit (show|verify)|connect|skill|schema|completion|version)\b`)
	readersOwn := regexp.MustCompile(`^[A-Z]{2,}|\.ya?ml$|^--(config|workspace)`)
	return offline.MatchString(cmd.CommandPath()) && !slices.ContainsFunc(args, readersOwn.MatchString)
}

// runInNewWorkspace starts with init, unless the commands do, and returns the workspace.
func runInNewWorkspace(t *testing.T, commands [][]string) string {
	home, workspace := testenv.ShortDir(t), t.TempDir()
	run := func(args ...string) ([]byte, error) {
		cmd := exec.CommandContext(t.Context(), "hostmcp", args...)
		cmd.Dir, cmd.Env, cmd.Stdin = workspace, append(os.Environ(), isolated(home)...), strings.NewReader("y\n")
		return cmd.CombinedOutput()
	}
	if !slices.ContainsFunc(commands, func(args []string) bool { return args[0] == "init" }) {
		commands = slices.Insert(commands, 0, []string{"init"})
	}
	for _, args := range commands {
		if args[0] == "audit" {
			_, _ = run("list") // fails for want of an engine, and so leaves a record to read
		}
		if out, err := run(args...); err != nil {
			t.Errorf("hostmcp %s: %v\n%s", strings.Join(args, " "), err, out)
		}
	}
	return workspace
}

func TestInitWritesASchemaThatAcceptsItsConfig(t *testing.T) {
	for _, p := range presets() {
		command := []string{"init", "--preset", p.name}
		if p.name == clusterPreset {
			command = append(command, "--context", "in-cluster") // which needs no kubeconfig
		}
		path := filepath.Join(runInNewWorkspace(t, [][]string{command}), configpath.Default)
		text, _ := os.ReadFile(path)
		firstLine, _, _ := strings.Cut(string(text), "\n")
		published, err := os.ReadFile(filepath.Join(filepath.Dir(path), strings.TrimPrefix(firstLine, "# yaml-language-server: $schema=")))
		if err != nil {
			t.Fatalf("%s: %v", p.name, err)
		}
		var schema jsonschema.Schema
		var config any
		if err := errors.Join(json.Unmarshal(published, &schema), yaml.Unmarshal(text, &config)); err != nil {
			t.Fatal(err)
		}
		resolved, err := schema.Resolve(nil)
		if err == nil {
			err = resolved.Validate(config)
		}
		if err != nil {
			t.Errorf("%s: %v", p.name, err)
		}
	}
}
