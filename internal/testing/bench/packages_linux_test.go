package bench

import (
	"fmt"
	"os/exec"
	"regexp"
	"strconv"
	"strings"
	"testing"
	"time"
)

// results holds the figures of a package's own benchmark, by sub-benchmark and unit.
type results map[string]map[string]float64

var resultLine = regexp.MustCompile(`(?m)^Benchmark\w+/?(\S*?)(?:-\d+)?\s+\d+\s+(\d.*)$`)

func runBenchmark(b *testing.B, pkg, name, benchtime string) results {
	output, err := exec.Command("go", "test", "-run", "^$", "-bench", "^Benchmark"+name+"$", "-benchtime", benchtime, "../../../"+pkg).CombinedOutput()
	if err != nil {
		b.Fatalf("%v\n%s", err, output)
	}
	all := results{}
	for _, line := range resultLine.FindAllStringSubmatch(string(output), -1) {
		all[line[1]] = map[string]float64{}
		for fields := strings.Fields(line[2]); len(fields) >= 2; fields = fields[2:] {
			all[line[1]][fields[1]], err = strconv.ParseFloat(fields[0], 64)
			must(b, err)
		}
	}
	return all
}

func (r results) time(name string) time.Duration { return time.Duration(r[name]["ns/op"]) }

func policyRows(b *testing.B) []row {
	decisions := runBenchmark(b, "policy", "Decision", "200ms")
	var many, few time.Duration
	for name := range decisions {
		if shape, found := strings.CutSuffix(name, "=1000"); found {
			if m, f := decisions.time(name), decisions.time(shape+"=10"); few == 0 || m*few > many*f {
				many, few = m, f
			}
		}
	}
	blocker := runBenchmark(b, "policy", "Blocker", "500ms")
	return []row{
		ratioRow("a decision among 1,000 rules, against 10 (the worst shape of rule)", many, few, 5),
		ratioRow("a path among 1,000 blocked patterns, against 10", blocker.time("1000_rules"), blocker.time("10_rules"), 5),
	}
}

func maskerRows(b *testing.B) []row {
	r := runBenchmark(b, "masking", "AgainstRegexpLoop", "1x")[""]
	return []row{{
		"masking a log, against a loop of regular expressions", fmt.Sprintf("%.0f MB/s", r["masker-MB/s"]), fmt.Sprintf("%.2g MB/s", r["loop-MB/s"]),
		fmt.Sprintf("%.0f× as fast", r["times-faster"]), "at least 120×", r["times-faster"] >= 120,
	}}
}

func sshRows(b *testing.B) []row {
	r := runBenchmark(b, "hostexec/sshx", "Call", "2s")
	return []row{
		ratioRow("`ssh_exec` `cat`, against a new `ssh`", r.time("pooled_ssh_exec"), r.time("fresh_ssh"), 0.2),
		ratioRow("`file_get`, against the same", r.time("pooled_file_get"), r.time("fresh_ssh"), 0),
	}
}
