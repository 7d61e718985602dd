package hostmcp

import (
	"context"
	"fmt"
	"maps"
	"slices"

	"github.com/hostmcp/hostmcp/dockerx"
	"github.com/hostmcp/hostmcp/internal/operator/phrase"
	"github.com/hostmcp/hostmcp/internal/text/fullname"
	"github.com/hostmcp/hostmcp/policy"
)

// checkRuntimes checks each engine and cluster, and then the containers of those that answer.
func (d doctor) checkRuntimes(ctx context.Context, cfg dockerx.Config, rules *policy.Evaluator) {
	for _, name := range slices.Sorted(maps.Keys(rules.Config().Runtimes)) {
		if kind := kindOf(cfg, name); !fullname.Reached(rules.Config().AllowedContainers, name) {
			d.warn(kind, fmt.Sprintf("no pattern names the %s %s, so it is never contacted", kind, name),
				fmt.Sprintf(`To read its containers, add "%s/*" to security.allowed_containers.`, name))
		}
	}
	var statuses []dockerx.NamedStatus
	d.withBackend(cfg, func(backend *dockerx.Backend) {
		ctx, cancel := context.WithTimeout(ctx, probeTimeout)
		defer cancel()
		statuses = backend.Statuses(ctx, rules)
	})
	up := cfg
	up.Engines, up.Clusters = maps.Clone(cfg.Engines), maps.Clone(cfg.Clusters)
	for _, s := range statuses {
		d.reportStatus(kindOf(cfg, s.Name), s)
		if s.Err != nil { // the other checks should not wait for it again
			delete(up.Engines, s.Name)
			delete(up.Clusters, s.Name)
		}
	}
	if slices.ContainsFunc(statuses, func(s dockerx.NamedStatus) bool { return s.Err == nil }) {
		d.withBackend(up, func(backend *dockerx.Backend) {
			d.checkAccess(ctx, backend, rules)
			d.checkContainers(ctx, backend, rules)
		})
	}
}

func kindOf(cfg dockerx.Config, name string) string {
	if _, isCluster := cfg.Clusters[name]; isCluster {
		return "cluster"
	}
	return "engine"
}

func (d doctor) withBackend(cfg dockerx.Config, use func(*dockerx.Backend)) {
	backend, err := dockerx.New(cfg)
	if err != nil {
		d.fail("engine", err, mendConfig)
		return
	}
	defer backend.Close()
	use(backend)
}

func (d doctor) reportStatus(kind string, s dockerx.NamedStatus) {
	docker := fmt.Sprintf("Docker %s (API %s) at %s, from %s", s.Status.Version, s.Status.APIVersion, s.Status.Host, s.Status.Source)
	switch {
	case s.Err != nil && s.Name == "":
		d.fail(kind, s.Err, "Check that `docker ps` works for this user. Only the container tools need the engine.")
	case s.Err != nil:
		d.fail(kind, fmt.Errorf("%s: %w", s.Name, s.Err), "Check that this user can reach it. The others work without it.")
	case s.Name == "":
		d.okf(kind, "%s", docker)
	case kind == "engine":
		d.okf(kind, "%s: %s", s.Name, docker)
	default:
		d.okf(kind, "%s: Kubernetes %s at %s, from %s", s.Name, s.Status.Version, s.Status.Host, s.Status.Source)
	}
}

func (d doctor) checkContainers(ctx context.Context, backend *dockerx.Backend, rules *policy.Evaluator) {
	ctx, cancel := context.WithTimeout(ctx, containersTimeout)
	defer cancel()
	census, err := backend.Census(ctx, rules)
	switch {
	case len(census.Shown) > 0:
		d.okf("containers", "%d allowed, and %d hidden: %s", len(census.Shown), census.Hidden, phrase.List(census.Shown))
		d.checkMounts(ctx, backend, rules)
		d.checkCommands(ctx, backend, rules)
	case err == nil:
		d.warn("containers", fmt.Sprintf("none is allowed, and %d hidden", census.Hidden),
			"Start the project's containers, or name them in security.allowed_containers or with `serve --allow GLOB`.")
	}
	if err != nil {
		d.fail("containers", fmt.Errorf("not all were listed: %w", err), "Run `hostmcp doctor` again once that is mended.")
	}
}

func (d doctor) checkMounts(ctx context.Context, backend *dockerx.Backend, rules *policy.Evaluator) {
	problems, err := backend.CheckMounts(ctx, rules)
	if err != nil {
		d.warn("mounts", "not all were checked: "+err.Error(), "Run `hostmcp doctor` again.")
	} else if len(problems) == 0 {
		d.okf("mounts", "every bind mount leads where it should")
	}
	for _, problem := range problems {
		d.warn("mounts", problem.Container+": "+problem.Cause, problem.Remedy)
	}
}
