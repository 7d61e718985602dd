package cli

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"net"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/hostmcp/hostmcp/internal/operator/phrase"
	"github.com/hostmcp/hostmcp/internal/text/fullname"
	"github.com/hostmcp/hostmcp/internal/text/termsafe"
)

type listedContainer struct {
	ID, Name, Image, State, Status string
	Ports                          []string
	// Instance addresses one replica of a pod's container.
	Instance string
	// Error is set on an entry that stands for an engine or cluster that did not list its containers.
	Error string
}

func (c listedContainer) ref() string { return cmp.Or(c.Instance, c.Name) }

func (s commandSet) listCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "list",
		Short:   "List the containers that the policy allows",
		Example: s.examples("list", "list --json | jq -r '.[].name'"),
		Args:    takes(0, 0),
	}
	args := struct {
		containerArgs
		Engine string `json:"engine,omitempty"`
	}{containerArgs: whole("")}
	cmd.Flags().StringVar(&args.Engine, "engine", "", "list only the engine or cluster of this `NAME`, and wait longer for it")
	asJSON := jsonFlag(cmd)
	cmd.RunE = s.with(func(ctx context.Context, tools toolbox, _ []string) error {
		return show(ctx, s.app, tools, "list_containers", args, *asJSON, func(containers []listedContainer) error {
			slices.SortFunc(containers, func(a, b listedContainer) int { return cmp.Compare(a.ref(), b.ref()) })
			var rows [][]string
			for _, c := range containers {
				if c.Error != "" {
					s.warnf("not all containers are shown: %s", c.Error)
					continue
				}
				rows = append(rows, []string{c.ref(), c.ID, c.Image, c.State, c.Status, strings.Join(c.Ports, ", ")})
			}
			if len(containers) == 0 {
				defer s.notef("No container is visible. On the host, `hostmcp doctor` says how many are hidden.")
			}
			return s.printTable([]string{"NAME", "ID", "IMAGE", "STATE", "STATUS", "PORTS"}, rows)
		})
	})
	return cmd
}

func (s commandSet) containerNames(cmd *cobra.Command) (names []string) {
	for _, c := range completions[[]listedContainer](cmd, s, "list_containers") {
		if c.Error == "" {
			names = append(names, cobra.CompletionWithDesc(termsafe.Line(c.ref()), termsafe.Line(c.Status)))
		}
	}
	return names
}

func (s commandSet) logsCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "logs",
		Short:   "Print a container's log, masked",
		Example: s.examples("logs api", "logs api --tail all --since 15m", "logs api --follow", "logs --summary --since 1h"),
	}
	var args struct {
		containerArgs
		streamed
		Tail   string `json:"tail"`
		Since  string `json:"since,omitempty"`
		Until  string `json:"until,omitempty"`
		Follow bool   `json:"follow,omitempty"`
	}
	flags := cmd.Flags()
	flags.StringVarP(&args.Tail, "tail", "n", "100", "print the last `N` lines, or all")
	flags.StringVar(&args.Since, "since", "", "start at a `TIME`, or an age such as 15m")
	flags.StringVar(&args.Until, "until", "", "end at a `TIME` or age")
	flags.BoolVarP(&args.Follow, "follow", "f", false, "go on printing until Ctrl-C, or the container stops")
	s.onContainer(cmd, func(ctx context.Context, tools toolbox, container string) error {
		if n, err := strconv.Atoi(args.Tail); args.Tail != "all" && (err != nil || n < 0) {
			return usagef("--tail takes a number of lines or all, not %q", args.Tail)
		}
		args.Container = container
		return s.runJob(ctx, tools, "get_logs", args, false)
	})
	return s.withSummary(cmd, &args.Since, &args.Until)
}

func (s commandSet) statsCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "stats",
		Short:   "Show a container's use of CPU, memory, network and disk",
		Example: s.examples("stats api", "stats api --json | jq .cpu_percent"),
	}
	asJSON := jsonFlag(cmd)
	return s.onContainer(cmd, func(ctx context.Context, tools toolbox, container string) error {
		return show(ctx, s.app, tools, "get_stats", containerArgs{Container: container}, *asJSON, func(stats json.RawMessage) error {
			s.printf("Stats for container '%s':", container)
			return s.printJSON(stats)
		})
	})
}

// inspection is what the summary takes from Docker's inspect data.
type inspection struct {
	ID, Name, Instance string
	State              struct {
		Status    string
		ExitCode  int
		OOMKilled bool
		StartedAt string
		Health    struct{ Status string }
	}
	RestartCount    int
	Config          struct{ Image string }
	NetworkSettings struct {
		Networks map[string]struct{ IPAddress string }
		Ports    map[string][]struct{ HostIP, HostPort string }
	}
	Mounts []struct {
		Type, Name, Source, Destination string
		RW                              bool
	}
}

func (s commandSet) inspectCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "inspect",
		Short:   "Show a container's state, image, networks, ports and mounts",
		Example: s.examples("inspect api", "inspect api --json | jq .Config.Env"),
	}
	asJSON := jsonFlag(cmd)
	return s.onContainer(cmd, func(ctx context.Context, tools toolbox, container string) error {
		return show(ctx, s.app, tools, "inspect_container", whole(container), *asJSON, func(c inspection) error {
			if bare, fromDocker := strings.CutPrefix(c.Name, "/"); fromDocker {
				c.Name = fullname.Join(fullname.Runtime(container), bare)
			}
			s.printField("Name", c.Name)
			if c.Instance != "" {
				s.printField("Instance", c.Instance)
			}
			s.printField("ID", fmt.Sprintf("%.12s", c.ID))
			s.printField("Image", c.Config.Image)
			s.printField("State", c.state())
			s.printField("Started", c.started())
			s.printField("Networks", c.networks()...)
			s.printField("Ports", c.ports()...)
			s.printField("Mounts", c.mounts()...)
			return nil
		})
	})
}

// printField writes a label, and beside it a value a line.
func (a *app) printField(label string, values ...string) {
	if len(values) == 0 {
		values = []string{"-"}
	}
	label += ":"
	for _, value := range values {
		a.printf("%-12s %s", label, value)
		label = ""
	}
}

func (c inspection) state() string {
	facts := []string{c.State.Status}
	if c.State.Status == "exited" {
		facts = append(facts, fmt.Sprintf("exit code %d", c.State.ExitCode))
	}
	if c.State.OOMKilled {
		facts = append(facts, "out of memory")
	}
	if c.State.Health.Status != "" {
		facts = append(facts, c.State.Health.Status)
	}
	if c.RestartCount > 0 {
		facts = append(facts, phrase.Count(c.RestartCount, "restart"))
	}
	return strings.Join(facts, ", ")
}

func (c inspection) started() string {
	at, err := time.Parse(time.RFC3339, c.State.StartedAt)
	if err != nil || at.IsZero() {
		return "never"
	}
	return at.Local().Format(time.RFC3339)
}

func (c inspection) networks() (lines []string) {
	networks := c.NetworkSettings.Networks
	for _, name := range slices.Sorted(maps.Keys(networks)) {
		lines = append(lines, strings.TrimSpace(name+" "+networks[name].IPAddress))
	}
	return lines
}

func (c inspection) ports() (lines []string) {
	ports := c.NetworkSettings.Ports
	for _, port := range slices.Sorted(maps.Keys(ports)) {
		if len(ports[port]) == 0 {
			lines = append(lines, port)
		}
		for _, published := range ports[port] {
			lines = append(lines, net.JoinHostPort(published.HostIP, published.HostPort)+"->"+port)
		}
	}
	return lines
}

func (c inspection) mounts() (lines []string) {
	for _, m := range c.Mounts {
		mode := "ro"
		if m.RW {
			mode = "rw"
		}
		lines = append(lines, fmt.Sprintf("%s -> %s (%s, %s)", cmp.Or(m.Name, m.Source, "-"), m.Destination, m.Type, mode))
	}
	slices.Sort(lines)
	return lines
}
