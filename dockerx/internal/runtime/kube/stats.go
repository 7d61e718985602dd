package kube

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"math"
	"strconv"
	"strings"

	"github.com/hostmcp/hostmcp/dockerx/internal/runtime"
)

// sampleScript defines "sample", which prints the container's counters as lines of
// "FILE CONTENT". It knows both versions of cgroups, and a container that sees the node's whole tree.
// The node's own figures would need the right to nodes/proxy, which gives commands in every pod.
const sampleScript = `show() { [ ! -r "$1" ] || while read -r line; do echo "${1##*/} $line"; done <"$1"; }
root=/sys/fs/cgroup
while IFS=: read -r _ name own; do [ -n "$name" ] || [ ! -e "$root$own/cpu.stat" ] || root=$root$own; done </proc/self/cgroup
sample() {
	for file in /proc/uptime "$root"/cpu.stat "$root"/cpuacct/cpuacct.usage "$root"/memory.current "$root"/memory.stat \
		"$root"/memory/memory.usage_in_bytes "$root"/memory/memory.stat "$root"/pids.current "$root"/pids/pids.current /proc/net/dev
	do show "$file"; done
}
`

const sampleSeparator = "next sample\n"

// counters are one sample.
type counters struct {
	uptime, cpuSeconds      float64
	memory, inactiveMemory  int64
	pids, received, written int64
}

// stats has the names of Docker's object, where it has the figure.
type stats struct {
	CPUPercent  float64 `json:"cpu_percent"`
	SampleAgeMS int     `json:"sample_age_ms"`
	Name        string  `json:"name"`
	Memory      struct {
		Usage int64 `json:"usage"`
		// WorkingSet is what kubectl top shows.
		WorkingSet int64 `json:"working_set"`
		Limit      int64 `json:"limit,omitempty"`
	} `json:"memory_stats"`
	PIDs struct {
		Current int64 `json:"current"`
	} `json:"pids_stats"`
	Networks struct {
		// Pod is all the pod's interfaces but loopback. Its containers share them.
		Pod struct {
			Received int64 `json:"rx_bytes"`
			Written  int64 `json:"tx_bytes"`
		} `json:"pod"`
	} `json:"networks"`
}

// Stats implements [runtime.StatsReader].
func (c *Cluster) Stats(ctx context.Context, target *runtime.Container) (json.RawMessage, error) {
	printed, err := c.run(ctx, target, sampleScript+"sample; sleep 0.5 || sleep 1; printf '"+sampleSeparator+"'; sample")
	if err != nil {
		return nil, err
	}
	first, second, _ := strings.Cut(printed, sampleSeparator)
	before, errBefore := parseCounters(first)
	now, err := parseCounters(second)
	if err := cmp.Or(errBefore, err); err != nil {
		return nil, err
	}
	s := stats{Name: target.Instance}
	if elapsed := now.uptime - before.uptime; elapsed > 0 {
		s.CPUPercent = math.Round(max(now.cpuSeconds-before.cpuSeconds, 0)/elapsed*1000) / 10
	}
	s.Memory.Usage, s.Memory.WorkingSet, s.Memory.Limit = now.memory, now.workingSet(), target.Condition.MemoryLimit
	s.PIDs.Current, s.Networks.Pod.Received, s.Networks.Pod.Written = now.pids, now.received, now.written
	return json.Marshal(s)
}

// Memory implements [runtime.StatsReader].
func (c *Cluster) Memory(ctx context.Context, target *runtime.Container) (int64, error) {
	printed, err := c.run(ctx, target, sampleScript+"sample")
	if err != nil {
		return 0, err
	}
	now, err := parseCounters(printed)
	return now.workingSet(), err
}

func (c counters) workingSet() int64 { return max(c.memory-c.inactiveMemory, 0) }

func parseCounters(printed string) (counters, error) {
	var c counters
	var hasCPU, hasMemory bool
	for line := range strings.Lines(printed) {
		words := strings.Fields(strings.Replace(line, ":", " ", 1)) // an interface's name ends with a colon
		if len(words) < 2 {
			continue
		}
		last := wholeNumber(words[len(words)-1])
		switch file, key := words[0], words[1]; {
		case file == "uptime":
			c.uptime = float64(wholeNumber(strings.Replace(key, ".", "", 1))) / 100 // it has two decimals
		case file == "cpuacct.usage":
			c.cpuSeconds, hasCPU = float64(last)/1e9, true
		case file == "cpu.stat" && key == "usage_usec":
			c.cpuSeconds, hasCPU = float64(last)/1e6, true
		case file == "memory.current", file == "memory.usage_in_bytes":
			c.memory, hasMemory = last, true
		case file == "memory.stat" && (key == "inactive_file" || key == "total_inactive_file"):
			c.inactiveMemory = max(c.inactiveMemory, last)
		case file == "pids.current":
			c.pids = last
		case file == "dev" && key != "lo" && len(words) == 18: // eight figures for each direction
			c.received, c.written = c.received+wholeNumber(words[2]), c.written+wholeNumber(words[10])
		}
	}
	if !hasCPU || !hasMemory {
		return counters{}, errors.New("the container cannot read its own usage under /sys/fs/cgroup; the user can try kubectl top")
	}
	return c, nil
}

// wholeNumber returns 0 for anything else.
func wholeNumber(text string) int64 {
	n, err := strconv.ParseUint(text, 10, 63)
	if err != nil {
		return 0
	}
	return int64(n)
}
