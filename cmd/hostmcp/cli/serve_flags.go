package cli

import (
	"cmp"
	"log/slog"
	"maps"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/hostmcp/hostmcp"
)

const (
	maxPort      = 65535
	maxVerbosity = 4
	// debugVerbosity is the number of -v flags that lowers the log level.
	debugVerbosity = 2
)

// serveFlags outlast a reload: they are applied to every config that is loaded.
type serveFlags struct {
	given func(flag string) bool

	stdio bool
	host  string
	port  int
	// reservedPort is the project's port for as long as it has no config, or 0.
	reservedPort int

	allow, allowExec, dangerously   []string
	dangerouslyAll, hostDangerously bool
	sync, dev                       bool

	logLevel, logFile string
	logAlsoStdout     bool
	verbosity         int
}

func addServeFlags(cmd *cobra.Command) *serveFlags {
	flags := cmd.Flags()
	flags.SortFlags = false
	f := &serveFlags{given: flags.Changed}
	flags.BoolVar(&f.stdio, "stdio", false, "serve one client on stdin and stdout, instead of listening")
	flags.StringVar(&f.host, "host", "", "listen on this `ADDRESS`; any but loopback needs server.auth (default 127.0.0.1)")
	flags.IntVar(&f.port, "port", 0, "listen on this `PORT`; 0 picks a free one (default 18080, or the project's own)")
	flags.StringArrayVar(&f.allow, "allow", nil, "also allow the containers that match `GLOB` (repeatable)")
	flags.StringArrayVar(&f.allowExec, "allow-exec", nil, "also allow `CONTAINER:COMMAND` (repeatable)")
	flags.StringSliceVar(&f.dangerously, "dangerously", nil, "allow "+strings.Join(readingPrograms(), ", ")+" in these `CONTAINERS` alone, with dangerously=true")
	flags.BoolVar(&f.dangerouslyAll, "dangerously-all", false, "allow those programs in every allowed container of the default engine")
	flags.BoolVar(&f.hostDangerously, "host-dangerously", false, "turn on host_commands.dangerously")
	flags.BoolVar(&f.sync, "sync", false, "review new and changed host scripts first")
	flags.BoolVar(&f.dev, "dev", false, "run staged scripts without approval: the agent can then run anything on the host")
	flags.StringVar(&f.logLevel, "log-level", "", "the least `LEVEL` to log: debug, info, warn or error (default info)")
	flags.StringVar(&f.logFile, "log-file", "", "append the log to `FILE`, instead of printing it")
	flags.BoolVar(&f.logAlsoStdout, "log-also-stdout", false, "with --log-file, print the log too (on stderr under --stdio)")
	flags.CountVarP(&f.verbosity, "verbose", "v", "log requests and replies; -vv debug level; -vvv probes; -vvvv HTTP headers")
	flags.Bool("no-thanks", false, "accepted, and does nothing")
	_ = flags.MarkHidden("no-thanks")
	cmd.MarkFlagsMutuallyExclusive("dangerously", "dangerously-all")
	cmd.MarkFlagsMutuallyExclusive("stdio", "sync") // both would read stdin
	completeFlag(cmd, "log-level", "debug", "info", "warn", "error")
	return f
}

// readingPrograms are what --dangerously and --dangerously-all grant.
func readingPrograms() []string {
	return []string{"tail", "head", "cat", "grep", "less", "wc", "ls", "find"}
}

// apply changes cfg, but none of the maps and slices that it may share.
func (f *serveFlags) apply(cfg *hostmcp.Config) error {
	if f.given("host") {
		cfg.Server.Host = f.host
	}
	if f.reservedPort != 0 && cfg.File == "" {
		cfg.Server.Port = f.reservedPort
	}
	if f.given("port") {
		if f.port < 0 || f.port > maxPort {
			return usagef("--port %d: use 1 to %d, or 0 for a free port", f.port, maxPort)
		}
		cfg.Server.Port = f.port
	}
	if f.given("log-level") && cfg.LogLevel.UnmarshalText([]byte(f.logLevel)) != nil {
		return usagef("--log-level %q: choose debug, info, warn or error", f.logLevel)
	}
	if f.verbosity >= debugVerbosity {
		cfg.LogLevel = slog.LevelDebug
	} else if f.verbosity > 0 {
		cfg.LogLevel = min(cfg.LogLevel, slog.LevelInfo)
	}
	cfg.HostTools.Dev = f.dev
	cfg.Approvals.Notify = cmp.Or(cfg.Approvals.Notify, "desktop")

	rules := &cfg.Policy
	rules.AllowedContainers = slices.Concat(rules.AllowedContainers, f.allow)
	for _, entry := range f.allowExec {
		container, command, _ := strings.Cut(entry, ":")
		if container, command = strings.TrimSpace(container), strings.TrimSpace(command); container == "" || command == "" {
			return usagef("--allow-exec %q: write CONTAINER:COMMAND, as in 'api:npm test'", entry)
		}
		rules.ExecWhitelist = withEntries(rules.ExecWhitelist, container, command)
	}
	if f.given("dangerously") {
		rules.Dangerous.Enabled, rules.Dangerous.Commands = true, nil
		for _, container := range f.dangerously {
			if container = strings.TrimSpace(container); container != "" {
				rules.Dangerous.Commands = withEntries(rules.Dangerous.Commands, container, readingPrograms()...)
			}
		}
		if rules.Dangerous.Commands == nil {
			return usagef("--dangerously needs the names of containers, as in --dangerously api,worker")
		}
	}
	if f.dangerouslyAll {
		rules.Dangerous.Enabled = true
		rules.Dangerous.Commands = withEntries(rules.Dangerous.Commands, "*", readingPrograms()...)
	}
	if f.hostDangerously {
		rules.HostCommands.Dangerous.Enabled = true
	}
	return nil
}

// withEntries returns a copy of lists in which key's list has the entries too.
func withEntries(lists map[string][]string, key string, entries ...string) map[string][]string {
	out := map[string][]string{}
	maps.Copy(out, lists)
	for _, entry := range entries {
		if !slices.Contains(out[key], entry) {
			out[key] = append(slices.Clip(out[key]), entry)
		}
	}
	return out
}
