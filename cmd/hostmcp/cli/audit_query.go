package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/hostmcp/hostmcp/audit"
	"github.com/hostmcp/hostmcp/cmd/hostmcp/cli/internal/projects"
	"github.com/hostmcp/hostmcp/internal/config/configpath"
	"github.com/hostmcp/hostmcp/internal/operator/history"
	"github.com/hostmcp/hostmcp/internal/operator/phrase"
)

// An auditLog is a log to read, and the part of it that a command asks for.
type auditLog struct {
	file     string
	here     string   // the current project, unless the person named the file
	projects []string // those in the log
	filter   audit.Filter
}

// findAuditLog returns the log that args name, or else the configured one. That
// takes trust, or an edited config could point to a forged log.
func (a *app) findAuditLog(ctx context.Context, args []string) (auditLog, error) {
	if len(args) > 0 {
		return auditLog{file: args[0]}, nil
	}
	p, err := a.trustedProject(ctx, forPerson)
	if err != nil {
		return auditLog{}, err
	}
	if p.Config().Audit.File == "" {
		return auditLog{}, usagef("%s keeps no audit log: set audit.enabled and audit.file, or name a FILE", p.Path())
	}
	cfg, err := p.Config().Resolve()
	if err != nil {
		return auditLog{}, err
	}
	here, err := filepath.Abs(cfg.Policy.Workspace) // with no workspace, the current directory
	return auditLog{file: cfg.Audit.File, here: here}, err
}

// auditQuery holds the flags of the commands that select records.
type auditQuery struct {
	since, until, caller, tool, result string
	container, project, session        string
	asJSON                             *bool
}

func (q *auditQuery) addFlags(cmd *cobra.Command, jsonUsage string) {
	flags := cmd.Flags()
	flags.StringVar(&q.since, "since", "", "from this `TIME`: 90m, 7d, 2026-01-31, \"2026-01-31 14:00\" or RFC 3339")
	flags.StringVar(&q.until, "until", "", "before this `TIME`")
	flags.StringVar(&q.caller, "caller", "", "of this caller: a token's `NAME`, or local")
	flags.StringVar(&q.tool, "tool", "", "of the tool with this `NAME`")
	flags.StringVar(&q.result, "result", "", "with this `RESULT`: success, denied or error")
	flags.StringVar(&q.container, "container", "", "of calls on the container with this full `NAME`")
	flags.StringVar(&q.project, "project", "", "of this project: its `DIR`, such as . or the directory's name")
	flags.StringVar(&q.session, "session", "", "of the session with this `ID`, which audit sessions lists")
	q.asJSON = flags.Bool("json", false, jsonUsage)
	completeFlag(cmd, "result", string(audit.Success), string(audit.Denied), string(audit.Failed))
}

func (q *auditQuery) filter(now time.Time) (filter audit.Filter, err error) {
	filter = audit.Filter{Caller: q.caller, Tool: q.tool, Result: audit.Result(q.result), Container: q.container, Session: q.session}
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

// open finds the log, and the records in it that q selects. Only a command that follows the log can do without it.
func (q *auditQuery) open(ctx context.Context, a *app, args []string, follow bool) (log auditLog, err error) {
	filter, err := q.filter(time.Now())
	if err != nil {
		return log, err
	}
	if log, err = a.findAuditLog(ctx, args); err != nil {
		return log, err
	}
	log.filter = filter
	log.projects, err = history.Projects(log.file)
	if err != nil && (!follow || !errors.Is(err, fs.ErrNotExist)) {
		return log, explainMissingLog(err)
	}
	log.here = cmp.Or(projectAt(log.here, log.projects), log.here)
	if q.project != "" {
		log.filter.Project, err = findProject(q.project, log.projects, follow)
	}
	return log, err
}

func explainMissingLog(err error) error {
	if errors.Is(err, fs.ErrNotExist) {
		return fmt.Errorf("%w; nothing has been recorded there yet: check audit.enabled, or name the log as FILE", err)
	}
	return err
}

// findProject returns the one of the known projects that a person means by a path or a
// directory's name. With orNew it may be one that has no record yet.
func findProject(typed string, known []string, orNew bool) (string, error) {
	home, _ := os.UserHomeDir() // without it, ~ stays as it is
	path, err := filepath.Abs(configpath.WithHome(typed, home))
	if err != nil {
		return "", fmt.Errorf("--project: %w", err)
	}
	name := strings.TrimSuffix(typed, "/")
	named := slices.DeleteFunc(slices.Clone(known), func(project string) bool { return filepath.Base(project) != name })
	switch found := projectAt(path, known); {
	case len(named) == 1:
		return named[0], nil
	case len(named) > 1:
		return "", usagef("--project %s could be %s: give the path", typed, phrase.List(named))
	case found != "":
		return found, nil
	case orNew && name == filepath.Base(path):
		return name, nil
	case orNew:
		return path, nil
	case len(known) == 0:
		return "", fmt.Errorf("--project %s: no record in the log names a project, as those of older releases do not", typed)
	default:
		return "", fmt.Errorf("--project %s: the log has no record of it, only of %s", typed, phrase.List(known))
	}
}

// projectAt returns the one of the known projects that is at path, by any spelling, or whose config covers path. Otherwise it returns "".
func projectAt(path string, known []string) string {
	if slices.Contains(known, path) {
		return path // even if it no longer exists
	}
	if _, err := os.Stat(path); err != nil {
		return ""
	}
	for dir := path; dir != filepath.Dir(dir); dir = filepath.Dir(dir) {
		_, noConfig := os.Stat(filepath.Join(dir, configpath.Default))
		i := slices.IndexFunc(known, func(project string) bool { return projects.Same(project, dir) })
		if i >= 0 && (dir == path || noConfig == nil) {
			return known[i]
		} else if noConfig == nil {
			break
		}
	}
	return ""
}

// projectLabel returns a project's name, or its path if another in the log has that name too.
func (log auditLog) projectLabel(project string) string {
	name := filepath.Base(project)
	if project == "" || slices.ContainsFunc(log.projects, func(other string) bool { return other != project && filepath.Base(other) == name }) {
		return project
	}
	return name
}
