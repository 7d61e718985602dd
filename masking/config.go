package masking

import "fmt"

// The markers used when a [Config] names none.
const (
	defaultReplacement         = "[MASKED]"
	defaultHostPathReplacement = "[HOST_PATH]"
)

// Config says what to mask. The zero value masks with the built-in rules.
// Keys are relative to the security section of the configuration file.
type Config struct {
	// Mask secrets in output. In Go the sense is inverted: Disabled turns it off.
	Disabled bool `config:"!output_masking.enabled"`
	// Use the built-in rules, beside patterns and known values. NoBuiltin is the inverse.
	NoBuiltin bool `config:"!output_masking.builtin"`
	// Learn the secrets that blocked files hold, and mask them wherever they appear.
	// NoLearning is the inverse.
	NoLearning bool `config:"!output_masking.learn_from_blocked"`
	// Replacement is the text shown in place of a secret, "[MASKED]" if empty.
	Replacement string `config:"output_masking.replacement"`
	// Patterns are Go regular expressions that add to the built-in rules. Each
	// is matched within one line, and its whole match is replaced.
	Patterns []string `config:"output_masking.patterns"`

	// Mask container and host logs. SkipLogs is the inverse.
	SkipLogs bool `config:"!output_masking.apply_to.logs"`
	// Mask the output of commands and host tools. SkipExec is the inverse.
	SkipExec bool `config:"!output_masking.apply_to.exec"`
	// Mask container details. SkipInspect is the inverse.
	SkipInspect bool `config:"!output_masking.apply_to.inspect"`
	// Mask the contents of files. SkipFiles is the inverse.
	SkipFiles bool `config:"!output_masking.apply_to.files"`

	// Hide the host's home directories from MCP clients. ShowHostPaths is the
	// inverse.
	ShowHostPaths bool `config:"!host_path_masking.enabled"`
	// HostPathReplacement is the text shown in place of a home directory,
	// "[HOST_PATH]" if empty.
	HostPathReplacement string `config:"host_path_masking.replacement"`

	// Homes are the host's home directories. The caller fills it: this package
	// never reads the environment.
	Homes []string
}

// Kind is a kind of output, for which a [Config] can turn masking off.
type Kind int

// The kinds of output.
const (
	Other   Kind = iota // errors, log lines and the rest: masked unless Config.Disabled
	Logs                // container and host logs
	Exec                // the output of commands and host tools
	Inspect             // container details
	Files               // file contents
)

// masks reports whether secrets are masked in output of the given kind.
func (c *Config) masks(kind Kind) bool {
	skip := kind == Logs && c.SkipLogs || kind == Exec && c.SkipExec ||
		kind == Inspect && c.SkipInspect || kind == Files && c.SkipFiles
	return !c.Disabled && !skip
}

func (c *Config) learns() bool { return !c.Disabled && !c.NoLearning }

// PatternError reports an entry of Config.Patterns that cannot be used.
type PatternError struct {
	Index int // position in Config.Patterns, from 0
	Err   error
}

func (e *PatternError) Error() string {
	return fmt.Sprintf("output_masking.patterns[%d]: %v", e.Index, e.Err)
}

// Unwrap returns the cause.
func (e *PatternError) Unwrap() error { return e.Err }
