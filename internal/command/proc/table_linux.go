package proc

import (
	"bytes"
	"os"
	"strconv"
	"strings"
)

func processTable() ([]processInfo, error) {
	// An empty directory where /proc is not mounted must not pass for "no processes".
	if _, err := os.Stat("/proc/self/stat"); err != nil {
		return nil, err
	}
	entries, err := os.ReadDir("/proc")
	if err != nil {
		return nil, err
	}
	var table []processInfo
	for _, entry := range entries {
		pid, err := strconv.Atoi(entry.Name())
		if err != nil {
			continue
		}
		stat, _ := os.ReadFile("/proc/" + entry.Name() + "/stat") // empty if it has just gone
		// The fields follow the program's name, which may itself hold ")".
		fields := strings.Fields(string(stat[bytes.LastIndexByte(stat, ')')+1:]))
		const state, parent, group, session, threads = 0, 1, 2, 3, 17
		if len(fields) <= threads {
			continue
		}
		number := func(field int) int { n, _ := strconv.Atoi(fields[field]); return n }
		if number(group) <= 1 || number(session) <= 1 {
			continue // not ours, and kill(2) takes 0 and -1 to mean our group and every process
		}
		table = append(table, processInfo{
			pid: pid, parent: number(parent), group: number(group), session: number(session),
			zombie: fields[state] == "Z" && number(threads) <= 1,
		})
	}
	return table, nil
}
