package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"net"
	"net/netip"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/hostmcp/hostmcp"
	"github.com/hostmcp/hostmcp/audit"
	"github.com/hostmcp/hostmcp/cmd/hostmcp/cli/internal/remote"
	"github.com/hostmcp/hostmcp/dockerx"
	"github.com/hostmcp/hostmcp/internal/state"
	"github.com/hostmcp/hostmcp/mcpserver"
	"github.com/hostmcp/hostmcp/policy"
)

// probeTimeout bounds each of doctor's questions on the host.
const probeTimeout = 5 * time.Second

const mendConfig = "Mend that, and run `hostmcp doctor` again."

// checkHost checks what serve would need. It acts on no address or path that an
// untrusted config names, since the agent may have written it.
func (d *doctor) checkHost(ctx context.Context) {
	c, err := d.readConfig(forAgent)
	var cfg hostmcp.Config
	if err == nil {
		cfg, err = c.Resolve()
	}
	var rules *policy.Evaluator
	if err == nil {
		rules, err = policy.New(cfg.Policy)
	}
	if err != nil {
		d.fail("config", err, mendConfig)
		return
	}
	if c.absent {
		d.okf("config", "none at %s: serve shows this project's containers, read-only", c.path)
	} else {
		d.okf("config", "%s, for the workspace %s", c.path, cmp.Or(cfg.Policy.Workspace, "(none)"))
	}
	trusted := d.checkTrust(c)
	d.checkRules(rules)
	if cfg.Policy.Permissions == (policy.Permissions{}) {
		d.okf("engine", "none is needed, as every one of security.permissions is off")
	} else if trusted || cfg.Docker.Host == "" {
		d.checkEngine(ctx, cfg.Docker, rules)
	}
	d.checkTokens(c)
	if !trusted {
		d.warn("skipped", "the addresses and files that the config names were not checked", "Run `hostmcp doctor` again once it is trusted.")
		return
	}
	server, err := d.newServer(c, hostmcp.Options{})
	if err != nil {
		d.fail("start", err, mendConfig)
		return
	}
	defer server.Close()
	d.checkPort(ctx, server, cfg.Server)
	for _, e := range c.exposures() {
		d.warn(e.topic, e.problem, e.remedy)
	}
	d.checkReach(cfg.Server)
	d.checkAudit(cfg.Audit)
}

func (d *doctor) checkTrust(c *config) (trusted bool) {
	r, err := c.verdict()
	switch {
	case err != nil:
		d.fail("trust", err, mendConfig)
	case r.Status != state.Trusted:
		d.fail("trust", errors.New(c.difference(r.Verdict)), "Review it with `"+d.where.command("trust")+"`.")
	case c.absent || c.exempt:
		d.okf("trust", "none is needed")
	default:
		d.okf("trust", "the config is as you trusted it")
	}
	return err == nil && r.Status == state.Trusted
}

func (d *doctor) checkRules(rules *policy.Evaluator) {
	perFile := map[string]int{}
	for _, rule := range rules.Blocker().Rules("", nil) {
		if rule.Source.File != "" && !strings.HasPrefix(rule.Source.Key, "security.") {
			perFile[rule.Source.File]++
		}
	}
	var sources []string
	for _, file := range slices.Sorted(maps.Keys(perFile)) {
		sources = append(sources, fmt.Sprintf("%s from %s", count(perFile[file], "rule"), file))
	}
	switch {
	case !rules.Config().BlockedPaths.Import.Enabled:
		d.okf("imports", "off: security.blocked_paths.auto_import.enabled takes deny rules from the agent's own settings")
	case len(sources) == 0:
		d.okf("imports", "the workspace has no deny rules to import")
	default:
		d.okf("imports", "imported %s", some(sources))
	}
	for _, warning := range rules.Warnings() {
		d.warn("rules", warning.String(), "Change it there, unless you mean it.")
	}
}

func (d *doctor) checkEngine(ctx context.Context, cfg dockerx.Config, rules *policy.Evaluator) {
	backend, err := dockerx.New(cfg)
	if err != nil {
		d.fail("engine", err, mendConfig)
		return
	}
	defer backend.Close()
	ctx, cancel := context.WithTimeout(ctx, probeTimeout)
	defer cancel()
	status, err := backend.Status(ctx)
	var census dockerx.Census
	if err == nil {
		census, err = backend.Census(ctx, rules)
	}
	if err != nil {
		d.fail("engine", err, "Check that `docker ps` works for this user. Only the container tools need the engine.")
		return
	}
	d.okf("engine", "Docker %s (API %s) at %s, from %s", status.Version, status.APIVersion, status.Host, status.Source)
	if len(census.Shown) == 0 {
		d.warn("containers", fmt.Sprintf("none is allowed, and %d hidden", census.Hidden),
			"Start the project's containers, or name them in security.allowed_containers or with `serve --allow GLOB`.")
	} else {
		d.okf("containers", "%d allowed, and %d hidden: %s", len(census.Shown), census.Hidden, some(census.Shown))
		d.checkMounts(ctx, backend, rules)
	}
}

func (d *doctor) checkMounts(ctx context.Context, backend *dockerx.Backend, rules *policy.Evaluator) {
	problems, err := backend.CheckMounts(ctx, rules)
	if err != nil {
		d.warn("mounts", "they were not checked: "+err.Error(), "Run `hostmcp doctor` again.")
	} else if len(problems) == 0 {
		d.okf("mounts", "every bind mount leads where it should")
	}
	for _, problem := range problems {
		d.warn("mounts", problem.Container+": "+problem.Cause, problem.Remedy)
	}
}

func (d *doctor) checkTokens(c *config) {
	const create = "Make one with `hostmcp token create NAME`."
	if !c.Server.Auth {
		d.okf("token", "none is needed, as server.auth.enabled is false")
		return
	}
	tokens, err := c.state.Tokens().List()
	var names []string
	for _, token := range tokens {
		names = append(names, token.Name)
	}
	switch {
	case err != nil:
		d.fail("token", err, "No token is valid until that file is mended or removed.")
	case len(names) == 0:
		d.fail("token", errors.New("server.auth is on and there is no token, so every client gets 401"), create)
	default:
		d.okf("token", "%s: %s", count(len(names), "token"), some(names))
	}
}

// checkPort finds a running server, or else tries to listen as serve would.
func (d *doctor) checkPort(ctx context.Context, server *hostmcp.Server, cfg mcpserver.Config) {
	var running []string
	for _, url := range ownURLs(cfg) {
		endpoint, err := remote.ParseEndpoint(url)
		if endpoint.Timeout = probeTimeout; err == nil {
			_, err = endpoint.Health(ctx)
		}
		if err == nil {
			running = append(running, url)
		}
	}
	if len(running) > 0 {
		d.okf("port", "a server is running at %s", strings.Join(running, " and "))
		return
	}
	listeners, err := server.Listen(ctx)
	if err != nil {
		d.fail("port", err, mendConfig)
		return
	}
	var free []string
	for _, listener := range listeners {
		free = append(free, listener.Addr().String())
		_ = listener.Close()
	}
	d.warn("port", "no server is running, and it could listen on "+some(free), "Start it with `"+d.where.command("serve")+"`.")
}

// ownURLs returns where a server with this config is reached from the host.
func ownURLs(cfg mcpserver.Config) (urls []string) {
	host := strings.Trim(cfg.Host, "[]")
	if address, _ := netip.ParseAddr(host); host == "" || address.IsUnspecified() {
		host = "127.0.0.1"
	}
	if cfg.Port != 0 {
		urls = append(urls, "http://"+net.JoinHostPort(host, strconv.Itoa(cfg.Port)))
	}
	if cfg.Socket != "" {
		urls = append(urls, "unix://"+cfg.Socket)
	}
	return urls
}

// checkReach looks at the ways in from a sandbox. On Linux there is none by default.
func (d *doctor) checkReach(cfg mcpserver.Config) {
	address, _ := netip.ParseAddr(strings.Trim(cmp.Or(cfg.Host, "127.0.0.1"), "[]"))
	if runtime.GOOS == "linux" && cfg.Socket == "" && !cfg.Bridge && (address.IsLoopback() || cfg.Host == "localhost") {
		d.warn("sandbox", "the server listens only on loopback, which a container on Linux cannot reach, except under Docker Desktop",
			"Set server.socket or server.bridge, and follow `hostmcp connect CLIENT`.")
	}
}

func (d *doctor) checkAudit(cfg audit.Config) {
	if !cfg.Enabled {
		d.warn("audit", "calls are not recorded", "Set audit.enabled to true, and audit.file to ~/.hostmcp/audit.log.")
		return
	}
	report, err := audit.Verify(cfg.File, "")
	if err != nil {
		d.fail("audit", err, "Keep a copy and find out what changed it. Moving the log's files away begins a new chain.")
		return
	}
	d.okf("audit", "%s is writable, and its chain of %s holds", cfg.File, count(report.Records, "record"))
}
