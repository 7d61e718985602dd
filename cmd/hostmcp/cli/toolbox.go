package cli

import (
	"context"
	"encoding/json"
	"fmt"
	"strings"
	"sync"
	"time"

	"github.com/spf13/cobra"
)

const (
	// wholeBytes is the largest result that a tool gives.
	wholeBytes = 4 << 20
	// completionTimeout keeps a Tab from hanging on a server or engine. It outlasts a listing's wait for one of several.
	completionTimeout = 4 * time.Second
)

// toolbox calls tools: through a gate in this process, or on a server. A
// refusal or failure is an error.
type toolbox interface {
	Call(ctx context.Context, tool string, args any) (text string, err error)
	Close() error
}

// A commandSet builds the commands that call tools. It holds all that differs
// between a direct command and the same command under `client`.
type commandSet struct {
	*app
	// prefix is how its commands start, in examples.
	prefix string
	// open connects. It asks the person nothing unless interactive is set.
	open func(ctx context.Context, interactive bool) (toolbox, error)
	// current names the container of a command that is given none. Nil requires one.
	current func() (string, error)
}

// with makes a RunE of a function that needs the tools.
func (s commandSet) with(run func(ctx context.Context, tools toolbox, args []string) error) func(*cobra.Command, []string) error {
	return func(cmd *cobra.Command, args []string) error {
		tools, err := s.open(cmd.Context(), true)
		if err != nil {
			return err
		}
		defer tools.Close()
		return run(cmd.Context(), tools, args)
	}
}

// onContainer completes a command whose only argument is a container.
func (s commandSet) onContainer(cmd *cobra.Command, run func(ctx context.Context, tools toolbox, container string) error) *cobra.Command {
	if s.current == nil {
		cmd.Use, cmd.Args = cmd.Use+" CONTAINER", takes(1, 1)
	} else {
		cmd.Use, cmd.Args = cmd.Use+" [CONTAINER]", takes(0, 1)
	}
	cmd.ValidArgsFunction = completeFirst(s.containerNames)
	cmd.RunE = s.with(func(ctx context.Context, tools toolbox, args []string) error {
		if len(args) > 0 {
			return run(ctx, tools, args[0])
		}
		container, err := s.current()
		if err != nil {
			return err
		}
		return run(ctx, tools, container)
	})
	return cmd
}

// examples starts each line with the set's prefix.
func (s commandSet) examples(lines ...string) string {
	start := "  " + s.prefix + " "
	return start + strings.Join(lines, "\n"+start)
}

// completions calls a tool that lists what the shell can complete. After any error it lists nothing.
func completions[T any](cmd *cobra.Command, s commandSet, tool string) (list T) {
	ctx, cancel := context.WithTimeout(cmd.Context(), completionTimeout)
	defer cancel()
	tools, err := s.open(ctx, false)
	if err != nil {
		return list
	}
	defer tools.Close()
	list, _, _ = fetch[T](ctx, tools, tool, whole(""))
	return list
}

// containerArgs are the arguments of a tool that describes one container, or all.
type containerArgs struct {
	Container string `json:"container,omitempty"`
	MaxBytes  int    `json:"max_bytes,omitempty"`
}

// whole asks about a container, or with "" about all, and for an uncut answer.
func whole(container string) containerArgs { return containerArgs{container, wholeBytes} }

// fetch calls a tool that answers in JSON, and returns it both decoded and as it came.
func fetch[T any](ctx context.Context, tools toolbox, tool string, args any) (value T, raw json.RawMessage, _ error) {
	text, err := tools.Call(ctx, tool, args)
	if err != nil {
		return value, nil, plainRefusal(err)
	}
	if err := json.Unmarshal([]byte(text), &value); err != nil {
		return value, nil, fmt.Errorf("cannot read the answer of %s (are client and server the same version?): %w", tool, err)
	}
	return value, json.RawMessage(text), nil
}

// adviceReader returns a function that prints each warning in the advice of results, once.
// The rest of that advice is for a model.
func (a *app) adviceReader() func(advice string) {
	var printed sync.Map
	return func(advice string) {
		for line := range strings.SplitSeq(advice, "\n") {
			warning, isWarning := strings.CutPrefix(line, "Warning: ")
			if !isWarning {
				continue
			}
			if _, repeated := printed.LoadOrStore(warning, true); !repeated {
				a.warnf("%s", warning)
			}
		}
	}
}

// plainRefusal rewrites a blocked path's notice, which is JSON for a model, as plain text.
func plainRefusal(err error) error {
	_, fenced, _ := strings.Cut(err.Error(), "```json\n")
	var notice struct {
		Blocked                              bool
		Error, Pattern, Reason, Source, Hint string
	}
	if json.NewDecoder(strings.NewReader(fenced)).Decode(&notice) != nil || !notice.Blocked {
		return err
	}
	origin := "from " + notice.Source
	if notice.Source == "" { // no file holds the rule
		origin = "built in (" + notice.Reason + ")"
	}
	return fmt.Errorf("%s\nRule: %s, %s\nHint: %s", notice.Error, notice.Pattern, origin, notice.Hint)
}

// show prints a tool's JSON if that was asked for, and else has render do so for a person.
func show[T any](ctx context.Context, a *app, tools toolbox, tool string, args any, asJSON bool, render func(T) error) error {
	value, raw, err := fetch[T](ctx, tools, tool, args)
	switch {
	case err != nil:
		return err
	case asJSON:
		return a.printJSON(raw)
	}
	return render(value)
}
