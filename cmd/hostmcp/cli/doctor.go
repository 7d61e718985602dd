package cli

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/hostmcp/hostmcp"
	"github.com/hostmcp/hostmcp/cmd/hostmcp/cli/internal/projects"
	"github.com/hostmcp/hostmcp/cmd/hostmcp/cli/internal/remote"
	"github.com/hostmcp/hostmcp/internal/config/configpath"
	"github.com/hostmcp/hostmcp/internal/operator/phrase"
	"github.com/hostmcp/hostmcp/internal/text/termsafe"
)

// doctor gathers findings, and unless they go out as JSON prints each as it comes.
type doctor struct {
	*client
	asJSON   bool
	findings []hostmcp.Finding
}

func (a *app) doctorCommand() *cobra.Command {
	d := &doctor{client: &client{app: a}}
	cmd := &cobra.Command{
		Use:   "doctor",
		Short: "Check the set-up, on the host or inside a sandbox, and say what to mend",
		Long: `On the host, check the config, its trust and rules, the engine, the containers, the
port, the tokens and the audit file. In a sandbox, or given a URL, check the way to
the server. The exit status is 1 if a check fails.`,
		Example: examples(`
  hostmcp doctor
  hostmcp doctor --url unix:///run/hostmcp/hostmcp.sock`),
		Args: takes(0, 0),
	}
	d.addFlags(cmd)
	asJSON := jsonFlag(cmd)
	sandbox := cmd.Flags().Bool("sandbox", false, "check only the way to the server, or with =false only the host (default: guess)")
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		d.asJSON = *asJSON
		host, server := d.guessPlace(fileExists)
		if cmd.Flags().Changed("sandbox") {
			host, server = !*sandbox, *sandbox
		}
		if host {
			d.checkHost(cmd.Context())
		}
		if server {
			endpoint, err := d.endpoint(cmd.Context())
			if err != nil {
				return err
			}
			d.checkEndpoint(cmd.Context(), endpoint)
		}
		return errors.Join(cmd.Context().Err(), d.conclude())
	}
	return cmd
}

// guessPlace says whether to check the host, and whether to check the connection to a server.
func (d *doctor) guessPlace(exists func(path string) bool) (host, server bool) {
	if d.where != (configpath.Location{}) {
		return true, d.url != ""
	}
	url, _ := d.givenURL()
	server = url != "" || inSandbox(exists)
	return !server, server
}

// inSandbox guesses. A container that has an engine of its own counts as a host.
func inSandbox(exists func(path string) bool) bool {
	contained := exists("/.dockerenv") || exists("/run/.containerenv")
	engine := os.Getenv("DOCKER_HOST") != "" || exists("/var/run/docker.sock")
	return contained && !engine
}

// checkHost runs the library's checks, and adds whose server has the project's address.
func (d *doctor) checkHost(ctx context.Context) {
	var n neighbours
	var own projects.Project
	opts := d.projectOptions(forAgent)
	opts.Override = func(cfg *hostmcp.Config) error {
		n = findNeighbours(ctx, registryOf(cfg))
		err := n.useOwnPort(cfg)
		own = addressOf(cfg)
		return err
	}
	hostmcp.Doctor(ctx, opts, d.serverOptions(), func(f hostmcp.Finding) {
		if f.Check == "port" {
			d.addPort(f, n, own)
		} else {
			d.add(f)
		}
	})
}

// addPort corrects the finding that some server answers, if that is not the project's own.
func (d *doctor) addPort(f hostmcp.Finding, n neighbours, own projects.Project) {
	clash, clashes := n.clash(own)
	_, identified := n.holder(own)
	switch answers := f.Status == hostmcp.GradeOK; {
	case answers && clash.Status == hostmcp.GradeFail:
	case answers && !identified:
		d.warn(f.Check, f.Detail+", but it may be another project's: it is not among those of "+n.State.Path(),
			"If you did not start it for this project, stop it or change server.port.")
	default:
		d.add(f)
	}
	if clashes {
		d.add(clash)
	}
}

func fileExists(path string) bool {
	_, err := os.Stat(path)
	return err == nil
}

func (d *doctor) okf(check, format string, args ...any) {
	d.add(hostmcp.Finding{Check: check, Status: hostmcp.GradeOK, Detail: fmt.Sprintf(format, args...)})
}

func (d *doctor) warn(check, detail, remedy string) {
	d.add(hostmcp.Finding{Check: check, Status: hostmcp.GradeWarn, Detail: detail, Remedy: remedy})
}

// fail reports err. If err has a remedy of its own, that replaces the one given.
func (d *doctor) fail(check string, err error, remedy string) {
	detail := err.Error()
	if problem, ok := errors.AsType[*remote.Problem](err); ok {
		detail, remedy = problem.Cause, problem.Remedy
	}
	d.add(hostmcp.Finding{Check: check, Status: hostmcp.GradeFail, Detail: detail, Remedy: remedy})
}

func (d *doctor) add(f hostmcp.Finding) {
	if d.findings = append(d.findings, f); d.asJSON {
		return
	}
	shade := map[hostmcp.Grade]colour{hostmcp.GradeOK: green, hostmcp.GradeWarn: yellow, hostmcp.GradeFail: red}[f.Status]
	text := termsafe.Text(strings.TrimSpace(f.Detail + "\n" + f.Remedy))
	const indent = "\n                  "
	fmt.Fprintf(d.stdout, "%s  %-10s  %s\n", paint(d.stdout, shade, fmt.Sprintf("%-4s", f.Status)), f.Check, strings.ReplaceAll(text, "\n", indent))
}

func (d *doctor) conclude() error {
	if d.asJSON {
		if err := d.printJSON(d.findings); err != nil {
			return err
		}
	}
	first := slices.IndexFunc(d.findings, func(f hostmcp.Finding) bool { return f.Status == hostmcp.GradeFail })
	switch {
	case first < 0:
		return nil
	case d.findings[first].Check == "config":
		return exitStatus(statusUsage)
	}
	return exitStatus(statusFailure)
}

// checkEndpoint connects to the server as a client would, and stops at the first failure.
func (d *doctor) checkEndpoint(ctx context.Context, endpoint remote.Endpoint) {
	const readLog = "Read the server's log on the host."
	health, err := endpoint.Health(ctx)
	if err != nil {
		d.fail("server", err, readLog)
		return
	}
	d.okf("server", "%s answers", endpoint)

	session, err := d.connect(ctx, endpoint)
	if problem, ok := errors.AsType[*remote.Problem](err); ok && problem.Kind == remote.Unauthorized {
		d.fail("token", err, "")
		return
	} else if err != nil {
		d.fail("session", err, readLog)
		return
	}
	defer session.Close()
	if endpoint.Token == "" {
		d.okf("token", "none is needed")
	} else {
		d.okf("token", "not refused")
	}
	tools, err := session.Tools(ctx)
	if err != nil {
		d.fail("tools", err, readLog)
		return
	}
	d.okf("tools", "%s offers %s", session.Server(), phrase.Count(len(tools), "tool"))

	if !slices.ContainsFunc(tools, func(tool remote.Tool) bool { return tool.Name == "list_containers" }) {
		return
	}
	if health.Engine == "down" {
		d.fail("engine", errors.New("the server cannot reach Docker"), "On the host, start Docker, or run `hostmcp doctor` there. The server needs no restart.")
		return
	}
	containers, _, err := fetch[[]listedContainer](ctx, session, "list_containers", whole(""))
	var names []string
	for _, c := range containers {
		names = append(names, c.Name)
	}
	switch {
	case err != nil:
		d.fail("containers", err, readLog)
	case len(names) == 0:
		d.warn("containers", "none is allowed to this client", "On the host, start the project's containers, or add them to security.allowed_containers.")
	default:
		d.okf("containers", "%d allowed: %s", len(names), phrase.List(names))
	}
}
