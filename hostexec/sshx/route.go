package sshx

import (
	"cmp"
	"fmt"
	"net/netip"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/hostmcp/hostmcp/hostexec/sshx/internal/hostkeys"
	"github.com/hostmcp/hostmcp/hostexec/sshx/internal/remote"
	"github.com/hostmcp/hostmcp/hostexec/sshx/internal/sshconfig"
	"github.com/hostmcp/hostmcp/internal/text/lazyregexp"
	"github.com/hostmcp/hostmcp/policy"
	"github.com/hostmcp/hostmcp/policy/gate"
)

const (
	defaultPort = 22
	maxJumps    = 4
)

var (
	userName = lazyregexp.New(`^\w[\w.@\\$-]{0,127}$`)
	// A glob such as "10.0.*" must not admit "10.0.example.test".
	startsLikeIP = regexp.MustCompile(`^\d+\.\d+\.`)
	jumpSpec     = regexp.MustCompile(`^(?:ssh://)?(?:(.+)@)?(?:\[(.+)\]|([^:]+))(?::(\d{1,5}))?$`)
)

// hop holds the requested settings for one host on a route.
type hop struct {
	name, user, key, password string
	port                      int
	// configured is set when user and port come from ProxyJump, not from a call.
	configured bool
	// prefix starts the names of the call's arguments about this hop.
	prefix string
}

// router works out how to reach hosts, for one call.
type router struct {
	*Backend
	policy *policy.Evaluator
	keys   hostkeys.Store
	mode   hostkeys.Mode
	local  sshconfig.Local
}

// route returns the endpoint of a call. It reads local files, and dials nothing.
func (b *Backend) route(p *policy.Evaluator, in connectionArgs) (*remote.Endpoint, error) {
	r := router{Backend: b, policy: p, keys: hostkeys.Store{KnownHosts: b.path(b.cfg.KnownHosts), Pins: b.path(b.cfg.PinFile)}}
	r.local = sshconfig.Local{Home: b.cfg.Home, User: b.cfg.User}
	if b.cfg.Getenv != nil {
		r.local.Getenv = *b.cfg.Getenv
	}
	var err error
	if r.mode, err = r.keys.Mode(in.VerifyHostKey != nil && *in.VerifyHostKey); err != nil {
		return nil, err
	}
	target := hop{name: in.Host, user: in.User, key: in.Key, password: in.Password}
	jump := hop{name: in.JumpHost, user: in.JumpUser, key: in.JumpKey, password: in.JumpPassword, prefix: "jump_"}
	if in.JumpPort != defaultPort { // clients send the default port to mean "not set"
		jump.port = in.JumpPort
	}
	return r.endpoint(target, nil, jump, 0)
}

// path expands "~" in a path from the configuration.
func (b *Backend) path(name string) string { return sshconfig.ExpandHome(name, b.cfg.Home) }

// canonicalHost returns the one spelling of a host's name that rules are matched
// against. DNS ignores case and a final dot, so they must not escape a rule.
func canonicalHost(p *policy.Evaluator, name string) string {
	hosts := p.Config().SSH.Hosts
	if _, ok := hosts[name]; ok {
		return name
	}
	name = strings.ToLower(strings.TrimRight(name, "."))
	canonical := name
	for key := range hosts {
		if strings.ToLower(key) == name {
			canonical = min(canonical, key)
		}
	}
	return canonical
}

// endpoint resolves h and its jump hosts. earlier holds the hops before h in a ProxyJump list;
// if it is empty, h's own jump hosts are used. jump holds the call's arguments for the last one.
func (r *router) endpoint(h hop, earlier []hop, jump hop, depth int) (*remote.Endpoint, error) {
	if depth > maxJumps {
		return nil, fmt.Errorf("the route to %s has a loop, or more than %d jump hosts", h.name, maxJumps)
	}
	h.name = canonicalHost(r.policy, h.name)
	host, settings, err := r.lookUp(h)
	if err != nil {
		return nil, err
	}
	e := &remote.Endpoint{Name: h.name, Host: settings.HostName, Keys: r.keys, KeyMode: r.mode, KeyAlias: settings.HostKeyAlias}
	e.KeyMode.Strict = e.KeyMode.Strict || settings.StrictHostKey
	if err := r.setAccount(e, h, host, settings); err != nil {
		return nil, err
	}
	login := sshconfig.Login{Name: h.name, HostName: e.Host, KeyAlias: e.KeyAlias, User: e.User, Port: e.Port}
	if host.Host != "" && !strings.EqualFold(host.Host, e.Host) { // it is an alias in ssh_config
		login.Name = host.Host
	}
	if err := r.setCredential(e, h, host, settings, login); err != nil {
		return nil, err
	}
	if len(earlier) == 0 {
		if earlier, err = r.jumps(h.name, host, settings, login); err != nil {
			return nil, err
		}
	}
	if earlier, err = r.applyJumpArgs(h.name, earlier, jump); err != nil || len(earlier) == 0 {
		return e, err
	}
	last := len(earlier) - 1
	e.Via, err = r.endpoint(earlier[last], earlier[:last], hop{}, depth+1)
	return e, err
}

// lookUp returns the policy's entry for a host, and ssh_config's.
func (r *router) lookUp(h hop) (policy.SSHHost, sshconfig.Host, error) {
	name := h.name
	host, ok := r.policy.SSHHost(name)
	if _, listed := r.policy.Config().SSH.Hosts[name]; !listed && startsLikeIP.MatchString(name) {
		_, err := netip.ParseAddr(name)
		ok = ok && err == nil
	}
	if !ok {
		return host, sshconfig.Host{}, gate.Refuse(fmt.Sprintf("host not in allowed list: %.100q", name),
			"Only configured hosts are dialled, jump hosts included. The user can add one to ssh.hosts.")
	}
	query := sshconfig.Query{Name: name, Alias: cmp.Or(host.Host, name), User: host.User, DefaultUser: cmp.Or(h.user, r.cfg.User)}
	if h.configured {
		query.User = cmp.Or(host.User, h.user)
	}
	settings, err := r.local.Lookup(r.path(r.cfg.SSHConfig), query)
	if err != nil {
		return host, settings, fmt.Errorf("ssh_config: %w", err)
	}
	return host, settings, nil
}

func (r *router) setAccount(e *remote.Endpoint, h hop, host policy.SSHHost, settings sshconfig.Host) error {
	if h.configured {
		settings.Port = cmp.Or(h.port, settings.Port)
		h.user, h.port = "", 0
	}
	e.Port = cmp.Or(host.Port, settings.Port, defaultPort)
	e.User = cmp.Or(settings.User, h.user, r.cfg.User)
	switch {
	case h.user != "" && !userName.MatchString(h.user):
		return fmt.Errorf("%suser is not an account's name", h.prefix)
	case h.user != "" && h.user != e.User:
		return gate.Refuse(fmt.Sprintf("%s is configured for the user %s, not %s", h.name, e.User, h.user), "Leave out "+h.prefix+"user.")
	case h.port != 0 && h.port != e.Port:
		return gate.Refuse(fmt.Sprintf("%s is configured for port %d, not %d", h.name, e.Port, h.port), "Leave out jump_port.")
	case e.User == "":
		return fmt.Errorf("no user is configured for %s: pass %suser", h.name, h.prefix)
	}
	return nil
}

// jumps returns the configured jump hosts of a host, the nearest to us first.
func (r *router) jumps(name string, host policy.SSHHost, settings sshconfig.Host, login sshconfig.Login) ([]hop, error) {
	switch {
	case host.Jump != "":
		return []hop{{name: host.Jump}}, nil
	case settings.ProxyCommand:
		return nil, fmt.Errorf("ssh_config gives %s a ProxyCommand, which hostmcp does not run: use ProxyJump, or set jump in ssh.hosts", name)
	case settings.ProxyJump == "":
		return nil, nil
	}
	specs, err := r.local.Expand(settings.ProxyJump, login)
	if err != nil {
		return nil, err
	}
	var hops []hop
	for spec := range strings.SplitSeq(specs, ",") {
		parts := jumpSpec.FindStringSubmatch(spec)
		if parts == nil {
			return nil, fmt.Errorf("ssh_config: the ProxyJump of %s has %q, which is not [user@]host[:port]", name, spec)
		}
		port, _ := strconv.Atoi(parts[4]) // absent is zero
		hops = append(hops, hop{name: parts[2] + parts[3], user: parts[1], port: port, configured: true})
	}
	return hops, nil
}

// applyJumpArgs applies a call's jump arguments. They can add a jump host where
// there is none, or give credentials for the configured one, but not replace it.
func (r *router) applyJumpArgs(name string, hops []hop, jump hop) ([]hop, error) {
	switch {
	case jump == hop{prefix: jump.prefix}:
		return hops, nil
	case len(hops) == 0 && jump.name == "":
		return nil, fmt.Errorf("%s has no jump host, so the jump_ arguments need jump_host", name)
	case len(hops) == 0:
		return []hop{jump}, nil
	}
	hops = slices.Clone(hops)
	last := &hops[len(hops)-1]
	differs := jump.name != "" && canonicalHost(r.policy, jump.name) != canonicalHost(r.policy, last.name) ||
		last.user != "" && jump.user != "" && jump.user != last.user ||
		last.port != 0 && jump.port != 0 && jump.port != last.port
	if differs {
		return nil, gate.Refuse(name+" is configured to be reached through "+last.name, "Leave out the jump_ arguments.")
	}
	if last.user == "" && last.port == 0 {
		last.user, last.port, last.configured = jump.user, jump.port, false
	}
	last.key, last.password, last.prefix = jump.key, jump.password, jump.prefix
	return hops, nil
}
