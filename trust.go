package hostmcp

import (
	"errors"
	"fmt"
	"strings"

	"github.com/aymanbagabas/go-udiff"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/hostmcp/hostmcp/internal/config/configpath"
	"github.com/hostmcp/hostmcp/internal/files/realpath"
	"github.com/hostmcp/hostmcp/internal/operator/phrase"
	"github.com/hostmcp/hostmcp/internal/operator/state"
	"github.com/hostmcp/hostmcp/internal/text/termsafe"
	"github.com/hostmcp/hostmcp/policy"
)

// ErrUntrusted is matched by the error for a config that is new, changed or
// deleted, or whose workspace has lost an imported deny rule.
var ErrUntrusted = errors.New("the config is not trusted")

// untrustedError says why a config is not trusted, and which command trusts it.
type untrustedError struct{ reason, command string }

func (e *untrustedError) Error() string {
	return fmt.Sprintf("%s: review and trust that with `%s`", e.reason, e.command)
}

func (e *untrustedError) Unwrap() error { return ErrUntrusted }

// CheckTrust compares the config, and the deny rules that it imports from the
// workspace, with what was last trusted. It returns nil if the config may be
// used, and an error that matches [ErrUntrusted] if it needs a [Project.Review].
func (p *Project) CheckTrust() error {
	imported, err := p.importRules()
	if err != nil {
		return err
	}
	return p.checkTrust(imported)
}

// TrustFile trusts the config file with no review. Use it only for content that
// your own program wrote. It does not accept the loss of an imported deny rule.
func (p *Project) TrustFile() error {
	imported, _ := p.importRules() // after a failure, every known rule is kept as lost
	verdict, err := p.compare(imported)
	if err != nil {
		return err
	}
	return p.state.Trust(p.trustSnapshot(append(imported, verdict.Lost...)))
}

// importRules reads the deny rules that the workspace holds now.
func (p *Project) importRules() ([]string, error) {
	paths := p.cfg.Policy.BlockedPaths
	paths.Workspace, paths.Home = p.cfg.Policy.Workspace, p.cfg.Policy.Home
	blocker, err := policy.NewPathBlocker(paths)
	if _, typed := errors.AsType[*policy.ConfigError](err); typed {
		return nil, err
	} else if err != nil {
		return nil, &policy.ConfigError{Problem: err.Error()}
	}
	return blocker.Imported(), nil
}

func (p *Project) trustSnapshot(imported []string) state.Snapshot {
	return state.Snapshot{
		Path: p.file.path, Workspace: p.cfg.Policy.Workspace, Config: p.file.data,
		Imported: imported, Absent: p.file.absent, Exempt: p.exempt,
	}
}

func (p *Project) compare(imported []string) (state.Verdict, error) {
	if err := p.checkStateIsPrivate(); err != nil {
		return state.Verdict{}, err
	}
	return p.state.CheckTrust(p.trustSnapshot(imported))
}

func (p *Project) checkTrust(imported []string) error {
	verdict, err := p.compare(imported)
	var reason string
	switch {
	case err != nil || verdict.Status == state.Trusted:
		return err
	case verdict.Status == state.New:
		reason = fmt.Sprintf("the config %s is new, and not trusted yet", p.file.path)
	case verdict.Status == state.Changed && p.file.absent:
		reason = fmt.Sprintf("the trusted config %s is gone, and the built-in default would apply", p.file.path)
	case verdict.Status == state.Changed:
		reason = fmt.Sprintf("the config %s has changed since it was trusted", p.file.path)
	default:
		reason = fmt.Sprintf("the workspace has lost %s (%.300s)", phrase.Count(len(verdict.Lost), "imported deny rule"), strings.Join(verdict.Lost, "; "))
	}
	return &untrustedError{reason, p.opts.location().Command("trust")}
}

// checkStateIsPrivate refuses trust records that the agent could have written.
// The project that holds the file counts too, whatever workspace the file names.
func (p *Project) checkStateIsPrivate() error {
	workspaces := []string{p.cfg.Policy.Workspace}
	if !p.file.absent {
		workspaces = append(workspaces, configpath.ProjectOf(p.file.path))
	}
	for _, workspace := range workspaces {
		if dir := p.state.Path(); isDir(workspace) && realpath.Through(workspace, dir) {
			return &policy.ConfigError{Problem: fmt.Sprintf(stateInWorkspace, workspace, dir)}
		}
	}
	return nil
}

// acceptTrusted checks the rules that are about to come into force, because the
// workspace may have changed since the person was asked.
func (p Project) acceptTrusted(rules *policy.Evaluator) error {
	p.cfg.Policy.Workspace = rules.Config().Workspace // a reload keeps the first workspace
	return p.checkTrust(rules.Blocker().Imported())
}

// A Review is what a person must read before trusting a project's config.
// The zero Review trusts nothing.
type Review struct {
	text     string
	state    state.Dir
	snapshot state.Snapshot
}

// Review describes how the project differs from what was last trusted. It fails
// if the policy does not load or fails one of its tests.
func (p *Project) Review() (*Review, error) {
	_, rules, err := p.cfg.compile()
	if err != nil {
		return nil, err
	}
	imported := rules.Blocker().Imported()
	verdict, err := p.compare(imported)
	if err != nil {
		return nil, err
	}
	return &Review{p.describe(verdict, rules.Warnings()), p.state, p.trustSnapshot(imported)}, nil
}

// String returns a new config whole, or a changed one as a diff, followed by the
// lost deny rules and any warnings. The text is safe to print on a terminal. Each
// line of the file begins with "  | ", so that none can pass for a line of ours.
func (r *Review) String() string { return r.text }

// Trust records that a person accepts what the review shows, and no later change.
// Servers that watch the project then load it.
func (r *Review) Trust() error { return r.state.Trust(r.snapshot) }

func (p *Project) describe(verdict state.Verdict, warnings []policy.Warning) string {
	var out strings.Builder
	say := func(label, text string) { fmt.Fprintln(&out, label+termsafe.Line(text)) }
	switch {
	case verdict.Status == state.New:
		say("New config: ", p.file.path)
		for line := range strings.Lines(readable(p.file.data)) {
			out.WriteString("  | " + line)
		}
		if len(p.file.data) == 0 {
			out.WriteString("  It is empty.\n")
		}
	case verdict.Status == state.Changed && p.file.absent:
		say("Deleted config, in whose place the built-in default would apply: ", p.file.path)
		writeDiff(&out, readable(verdict.Previous), "")
	case verdict.Status == state.Changed:
		say("Changed config: ", p.file.path)
		writeDiff(&out, readable(verdict.Previous), readable(p.file.data))
	}
	if len(verdict.Lost) > 0 {
		out.WriteString("Imported deny rules that are gone:\n")
	}
	for _, rule := range verdict.Lost {
		say("  | -", rule)
	}
	if p.cfg.Policy.Workspace != "" {
		say("Workspace: ", p.cfg.Policy.Workspace)
	}
	for _, warning := range warnings {
		say("Warning: ", warning.String())
	}
	for _, exposure := range p.Exposures() {
		say("Warning: ", exposure.String())
	}
	return out.String()
}

func writeDiff(out *strings.Builder, before, after string) {
	const headerLines = 2
	lines := strings.Split(strings.TrimSuffix(udiff.Unified("a", "b", before, after), "\n"), "\n")
	if len(lines) <= headerLines {
		out.WriteString("  Only its encoding or line endings differ.\n")
		return
	}
	for _, line := range lines[headerLines:] {
		fmt.Fprintln(out, "  |", line)
	}
}

// readable decodes a config as its parser does, and escapes it. The parser
// refuses any other line break, after which a key would pass for part of a comment.
func readable(data []byte) string {
	if decoded, _, err := transform.Bytes(unicode.BOMOverride(transform.Nop), data); err == nil {
		data = decoded
	}
	text := termsafe.Text(strings.ReplaceAll(string(data), "\r\n", "\n"))
	if text != "" && !strings.HasSuffix(text, "\n") {
		text += "\n"
	}
	return text
}
