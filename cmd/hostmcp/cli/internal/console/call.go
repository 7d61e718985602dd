package console

import (
	"cmp"
	"encoding/json"
	"slices"
	"strings"
	"time"

	"github.com/hostmcp/hostmcp/audit"
	"github.com/hostmcp/hostmcp/policy/gate"
)

// started is the result of a call whose end is not in the log: it runs, or its server was killed.
const started = "started"

// A callRow sums up the records of one call, or is one record that belongs to no call.
// The fields that a filter compares are kept escaped, as the page sends them back.
type callRow struct {
	ID         uint64    `json:"id"`
	Time       time.Time `json:"time"` // of its first record
	Project    line      `json:"project"`
	Caller     line      `json:"caller"`
	Tool       line      `json:"tool"` // or the type of a record that names none
	Containers []line    `json:"containers,omitempty"`
	Target     line      `json:"target"`
	Summary    line      `json:"summary"`
	Result     line      `json:"result"`
	Error      line      `json:"error"`
	Answer     line      `json:"answer"` // what a person said, if one was asked
	ExitCode   *int      `json:"exitCode,omitempty"`
	Millis     int64     `json:"millis"`
	Count      int       `json:"count"` // of its records
}

// A call is a row and the records behind it.
type call struct {
	callRow
	key        string // the records' call_id
	instance   line   // a pod's real name, which a search finds
	connection bool
	stage      stage
	records    []json.RawMessage
	size       int
}

// A stage says how final a record's result is. Records of one call can be written in any order.
type stage int

const (
	stageAnswered stage = iota
	stageStarted
	stageJobEnded
	stageReturned
)

func stageOf(e audit.Event) (stage, audit.Result) {
	switch {
	case e.Type == audit.Approval && e.Result == audit.Success:
		return stageAnswered, started
	case e.Type == audit.Approval:
		return stageAnswered, e.Result
	case e.Type == audit.ToolStart, e.Details.State == string(gate.JobRunning):
		return stageStarted, started
	case e.Type == audit.JobEnd:
		return stageJobEnded, resultOf(e)
	default:
		return stageReturned, resultOf(e)
	}
}

// resultOf counts a command that failed as an error. To the log, it was run with success.
func resultOf(e audit.Event) audit.Result {
	if code := e.Details.ExitCode; e.Result == audit.Success && code != nil && *code != 0 {
		return audit.Failed
	}
	return e.Result
}

// recordOverheadBytes stands for the memory around a record: its row, and the index's entries.
const recordOverheadBytes = 400

func (c *call) add(record audit.Record) {
	e, d := record.Event, record.Details
	c.records = append(c.records, record.JSON)
	c.Count = len(c.records)
	c.connection = e.Type == audit.ClientConnect || e.Type == audit.ClientDisconnect
	c.Project = cmp.Or(c.Project, line(e.Project).escaped())
	c.Caller = cmp.Or(c.Caller, line(e.Caller).escaped())
	c.Tool = cmp.Or(c.Tool, line(e.Tool), line(e.Type))
	c.Target = cmp.Or(c.Target, kept(e.Target))
	c.instance = cmp.Or(c.instance, kept(d.Instance))
	c.Summary = cmp.Or(c.Summary, kept(cmp.Or(d.Command, d.Path)))
	if c.connection {
		c.Summary = kept(e.Client)
	}
	for _, name := range containersOf(e) {
		if shown := line(name).escaped(); !slices.Contains(c.Containers, shown) {
			c.Containers = append(c.Containers, shown)
		}
	}
	if e.Type == audit.Approval {
		c.Answer = describeAnswer(e)
	}
	if e.Type == audit.GrantRevoked {
		c.Answer = line("grant withdrawn by " + e.Details.Notes["by"])
	}
	if stage, result := stageOf(e); stage >= c.stage {
		c.stage, c.Result, c.Error = stage, line(result).escaped(), kept(e.Error)
		c.ExitCode, c.Millis = d.ExitCode, e.Duration.Milliseconds()
	}
	c.size += len(record.JSON) + recordOverheadBytes
}

// kept returns a summary that does not keep the whole of a long text in memory.
func kept(text string) line { return line(strings.Clone(string(summary(text)))) }

func containersOf(e audit.Event) (names []string) {
	if e.Container != "" {
		names = append(names, e.Container)
	}
	// A call on a terminal or on several containers names them in its notes. What is
	// abridged there is in angle brackets, and comes last.
	for _, key := range []string{"container", "containers"} {
		list, _, _ := strings.Cut(e.Details.Notes[key], "<")
		names = append(names, strings.Fields(list)...)
	}
	return names
}

func describeAnswer(e audit.Event) line {
	by := cmp.Or(e.Details.Notes["by"], "a person")
	switch e.Result {
	case audit.Success:
		return line("approved by " + by)
	case audit.Denied:
		return line("denied by " + by)
	default:
		return "not answered"
	}
}
