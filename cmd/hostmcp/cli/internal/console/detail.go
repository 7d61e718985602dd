package console

import (
	"encoding/json"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/hostmcp/hostmcp/audit"
	"github.com/hostmcp/hostmcp/cmd/hostmcp/cli/internal/control"
	"github.com/hostmcp/hostmcp/internal/text/termsafe"
	"github.com/hostmcp/hostmcp/policy"
	"github.com/hostmcp/hostmcp/policy/gate"
)

// A questionView has at least what [control.Describe] shows, and cuts nothing.
type questionView struct {
	ID       line          `json:"id"`
	Tool     line          `json:"tool"`
	Requests []requestView `json:"requests,omitempty"`
	Preview  []textLine    `json:"preview,omitempty"`
	About    fields        `json:"about"`
	// Arguments are JSON. They are Folded if they are long and a preview shows them better.
	Arguments line `json:"arguments"`
	Folded    bool `json:"folded"`
}

type requestView struct {
	Fields   fields   `json:"fields"`
	Warnings []string `json:"warnings,omitempty"`
}

// maxUnfoldedBytes is the most arguments that are shown beside a preview without a click.
const maxUnfoldedBytes = 1024

func viewQuestion(project string, q gate.Question) questionView {
	view := questionView{ID: line(q.ID), Tool: line(q.Tool), Preview: previewLines(q.Preview)}
	for _, req := range q.Requests {
		view.Requests = append(view.Requests, viewRequest(req))
	}
	view.About.add("project", project)
	view.About.add("caller", q.Caller)
	view.About.add("calls itself", q.Client)
	view.About.add("rule", q.Rule.String())
	view.About.add("reason", q.Reason)
	view.Arguments = line(arguments(q.Arguments))
	view.Folded = q.Preview != "" && len(q.Arguments) > maxUnfoldedBytes
	return view
}

func arguments(raw json.RawMessage) string {
	if string(raw) == "{}" {
		return ""
	}
	return string(raw)
}

func viewRequest(req policy.Request) (view requestView) {
	view.Fields.add("action", string(req.Action))
	view.Fields.add("target", req.Target)
	view.Fields.add("instance", req.Instance)
	view.Fields.add("command", termsafe.Argv(req.Command))
	view.Fields.addBlock("script", req.Script)
	view.Fields.add("path", req.Path)
	view.Fields.add("directory", req.Dir)
	view.Fields.add("sets", strings.Join(req.Env, " "))
	view.Fields.add("with", strings.Join(req.Extras, ", "))
	if req.Dangerous {
		view.Warnings = append(view.Warnings, "It runs in dangerous mode.")
	}
	if req.Interactive {
		view.Warnings = append(view.Warnings, "It is interactive: the caller can then type anything into it.")
	}
	return view
}

type changeView struct {
	ID      string     `json:"id"`
	Project line       `json:"project"`
	Kind    line       `json:"kind"`
	Title   line       `json:"title"`
	Lines   []textLine `json:"lines,omitempty"`
	Problem block      `json:"problem"`
}

func viewChange(c control.Change) changeView {
	return changeView{c.ID, line(c.Project), line(c.Kind), line(c.Title), reviewLines(c.Text), block(c.Problem)}
}

// A recordView is one audit record.
type recordView struct {
	Time   time.Time `json:"time"`
	Type   line      `json:"type"`
	Fields fields    `json:"fields,omitempty"`
}

func viewRecord(e audit.Event) recordView {
	view, d := recordView{Time: e.Time, Type: line(e.Type)}, e.Details
	add := view.Fields.add
	add("tool", e.Tool)
	add("container", e.Container)
	add("instance", d.Instance)
	add("target", e.Target)
	view.Fields.addBlock("command", d.Command)
	add("path", d.Path)
	add("arguments", arguments(d.Arguments))
	add("actions", strings.Join(d.Actions, " "))
	add("result", string(e.Result))
	add("state", d.State)
	if d.ExitCode != nil {
		add("exit code", strconv.Itoa(*d.ExitCode))
	}
	view.Fields.addBlock("error", e.Error)
	add("rule", d.Rule)
	if d.Confined {
		add("confined", "yes")
	}
	if d.StdoutBytes+d.StderrBytes > 0 {
		add("output", strconv.FormatInt(d.StdoutBytes+d.StderrBytes, 10)+" bytes")
	}
	add("project", e.Project)
	add("caller", e.Caller)
	add("calls itself", e.Client)
	add("session", e.Session)
	add("approval", d.ApprovalID)
	add("job", d.ExecutionID)
	for _, key := range slices.Sorted(maps.Keys(d.Notes)) {
		add(key, d.Notes[key])
	}
	return view
}
