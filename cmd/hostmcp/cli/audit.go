package cli

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io/fs"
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

const defaultTailRecords = 20

func (a *app) auditCommand() *cobra.Command {
	return group("audit", "Read the audit log, or check it for tampering", `
  hostmcp audit tail -f
  hostmcp audit show --result denied --since 24h
  hostmcp audit verify`,
		a.auditShowCommand(), a.auditTailCommand(), a.auditVerifyCommand())
}

// auditFile returns the log that args name, or else the configured one. That
// takes trust, or an edited config could point to a forged log.
func (a *app) auditFile(ctx context.Context, args []string) (string, error) {
	if len(args) > 0 {
		return args[0], nil
	}
	p, err := a.trustedProject(ctx, forPerson)
	if err != nil {
		return "", err
	}
	if p.Config().Audit.File == "" {
		return "", usagef("%s keeps no audit log: set audit.enabled and audit.file, or name a FILE", p.Path())
	}
	cfg, err := p.Config().Resolve()
	return cfg.Audit.File, err
}

// auditQuery holds the flags that show and tail share.
type auditQuery struct {
	since, until, caller, tool, result string
	asJSON                             *bool
}

func (q *auditQuery) addFlags(cmd *cobra.Command) {
	flags := cmd.Flags()
	flags.StringVar(&q.since, "since", "", "from this `TIME`: 90m, 7d, 2026-01-31, \"2026-01-31 14:00\" or RFC 3339")
	flags.StringVar(&q.until, "until", "", "before this `TIME`")
	flags.StringVar(&q.caller, "caller", "", "of this caller: a token's `NAME`, or local")
	flags.StringVar(&q.tool, "tool", "", "of the tool with this `NAME`")
	flags.StringVar(&q.result, "result", "", "with this `RESULT`: success, denied or error")
	q.asJSON = flags.Bool("json", false, "print the records as stored, one JSON object a line")
	completeFlag(cmd, "result", string(audit.Success), string(audit.Denied), string(audit.Failed))
}

func (q *auditQuery) filter(now time.Time) (filter audit.Filter, err error) {
	filter = audit.Filter{Caller: q.caller, Tool: q.tool, Result: audit.Result(q.result)}
	if !slices.Contains([]audit.Result{"", audit.Success, audit.Denied, audit.Failed}, filter.Result) {
		return filter, usagef("--result %q: choose success, denied or error", q.result)
	}
	if filter.Since, err = parseTime(q.since, now); err != nil {
		return filter, usagef("--since: %w", err)
	}
	if filter.Until, err = parseTime(q.until, now); err != nil {
		return filter, usagef("--until: %w", err)
	}
	return filter, nil
}

// parseTime reads a time, or an age counted back from now. "" is the zero time.
func parseTime(text string, now time.Time) (time.Time, error) {
	if text == "" {
		return time.Time{}, nil
	}
	if age, err := time.ParseDuration(text); err == nil && age >= 0 {
		return now.Add(-age), nil
	}
	if number, inDays := strings.CutSuffix(text, "d"); inDays {
		if days, err := strconv.ParseUint(number, 10, 16); err == nil {
			return now.AddDate(0, 0, -int(days)), nil
		}
	}
	for _, layout := range []string{time.RFC3339, "2006-01-02T15:04:05", "2006-01-02T15:04", time.DateTime, "2006-01-02 15:04", time.DateOnly} {
		if at, err := time.ParseInLocation(layout, text, now.Location()); err == nil {
			return at, nil
		}
	}
	return time.Time{}, fmt.Errorf("%q is not a time: write an age such as 90m or 7d, or a date such as 2026-01-31 or 2026-01-31T14:00:00Z", text)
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
	query.addFlags(cmd)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		filter, err := query.filter(time.Now())
		if err != nil {
			return err
		}
		file, err := a.auditFile(cmd.Context(), args)
		if err != nil {
			return err
		}
		return a.printRecords(cmd.Context(), audit.Read(file, filter), *query.asJSON)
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
	query.addFlags(cmd)
	last := cmd.Flags().IntP("lines", "n", defaultTailRecords, "print the newest `N` records")
	follow := cmd.Flags().BoolP("follow", "f", false, "go on printing records as they are written, until Ctrl-C")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		ctx, now := cmd.Context(), time.Now()
		filter, err := query.filter(now)
		if err != nil {
			return err
		}
		if filter.Last = *last; *last < 0 {
			return usagef("-n cannot be negative")
		} else if *last == 0 {
			filter.Since = now // a Last of 0 would mean all
		}
		file, err := a.auditFile(ctx, args)
		if err != nil {
			return err
		}
		if *follow {
			return a.printRecords(ctx, audit.Follow(ctx, file, filter), *query.asJSON)
		}
		return a.printRecords(ctx, audit.Read(file, filter), *query.asJSON)
	}
	return cmd
}

func (a *app) printRecords(ctx context.Context, records iter.Seq2[audit.Record, error], asJSON bool) error {
	for record, err := range records {
		if errors.Is(err, fs.ErrNotExist) {
			return fmt.Errorf("%w; nothing has been recorded there yet: check audit.enabled, or name the log as FILE", err)
		} else if err = cmp.Or(err, ctx.Err()); err != nil {
			return err
		}
		if asJSON {
			_, err = fmt.Fprintf(a.stdout, "%s\n", escapeJSON(record.JSON))
		} else {
			_, err = fmt.Fprintln(a.stdout, a.describeRecord(record))
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// describeRecord gives a record one line. Its columns have fixed widths, since
// a log that is followed has no last row to measure.
func (a *app) describeRecord(r audit.Record) string {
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
	client, confined := "", ""
	if r.Details.Confined {
		confined = "yes"
	}
	if r.Tool == "" {
		client = r.Client
	}
	for _, field := range [][2]string{
		{"container", r.Container}, {"instance", r.Details.Instance}, {"target", r.Target}, {"client", client},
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
		file, err := a.auditFile(cmd.Context(), args)
		if err != nil {
			return err
		}
		return a.verifyLog(file, *head, *asJSON)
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
