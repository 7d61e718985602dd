package audit

import (
	"slices"
	"strconv"
	"strings"
	"time"
)

const (
	// runGap is the pause that ends a run.
	runGap = 30 * time.Minute
	// maxRunsOfClient reaches back further than a job usually lasts, which is a day.
	maxRunsOfClient = 64
	maxRunClients   = 1024

	// commandLineClient starts the name of `hostmcp client`, which connects anew for each command.
	commandLineClient = "hostmcp-go-client"
)

// runs assigns a [Record.Run] to a log's records, which it must see in order.
type runs map[runClient][]run

type runClient struct{ project, caller, client string }

type run struct {
	id         string
	start, end time.Time
}

// of returns the ID of a record's run, or "" if it has a lasting session or no client.
func (all runs) of(r Record) string {
	if r.Session != "" && !strings.HasPrefix(r.Client, commandLineClient) {
		return ""
	}
	if r.Caller == "" && !slices.Contains([]Type{ToolStart, ToolCall, JobEnd, AccessDenied, Approval}, r.Type) {
		return ""
	}
	client := runClient{r.Project, r.Caller, r.Client}
	own, known := all[client]
	if !known && len(all) == maxRunClients {
		clear(all)
	}
	// The end of a call or job belongs to the run in which it began.
	began := r.Time.Add(-r.Duration)
	if len(own) == 0 || began.Sub(own[len(own)-1].end) > runGap {
		own = append(own[max(len(own)+1-maxRunsOfClient, 0):], run{id: "run-" + strconv.FormatUint(r.Seq, 10), start: began})
		all[client] = own
	}
	i := len(own) - 1
	for i > 0 && began.Before(own[i].start.Add(-runGap/2)) {
		i--
	}
	own[i].end = r.Time
	return own[i].id
}
