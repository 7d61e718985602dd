package remote

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"
)

const (
	termGrace   = 2 * time.Second  // between SIGTERM and SIGKILL
	killGrace   = time.Second      // for SIGKILL to act
	stopTimeout = 15 * time.Second // for all of it, on a slow link
	stopPoll    = 50 * time.Millisecond
)

// ErrStillRunning is wrapped by errors after which a command may live on.
var ErrStillRunning = errors.New("the remote command may still be running")

// listProcesses prints "PID (NAME) STATE PARENT GROUP SESSION" for each process.
// Small Linux systems have no ps, and the others have no /proc.
const listProcesses = `if [ -r /proc/self/stat ]; then
	for f in /proc/[0-9]*/stat; do
		all=; while read -r line; do all="$all $line"; done <"$f"; printf '%s\0' "$all"
	done
else
	ps -A -o pid= -o stat= -o ppid= -o pgid= | while read -r pid rest; do printf '%s () %s 0\0' "$pid" "$rest"; done
fi`

type process struct{ pid, parent, group, session int }

// stop kills the process leader, its group, its session and their descendants, and
// returns nil once it has seen that they are gone. It does not use SSH's signal
// request, because sshd ignores that for root and never reports the result.
func (c *conn) stop(ctx context.Context, leader int) error {
	ctx, cancel := context.WithTimeout(ctx, stopTimeout)
	defer cancel()
	sh, err := c.shell(ctx)
	if err == nil {
		defer sh.Close()
		err = sh.stopFamily(ctx, leader)
	}
	if err != nil {
		// The cause is not wrapped: this deadline is not the caller's.
		return fmt.Errorf("%w as process %d, for it could not be stopped: %s", ErrStillRunning, leader, err.Error())
	}
	return nil
}

func (sh *Shell) stopFamily(ctx context.Context, leader int) error {
	family := map[int]bool{leader: true}
	var termed, killed time.Time
	for signal := ""; ; {
		records, err := sh.query(ctx, signal+listProcesses)
		if err != nil {
			return err
		}
		processes := parseProcesses(records)
		if !slices.ContainsFunc(processes, func(p process) bool { return p.pid == sh.pid }) {
			_, _ = sh.query(ctx, killCommand("KILL", leader, family))
			return errors.New("it was sent SIGKILL, but the host does not list its processes")
		}
		switch family = relatives(processes, leader, family); {
		case len(family) == 0:
			return nil
		case termed.IsZero():
			signal, termed = killCommand("TERM", leader, family), time.Now()
			continue
		case time.Since(termed) < termGrace:
			signal = ""
		case killed.IsZero():
			killed = time.Now()
			fallthrough
		case time.Since(killed) < killGrace:
			signal = killCommand("KILL", leader, family)
		default:
			return fmt.Errorf("processes %v outlived SIGKILL, as those of another user do", slices.Sorted(maps.Keys(family)))
		}
		time.Sleep(stopPoll)
	}
}

func killCommand(signal string, leader int, family map[int]bool) string {
	var pids []string
	for pid := range family {
		pids = append(pids, strconv.Itoa(pid))
	}
	return fmt.Sprintf("kill -s %s -- -%d; kill -s %[1]s %[3]s\n", signal, leader, strings.Join(pids, " "))
}

// parseProcesses leaves out zombies, and whatever it cannot read.
func parseProcesses(records []string) []process {
	var processes []process
	for _, record := range records {
		var p process
		var state string
		_, err := fmt.Sscan(record, &p.pid)
		afterName := record[strings.LastIndexByte(record, ')')+1:]
		if _, restErr := fmt.Sscan(afterName, &state, &p.parent, &p.group, &p.session); err == nil && restErr == nil && p.pid > 1 && state[0] != 'Z' {
			processes = append(processes, p)
		}
	}
	return processes
}

// relatives returns the living processes that belong to leader's command. Those
// known from before stay in it when they lose their parents.
func relatives(processes []process, leader int, known map[int]bool) map[int]bool {
	family := map[int]bool{}
	for grew := true; grew; {
		grew = false
		for _, p := range processes {
			if !family[p.pid] && (known[p.pid] || p.group == leader || p.session == leader || family[p.parent]) {
				family[p.pid], grew = true, true
			}
		}
	}
	return family
}
