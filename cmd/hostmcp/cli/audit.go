package cli

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"iter"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/hostmcp/hostmcp/audit"
	"github.com/hostmcp/hostmcp/internal/operator/phrase"
	"github.com/hostmcp/hostmcp/internal/text/termsafe"
)

const (
	defaultTailRecords = 20
	recordsAsJSON      = "print the records as stored, one JSON object a line"
)

func (a *app) auditCommand() *cobra.Command {
	return group("audit", "Read the audit log, or check it for tampering", `
  hostmcp audit summary
  hostmcp audit tail -f
  hostmcp audit show --result denied --since 24h
  hostmcp audit verify`,
		a.auditSummaryCommand(), a.auditSessionsCommand(), a.auditShowCommand(), a.auditTailCommand(), a.auditVerifyCommand())
}

func (a *app) auditShowCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "show [FILE]",
		Short: "Print the records, oldest first",
		Example: examples(`
  hostmcp audit show --since 1h
  hostmcp audit show --result denied --caller ci --json`),
		Args: takes(0, 1),
	}
	var query auditQuery
	query.addFlags(cmd, recordsAsJSON)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		log, err := query.open(cmd.Context(), a, args, false)
		if err != nil {
			return err
		}
		return a.printRecords(cmd.Context(), log, audit.Read(log.file, log.filter), *query.asJSON)
	}
	return cmd
}

func (a *app) auditTailCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "tail [FILE]",
		Short: "Print the newest records, and with -f those that follow",
		Example: examples(`
  hostmcp audit tail -n 50
  hostmcp audit tail -f --tool exec_command`),
		Args: takes(0, 1),
	}
	var query auditQuery
	query.addFlags(cmd, recordsAsJSON)
	last := cmd.Flags().IntP("lines", "n", defaultTailRecords, "print the newest `N` records")
	follow := cmd.Flags().BoolP("follow", "f", false, "go on printing records as they are written, until Ctrl-C")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		ctx, now := cmd.Context(), time.Now()
		if *last < 0 {
			return usagef("-n cannot be negative")
		}
		log, err := query.open(ctx, a, args, *follow)
		if err != nil {
			return err
		}
		if log.filter.Last = *last; *last == 0 {
			log.filter.Since = now // a Last of 0 would mean all
		}
		if *follow {
			return a.printRecords(ctx, log, audit.Follow(ctx, log.file, log.filter), *query.asJSON)
		}
		return a.printRecords(ctx, log, audit.Read(log.file, log.filter), *query.asJSON)
	}
	return cmd
}

func (a *app) printRecords(ctx context.Context, log auditLog, records iter.Seq2[audit.Record, error], asJSON bool) error {
	for record, err := range records {
		if err = cmp.Or(err, ctx.Err()); err != nil {
			return explainMissingLog(err)
		}
		if record.Project != "" && len(log.projects) < 2 && !slices.Contains(log.projects, record.Project) {
			log.projects = append(log.projects, record.Project) // it has joined a log that is being followed
		}
		project := ""
		if len(log.projects) > 1 && log.filter.Project == "" {
			project = log.projectLabel(record.Project)
		}
		if asJSON {
			_, err = fmt.Fprintf(a.stdout, "%s\n", escapeJSON(record.JSON))
		} else {
			_, err = fmt.Fprintln(a.stdout, a.describeRecord(record, project))
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// describeRecord gives a record one line. Its columns have fixed widths, since
// a log that is followed has no last row to measure.
func (a *app) describeRecord(r audit.Record, project string) string {
	result := fmt.Sprintf("%-7s", termsafe.Line(cmp.Or(string(r.Result), "-")))
	switch r.Result {
	case audit.Denied:
		result = paint(a.stdout, yellow, result)
	case audit.Failed:
		result = paint(a.stdout, red, result)
	}
	rest := fmt.Sprintf("%-8s  %s", cmp.Or(r.Caller, "-"), r.Tool)
	exitCode := ""
	if r.Details.ExitCode != nil {
		exitCode = strconv.Itoa(*r.Details.ExitCode)
	}
	client, session, confined := "", "", ""
	if r.Details.Confined {
		confined = "yes"
	}
	if r.Tool == "" {
		client, session = r.Client, r.Session
	}
	for _, field := range [][2]string{
		{"project", project}, {"container", r.Container}, {"instance", r.Details.Instance}, {"target", r.Target}, {"client", client}, {"session", session},
		{"command", r.Details.Command}, {"path", r.Details.Path},
		{"approval", r.Details.ApprovalID}, {"job", r.Details.ExecutionID}, {"confined", confined},
		{"state", r.Details.State}, {"exit", exitCode}, {"error", r.Error},
	} {
		if field[1] != "" {
			rest = strings.TrimSuffix(rest, " ") + " " + field[0] + "=" + termsafe.Argv([]string{field[1]})
		}
	}
	return fmt.Sprintf("%s  %-17s  %s  %s", r.Time.Local().Format(time.DateTime), termsafe.Line(string(r.Type)), result, termsafe.Line(strings.TrimRight(rest, " ")))
}

// chainReport is the output of audit verify --json.
type chainReport struct {
	OK      bool     `json:"ok"`
	Error   string   `json:"error,omitempty"`
	Files   []string `json:"files"`
	Records int      `json:"records"`
	Head    string   `json:"head,omitempty"`
	Torn    []string `json:"torn,omitempty"`
}

func (a *app) auditVerifyCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "verify [FILE]",
		Short: "Check the log's hash chain, across rotations",
		Long: `Check the log's hash chain, across rotations. Print the hash of the last record,
or name the first bad line and exit 1.

Whoever can write the log can rewrite the whole chain. To find that too, keep the
head hash on another machine, and give it to --head later.`,
		Example: examples(`
  hostmcp audit verify
  hostmcp audit verify --head HASH`),
		Args: takes(0, 1),
	}
	head := cmd.Flags().String("head", "", "also check that a record has this `HASH`, from an earlier run")
	asJSON := jsonFlag(cmd)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		if sum, err := hex.DecodeString(*head); cmd.Flags().Changed("head") && (err != nil || len(sum) != sha256.Size) {
			return usagef("--head %.80q: give the 64 hex digits that an earlier run printed", *head)
		}
		log, err := a.findAuditLog(cmd.Context(), args)
		if err != nil {
			return err
		}
		return a.verifyLog(log.file, *head, *asJSON)
	}
	return cmd
}

func (a *app) verifyLog(file, head string, asJSON bool) error {
	found, err := audit.Verify(file, head)
	report := chainReport{OK: err == nil, Files: append([]string{}, found.Files...), Records: found.Records}
	for _, line := range found.Torn {
		report.Torn = append(report.Torn, line.String())
	}
	if err != nil {
		report.Error = err.Error()
	} else {
		report.Head = found.Head
	}
	if asJSON {
		return cmp.Or(a.printJSON(report), err)
	}
	for _, line := range report.Torn {
		a.printf("%s: a torn line, as a crash in mid-write leaves; it does not break the chain", line)
	}
	if err != nil {
		return fmt.Errorf("the log does not verify: %w", err)
	}
	a.printf("The chain holds: %s in %s.", phrase.Count(found.Records, "record"), phrase.Count(len(found.Files), "file"))
	if found.Head != "" {
		a.printf("head %s", found.Head)
	}
	return nil
}
