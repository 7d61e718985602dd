package cli

import (
	"errors"
	"net"
	"strings"

	"github.com/hostmcp/hostmcp"
	"github.com/hostmcp/hostmcp/cmd/hostmcp/cli/internal/control"
	"github.com/hostmcp/hostmcp/hosttools"
	"github.com/hostmcp/hostmcp/policy"
	"github.com/hostmcp/hostmcp/policy/gate"
)

// attachDesk lets the other commands and the console see and control this server.
func (s *serving) attachDesk(listeners []net.Listener) {
	if s.desk == nil {
		return
	}
	info := control.Info{Project: s.server.Gate().Policy().Config().Workspace, Config: s.project.Path(), AuditFile: s.auditFile()}
	if urls := endpoints(listeners); len(urls) > 0 {
		info.Address, info.Socket = urls[0], addressOf(&s.cfg).Socket
	}
	s.desk.Attach(control.Server{
		Info: info, Gate: s.server.Gate(), Always: s.alwaysChange,
		Changes: func() []control.Offer { return append(s.configChanges(), s.scriptChanges()...) },
	})
}

// alwaysChange returns the edit of the config that allows a question's call from now on.
func (s *serving) alwaysChange(q gate.Question) control.Offer {
	edit, err := s.server.Always(q)
	offer := control.Offer{Kind: control.RuleChange, Title: s.project.Path(), Problem: err}
	if err == nil {
		offer.Text, offer.Apply = edit.String(), edit.Apply
	}
	return offer
}

// configChanges returns what `hostmcp trust` would show, if anything.
func (s *serving) configChanges() []control.Offer {
	offer := control.Offer{Kind: control.ConfigChange, Title: s.project.Path()}
	p, err := s.openToServe(s.flags)
	if err == nil {
		err = p.CheckTrust()
	}
	if err == nil {
		return nil
	}
	if errors.Is(err, hostmcp.ErrUntrusted) {
		var review *hostmcp.Review
		if review, err = p.Review(); err == nil {
			offer.Text, offer.Apply = review.String(), review.Trust
		}
	}
	offer.Problem = err
	return []control.Offer{offer}
}

// scriptChanges returns what `hostmcp tools sync` would ask about.
func (s *serving) scriptChanges() (offers []control.Offer) {
	if !s.cfg.Policy.HostTools {
		return nil
	}
	var pending []hosttools.Change
	scripts, err := s.scriptApprover()
	if err == nil {
		pending, err = scripts.Pending()
	}
	if err != nil {
		return []control.Offer{{Kind: control.ScriptChange, Title: "Staged scripts", Problem: err}}
	}
	for _, change := range pending {
		offers = append(offers, control.Offer{
			Kind: control.ScriptChange, Title: change.Name(), Text: describeScript(change),
			Apply: func() error { return scripts.Approve(change) },
		})
	}
	return offers
}

// scriptApprover blocks the paths that the server blocks now, which a reload may have changed.
func (s *serving) scriptApprover() (*hosttools.Approver, error) {
	cfg, err := s.cfg.Resolve()
	if err != nil {
		return nil, err
	}
	cfg.HostTools.Blocker = func() *policy.PathBlocker { return s.server.Gate().Policy().Blocker() }
	return hosttools.NewApprover(cfg.HostTools)
}

func describeScript(change hosttools.Change) string {
	if change.State() == hosttools.Deleted {
		return "Deleted script. Accepting withdraws its approval.\n"
	}
	var text strings.Builder
	if change.State() == hosttools.Pending {
		text.WriteString("New script\n")
	} else {
		text.WriteString("Changed script\n")
	}
	for line := range strings.Lines(change.Review()) {
		if !strings.HasPrefix(line, "Warning:") { // a line of the file has a number or a diff's mark first
			text.WriteString("  | ")
		}
		text.WriteString(line)
	}
	return text.String()
}
