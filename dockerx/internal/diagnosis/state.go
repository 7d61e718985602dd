// Package diagnosis turns evidence about containers into short text for a model or
// a person. It is given only what is masked, and looks nothing up. Start with [Report].
package diagnosis

import (
	"cmp"
	"fmt"
	"strings"
	"time"

	"github.com/hostmcp/hostmcp/dockerx/internal/runtime"
	"github.com/hostmcp/hostmcp/internal/operator/phrase"
	"github.com/hostmcp/hostmcp/internal/text/fit"
)

// MaxLineBytes bounds a quoted line.
const MaxLineBytes = 300

// State is what an inspection shows.
type State struct {
	// Name is "running", "exited" and so on.
	Name      string
	StartedAt time.Time
	runtime.Condition
}

// exitMeanings are conventions of shells and of the engine. A program may use any code for its own ends.
var exitMeanings = map[int]string{
	0: "success", 125: "the engine could not run it", 126: "a command could not be executed", 127: "a command was not found",
	129: "SIGHUP", 130: "SIGINT", 132: "SIGILL, an illegal instruction", 134: "SIGABRT, it aborted", 135: "SIGBUS",
	136: "SIGFPE", 137: "SIGKILL", 139: "SIGSEGV, a segmentation fault", 141: "SIGPIPE", 143: "SIGTERM, it was asked to stop",
}

const sigtermExit = 143

// Describe says in a line how the container is. Further lines quote the runtime's evidence.
func (s *State) Describe(now time.Time) string {
	var facts, evidence []string
	ended := fmt.Sprintf("%s ago with code %d (%s)", age(now, s.FinishedAt), s.ExitCode, cmp.Or(exitMeanings[s.ExitCode], "the program's own"))
	switch {
	case s.StartError != "" && s.Name != "running":
		facts, evidence = []string{"could not start"}, []string{"start error: " + oneLine(s.StartError)}
	case s.Obstacle != "" && s.Name != "running" && s.FinishedAt.IsZero():
		facts = []string{"has not started"}
	case s.Name == "running" && s.loops(now):
		facts = []string{"in a restart loop", "up " + age(now, s.StartedAt)}
	case s.Name == "running":
		facts = []string{"up " + age(now, s.StartedAt)}
	case s.Name == "restarting":
		facts = []string{"in a restart loop, last exited " + ended}
	case s.Name == "exited", s.Name == "removing":
		facts = []string{"exited " + ended}
	case s.Name == "created":
		facts = []string{"created but never started"}
	default:
		facts = []string{s.Name}
	}
	switch {
	case s.OOMKilled && s.Name == "running": // some engines keep the flag from the run before
		facts = append(facts, "a process was OOM-killed in this run or the last"+s.limit())
	case s.OOMKilled:
		facts = append(facts, "OOM-killed: it ran out of memory"+s.limit())
	}
	if s.Restarts > 0 {
		facts = append(facts, phrase.Count(s.Restarts, "restart")+" by its restart policy")
	}
	if s.Name == "running" && s.Restarts > 0 && s.ExitCode != 0 {
		facts = append(facts, "last exited "+ended)
	}
	if s.Terminating {
		facts = append(facts, "terminating")
	}
	if s.Name == "running" && s.Health != "" {
		facts = append(facts, strings.Replace(s.Health, "starting", "not healthy yet", 1))
	}
	if s.Name == "running" && s.FailedChecks > 0 {
		evidence = append(evidence, fmt.Sprintf("health check failed %s in a row: %s",
			phrase.Count(s.FailedChecks, "time"), cmp.Or(oneLine(s.CheckOutput), "(no output)")))
	}
	if s.Obstacle != "" {
		evidence = append(evidence, "held up by "+oneLine(s.Obstacle))
	}
	for _, warning := range s.Warnings {
		evidence = append(evidence, "event: "+oneLine(warning))
	}
	return strings.Join(append([]string{strings.Join(facts, ", ")}, evidence...), "\n  ")
}

func (s *State) limit() string {
	if s.MemoryLimit == 0 {
		return ""
	}
	return fmt.Sprintf(" (limit %d MiB)", s.MemoryLimit>>20)
}

// severity orders containers, the worst last.
type severity int

const (
	fine severity = iota
	stopped
	logsErrors
	unknown
	atRisk
	failing
)

// shortRun is how long a container must stay up for its restarts not to count as a loop.
const shortRun = time.Minute

func (s *State) loops(now time.Time) bool {
	return s.Name == "restarting" || s.Name == "running" && s.Restarts > 1 && s.Health != "healthy" && now.Sub(s.StartedAt) < shortRun
}

// crashed reports whether the end of the log may show why the container failed.
func (s *State) crashed(now time.Time) bool {
	return s.loops(now) || s.Name == "dead" ||
		s.Name != "running" && (s.OOMKilled || s.StartError != "" || s.Obstacle != "" || s.ExitCode != 0 && s.ExitCode != sigtermExit)
}

func (s *State) severity(now time.Time) severity {
	switch running := s.Name == "running"; {
	case s.crashed(now), running && s.Health == "unhealthy":
		return failing
	case s.Name == "paused", running && (s.OOMKilled || s.Restarts > 0 || s.FailedChecks > 0 || len(s.Warnings) > 0):
		return atRisk
	case !running:
		return stopped
	}
	return fine
}

func age(now, then time.Time) string {
	const day = 24 * time.Hour
	switch d := max(now.Sub(then), 0); {
	case d < 2*time.Minute:
		return fmt.Sprintf("%ds", d/time.Second)
	case d < 2*time.Hour:
		return fmt.Sprintf("%dm", d/time.Minute)
	case d < 2*day:
		return fmt.Sprintf("%dh", d/time.Hour)
	default:
		return fmt.Sprintf("%dd", d/day)
	}
}

func oneLine(text string) string {
	return abridge(strings.Join(strings.Fields(text), " "), MaxLineBytes)
}

// abridge keeps both ends of a long line, since the cause is usually last.
func abridge(line string, width int) string {
	const gap = " … "
	if len(line) <= width {
		return line
	}
	return fit.Start(line, width/3) + gap + fit.End(line, width-width/3-len(gap))
}
