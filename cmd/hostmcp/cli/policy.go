package cli

import (
	"cmp"
	"fmt"
	"path/filepath"
	"strings"

	"github.com/spf13/cobra"

	"github.com/hostmcp/hostmcp/internal/operator/phrase"
	"github.com/hostmcp/hostmcp/internal/text/fullname"
	"github.com/hostmcp/hostmcp/internal/text/termsafe"
	"github.com/hostmcp/hostmcp/policy"
)

func (a *app) policyCommand() *cobra.Command {
	return group("policy", "Test the policy, ask why it decides as it does, or grow it", `
  hostmcp policy test
  hostmcp policy explain container.exec myapp-api --command 'npm test'`,
		a.policyTestCommand(), a.policyExplainCommand(), a.policySuggestCommand())
}

// policyUnderTest compiles the policy as serve would, but hands its tests back
// instead of stopping at a failure. Judging a config needs no trust in it.
func (a *app) policyUnderTest() (*policy.Evaluator, []policy.Test, error) {
	p, err := a.openProject(forAgent)
	if err != nil {
		return nil, nil, err
	}
	if !p.HasFile() {
		a.notef("There is no config at %s, so this is the built-in default.", p.Path())
	}
	cfg, err := asUsage(p.Config().Resolve())
	if err != nil {
		return nil, nil, err
	}
	tests := cfg.Policy.Tests
	cfg.Policy.Tests = nil
	clusters := cfg.Docker
	clusters.Clusters, clusters.ClusterDriver, clusters.Workspace = cfg.Clusters, a.serverOptions().ClusterDriver, cfg.Policy.Workspace
	cfg.Policy.BlockedPaths.HostPaths = append(cfg.Policy.BlockedPaths.HostPaths, clusters.CredentialFiles()...)
	rules, err := asUsage(policy.New(cfg.Policy))
	return rules, tests, err
}

// testReport is one test in the output of policy test --json.
type testReport struct {
	Test   string        `json:"test"`
	Source policy.Source `json:"source"`
	Expect policy.Effect `json:"expect"`
	Passed bool          `json:"passed"`
	Error  string        `json:"error,omitempty"`
}

func (a *app) policyTestCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "test [FILE...]",
		Short: "Run the config's security.tests, and those in further files",
		Long: `Run the config's security.tests, and those listed under "tests" in each FILE.
It needs neither Docker nor trust. The exit status is 1 if a test fails, and 2 if
a file cannot be loaded.`,
		Example: examples(`
  hostmcp policy test
  hostmcp policy test --config hostmcp.yaml more-tests.yaml`),
	}
	asJSON := jsonFlag(cmd)
	cmd.RunE = func(_ *cobra.Command, files []string) error {
		rules, tests, err := a.policyUnderTest()
		if err != nil {
			return err
		}
		for _, file := range files {
			more, err := policy.LoadTests(file)
			if err != nil {
				return usageError{err}
			}
			tests = append(tests, more...)
		}
		for _, warning := range rules.Warnings() {
			a.warnf("%s", warning)
		}
		return a.reportTests(rules.RunTests(tests), *asJSON)
	}
	return cmd
}

func (a *app) reportTests(results []policy.TestResult, asJSON bool) (err error) {
	reports, failed := []testReport{}, 0
	for _, result := range results {
		report := testReport{Test: result.Test.String(), Source: result.Source, Expect: result.Test.Expect, Passed: result.Err == nil}
		if !report.Passed {
			failed++
			report.Error, err = result.Err.Error(), exitStatus(statusFailure)
		}
		reports = append(reports, report)
	}
	if asJSON {
		return cmp.Or(a.printJSON(reports), err)
	}
	for _, report := range reports {
		if report.Passed {
			fmt.Fprintf(a.stdout, "%s    %-5s  %s\n", paint(a.stdout, green, "ok"), report.Expect, termsafe.Line(report.Test))
		} else {
			fmt.Fprintf(a.stdout, "%s  %s\n", paint(a.stdout, red, "FAIL"), termsafe.Line(report.Error))
		}
	}
	switch {
	case len(reports) == 0:
		a.printf("The policy loads, but has no tests: add some under security.tests.")
	case failed == 0:
		a.printf("%s passed.", phrase.Count(len(reports), "test"))
	default:
		a.printf("%d of %s failed.", failed, phrase.Count(len(reports), "test"))
	}
	return err
}

// explanation is the output of policy explain --json.
type explanation struct {
	Effect  policy.Effect     `json:"effect"`
	Reason  string            `json:"reason"`
	Hint    string            `json:"hint,omitempty"`
	Rule    policy.Source     `json:"rule"`
	Matched []policy.RuleInfo `json:"matched"`
}

func (a *app) policyExplainCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "explain ACTION [TARGET]",
		Short: "Show the decision on a request, and each rule that took part",
		Long: `Show the decision on a request, and each rule that took part, with its file and line.
Nothing runs, and the exit status is 0 whatever the decision.

TARGET is a container, an SSH host, a script or a profile entry. Links in the
target are not followed, and its mounts are known only through --mount.`,
		Example: examples(`
  hostmcp policy explain container.exec myapp-api --command 'npm test'
  hostmcp policy explain file.read myapp-api --path /app/.env
  hostmcp policy explain host.exec --command 'df -h' --client ci`),
		Args:              takes(1, 2),
		ValidArgsFunction: completeFirst(actionNames),
	}
	var request policy.Test
	flags, asJSON := cmd.Flags(), jsonFlag(cmd)
	flags.StringVar(&request.Command, "command", "", "the command `LINE`")
	flags.StringVar(&request.Script, "script", "", "shell `TEXT`, as docker_exec takes it")
	flags.StringVar(&request.Path, "path", "", "the `FILE` to act on")
	flags.StringVar(&request.Dir, "dir", "", "the `DIR` where relative paths start")
	flags.StringVar(&request.Caller, "client", "", "the caller: a token's `NAME` (default local)")
	flags.BoolVar(&request.Dangerously, "dangerously", false, "as a call with dangerously=true")
	flags.BoolVar(&request.Confirmed, "confirmed", false, "as a call with confirmed=true")
	mounts := flags.StringArray("mount", nil, "a bind mount of the container, as `HOST_DIR:DIR` (repeatable)")
	cmd.RunE = func(_ *cobra.Command, args []string) (err error) {
		if request.Action = policy.Action(args[0]); len(args) > 1 {
			request.Target = args[1]
		}
		if request.Mounts, err = parseMounts(*mounts); err != nil {
			return err
		}
		return a.explain(request, *asJSON)
	}
	return cmd
}

func parseMounts(specs []string) (mounts []policy.Mount, err error) {
	for _, spec := range specs {
		split := strings.LastIndex(spec, ":/")
		if split <= 0 {
			return nil, usagef("--mount %q: write HOST_DIR:DIR, as in ./api:/app", spec)
		}
		source, err := filepath.Abs(spec[:split])
		if err != nil {
			return nil, err
		}
		mounts = append(mounts, policy.Mount{Source: source, Target: spec[split+1:]})
	}
	return mounts, nil
}

func (a *app) explain(request policy.Test, asJSON bool) error {
	rules, _, err := a.policyUnderTest()
	if err != nil {
		return err
	}
	cluster := fullname.Runtime(request.Target)
	if rules.Config().Runtimes[cluster] != nil && strings.Count(request.Target, "/") != fullname.PodParts-1 {
		a.notef("A call is judged as %s/NAMESPACE/WORKLOAD/CONTAINER, so give the whole name for the real answer.", cluster)
	}
	result := rules.RunTests([]policy.Test{request})[0]
	decision := result.Explanation.Decision
	switch {
	case decision.Reason == "" && result.Err != nil: // the request is malformed
		return usageError{result.Err}
	case asJSON:
		return a.printJSON(explanation{decision.Effect, decision.Reason, decision.Hint, decision.Rule, append([]policy.RuleInfo{}, result.Explanation.Rules...)})
	}
	_, err = fmt.Fprintln(a.stdout, termsafe.Text(result.Explanation.String()))
	return err
}

func actionNames(*cobra.Command) (names []string) {
	for _, action := range []policy.Action{
		policy.ContainerList, policy.ContainerLogs, policy.ContainerInspect, policy.ContainerStats, policy.ContainerExec, policy.ContainerLifecycle,
		policy.FileRead, policy.FileList, policy.FileWrite, policy.FileDelete,
		policy.HostExec, policy.HostTool, policy.HostLog, policy.SSHExec, policy.SSHRead, policy.SSHWrite,
	} {
		names = append(names, string(action))
	}
	return names
}
