package hostexec

import (
	"fmt"
	"path"
	"runtime"
	"slices"
	"strings"
)

// Env says which environment variables host programs inherit. HOSTMCP_TOKEN is
// never among them.
type Env struct {
	// Mode says which of the server's variables host programs get: inherit-all or allowlist.
	Mode EnvMode `config:"mode"`
	// Allow lists the names that pass in allowlist mode. Each may be a glob, such as LC_*.
	Allow []string `config:"allow"`
}

// EnvMode is a way to choose variables. Empty means [InheritAll].
type EnvMode string

// The modes of [Env].
const (
	// InheritAll passes every variable.
	InheritAll EnvMode = "inherit-all"
	// Allowlist passes the variables that [Env.Allow] names.
	Allowlist EnvMode = "allowlist"
)

// UnmarshalText implements [encoding.TextUnmarshaler].
func (m *EnvMode) UnmarshalText(text []byte) error {
	mode := EnvMode(text)
	if mode != InheritAll && mode != Allowlist {
		return fmt.Errorf("%q is not a mode: use inherit-all or allowlist", text)
	}
	*m = mode
	return nil
}

func (v Env) validate() error {
	if v.Mode != "" {
		if err := new(EnvMode).UnmarshalText([]byte(v.Mode)); err != nil {
			return fmt.Errorf("host_access.env.mode: %w", err)
		}
	}
	for i, name := range v.Allow {
		// A value is not quoted back: it may be a secret.
		if _, err := path.Match(name, ""); err != nil || name == "" || strings.Contains(name, "=") {
			return fmt.Errorf("host_access.env.allow[%d] is not a variable's name or a glob of names", i)
		}
	}
	return nil
}

func (v Env) passes(name string) bool {
	return v.Mode != Allowlist || slices.ContainsFunc(v.Allow, func(glob string) bool {
		if runtime.GOOS == "windows" {
			glob, name = strings.ToUpper(glob), strings.ToUpper(name)
		}
		matched, _ := path.Match(glob, name)
		return matched
	})
}
