package cli

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/hostmcp/hostmcp/internal/operator/history"
	"github.com/hostmcp/hostmcp/internal/operator/phrase"
)

func (a *app) auditSessionsCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "sessions [FILE]",
		Short: "List the sessions in which calls were made, the latest last",
		Example: examples(`
  hostmcp audit sessions --project . --since 7d`),
		Args: takes(0, 1),
	}
	var query auditQuery
	query.addFlags(cmd, "print JSON")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		log, err := query.open(cmd.Context(), a, args, false)
		if err != nil {
			return err
		}
		sessions, err := history.Sessions(log.file, log.filter)
		if err != nil {
			return err
		}
		if *query.asJSON {
			return a.printJSON(sessions)
		}
		var rows [][]string
		for _, s := range sessions {
			rows = append(rows, []string{
				s.ID, describePeriod(s.Start, s.End), cmp.Or(log.projectLabel(s.Project), "-"), s.Caller, cmp.Or(s.Client, "-"), strconv.Itoa(s.Calls),
			})
		}
		return a.printTable([]string{"SESSION", "TIME", "PROJECT", "CALLER", "CLIENT", "CALLS"}, rows)
	}
	return cmd
}

// sessionSummary is the output of audit summary.
type sessionSummary struct {
	// Session, Caller and Client are empty if the summary covers a period.
	Session string `json:"session,omitempty"`
	Project string `json:"project,omitempty"`
	Caller  string `json:"caller,omitempty"`
	Client  string `json:"client_name,omitempty"`
	history.Summary
}

func (a *app) auditSummaryCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "summary [FILE]",
		Short: "Say what an agent did: commands, changed files, approvals and refusals",
		Long: `Say what an agent did: commands, changed files, approvals and refusals.

It covers this project's latest session, or the one that --session names. With
--since or --until, it covers all of this project's sessions in that time.`,
		Example: examples(`
  hostmcp audit summary
  hostmcp audit summary --since 24h --container shop-api-1`),
		Args: takes(0, 1),
	}
	var query auditQuery
	query.addFlags(cmd, "print JSON")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		log, err := query.open(cmd.Context(), a, args, false)
		if err != nil {
			return err
		}
		summary, err := log.summarize()
		switch {
		case err != nil:
			return err
		case *query.asJSON:
			return a.printJSON(summary)
		case summary.Start.IsZero():
			a.printf("No matching call is recorded for %s. `hostmcp audit sessions` lists every session.", cmp.Or(summary.Project, "any project"))
			return nil
		}
		return a.printSummary(summary)
	}
	return cmd
}

// summarize covers the period that the filter gives, or else its latest session.
func (log auditLog) summarize() (out sessionSummary, err error) {
	filter := log.filter
	if filter.Project == "" && filter.Session == "" && len(log.projects) > 0 {
		filter.Project = log.here
	}
	out.Project = filter.Project
	if filter.Session != "" || filter.Since.IsZero() && filter.Until.IsZero() {
		sessions, err := history.Sessions(log.file, filter)
		if err == nil && !slices.ContainsFunc(sessions, isAgents) && filter.Project != log.filter.Project {
			// The records of an older release name no project, and may be this one's.
			sessions, err = history.Sessions(log.file, log.filter)
			sessions = slices.DeleteFunc(sessions, func(s history.Session) bool { return s.Project != "" && s.Project != log.here })
		}
		if err != nil {
			return out, err
		}
		if s, found := latestSession(sessions); found {
			filter.Project, filter.Session = s.Project, cmp.Or(filter.Session, s.ID)
			out = sessionSummary{Session: filter.Session, Project: s.Project, Caller: s.Caller, Client: s.Client}
		}
	}
	out.Summary, err = history.Summarize(log.file, filter)
	return out, err
}

func isAgents(s history.Session) bool { return s.Client != directName }

// latestSession prefers an agent's session to the person's own direct commands.
func latestSession(sessions []history.Session) (s history.Session, found bool) {
	for _, s := range slices.Backward(sessions) {
		if isAgents(s) {
			return s, true
		}
	}
	if len(sessions) == 0 {
		return s, false
	}
	return sessions[len(sessions)-1], true
}

func (a *app) printSummary(s sessionSummary) error {
	if s.Session != "" {
		a.printf("Session:  %s, of %s as %s", s.Session, cmp.Or(s.Client, "a client with no name"), s.Caller)
		s.Project = cmp.Or(s.Project, "not recorded")
	}
	a.printf("Project:  %s", cmp.Or(s.Project, "any"))
	a.printf("Time:     %s, %s", describePeriod(s.Start, s.End), phrase.Count(s.Calls, "call"))
	layout := time.TimeOnly
	if !sameDay(s.Start, s.End) {
		layout = time.DateTime
	}
	for _, section := range []struct {
		title, subject string
		history.Entries
	}{
		{"Commands", "COMMAND", s.Commands},
		{"Files changed by tools", "PATH", s.Files},
		{"Approvals", "REQUEST", s.Approvals},
		{"Refusals", "REQUEST", s.Refusals},
	} {
		a.printf("")
		if len(section.List) == 0 && section.Omitted == 0 {
			a.printf("%s: none", section.title)
			continue
		}
		a.printf("%s:", section.title)
		var rows [][]string
		for _, e := range section.List {
			rows = append(rows, []string{e.Time.Local().Format(layout), describeOutcome(e), cmp.Or(e.Tool, "-"), cmp.Or(e.Target, "-"), describeSubject(e)})
		}
		if err := a.printTable([]string{"TIME", "OUTCOME", "TOOL", "WHERE", section.subject}, rows); err != nil {
			return err
		}
		if section.Omitted > 0 {
			a.printf("%d more are not listed.", section.Omitted)
		}
	}
	return nil
}

func describeOutcome(e history.Entry) string {
	outcome := e.Outcome
	if e.ExitCode != nil {
		outcome = "exit " + strconv.Itoa(*e.ExitCode)
	}
	if e.By != "" {
		outcome += " by " + e.By
	}
	if e.Count > 1 {
		outcome += fmt.Sprintf(" (%d times)", e.Count)
	}
	return outcome
}

// describeSubject shares the last column with the reason, so that one long command does not pad every row.
func describeSubject(e history.Entry) string {
	if e.Reason == "" {
		return e.Subject
	}
	return strings.TrimSpace(e.Subject + "  [" + e.Reason + "]")
}

func describePeriod(start, end time.Time) string {
	layout := time.DateTime
	if sameDay(start, end) {
		layout = time.TimeOnly
	}
	return start.Local().Format(time.DateTime) + " to " + end.Local().Format(layout)
}

func sameDay(a, b time.Time) bool {
	return a.Local().Format(time.DateOnly) == b.Local().Format(time.DateOnly)
}
