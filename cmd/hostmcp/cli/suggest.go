package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"time"

	"github.com/spf13/cobra"

	"github.com/hostmcp/hostmcp"
	"github.com/hostmcp/hostmcp/internal/operator/phrase"
)

func (a *app) policySuggestCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "suggest",
		Short: "Propose rules for what the audit log shows refused or often approved",
		Long: `Propose an exact allow rule, with a policy test, for each of this project's calls that
was refused or often approved. The agent chose those calls and how often to make them,
so read each rule: --write asks about them one by one.`,
		Example: examples(`
  hostmcp policy suggest
  hostmcp policy suggest --since 7d --write`),
		Args: takes(0, 0),
	}
	sinceText := cmd.Flags().String("since", "", "read the log from this `TIME`: 90m, 7d, 2026-01-31 or RFC 3339")
	write := cmd.Flags().Bool("write", false, "show each rule as a diff, and add it to the config if you agree")
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		since, err := parseTime(*sinceText, time.Now())
		if err != nil {
			return usagef("--since: %w", err)
		}
		return a.suggest(cmd.Context(), since, *write)
	}
	return cmd
}

func (a *app) suggest(ctx context.Context, since time.Time, write bool) error {
	p, err := a.openProject(forAgent)
	if err != nil {
		return err
	}
	suggestions, notes, err := p.Suggest(ctx, since)
	if err != nil {
		return err
	}
	switch {
	case len(suggestions) == 0:
		a.printf("There is no rule to suggest.")
	case write:
		err = a.addSuggestions(ctx, suggestions)
	default:
		for _, suggestion := range suggestions {
			fmt.Fprintln(a.stdout, paintReview(a.stdout, suggestion.String()))
		}
		a.printf("The agent chose these calls and their counts. To add those that you agree with, run this again with --write.")
	}
	for _, note := range notes { // last, so that they do not scroll away
		a.notef("%s", note)
	}
	return err
}

// addSuggestions asks about each suggestion, and applies it before it shows the next.
func (a *app) addSuggestions(ctx context.Context, suggestions []hostmcp.Suggestion) error {
	added := 0
	var problems []error // with one rule, which must not keep the person from the others
	for i, suggestion := range suggestions {
		edit, err := suggestion.Edit()
		if err != nil {
			if !slices.ContainsFunc(problems, func(known error) bool { return known.Error() == err.Error() }) {
				problems = append(problems, err)
			}
			continue
		}
		text := fmt.Sprintf("Refused %s, approved %s. %s", phrase.Count(suggestion.Refused, "time"), phrase.Count(suggestion.Approved, "time"), edit)
		if _, err := io.WriteString(a.stdout, paintReview(a.stdout, text)); err != nil {
			return fmt.Errorf("show the rule: %w", err) // what was not shown must not be added
		}
		agreed, err := a.confirm(ctx, fmt.Sprintf("Add this rule (%d of %d)?", i+1, len(suggestions)))
		if agreed {
			err = edit.Apply()
			added++
		}
		if err != nil {
			return err
		}
	}
	if added == 0 {
		a.printf("Nothing has changed.")
	} else {
		a.printf("Added and trusted %s. Running servers reload the config by themselves.", phrase.Count(added, "rule"))
	}
	return errors.Join(problems...)
}
