// Package sshx lets an agent operate other machines over SSH and SFTP: read-only
// commands, file reads, and file writes that are verified and can be rolled back.
//
// Make a [Backend] with [New], and register its [Backend.Tools] with a
// [gate.Gate]: ssh_exec, file_get, file_put and ssh_sessions. Which hosts may be
// reached, and what may be done there, is the policy's to say: see [policy.SSH].
//
// The hosts need a POSIX sh for commands, and an SFTP server for files.
package sshx

import (
	"cmp"
	"crypto/rand"
	"log/slog"

	"github.com/hostmcp/hostmcp/hostexec/sshx/internal/remote"
	"github.com/hostmcp/hostmcp/policy"
	"github.com/hostmcp/hostmcp/policy/gate"
)

// Backend holds a pool of SSH connections. Make one with [New]. It is safe for
// concurrent use, and reads the policy, ssh_config and keys anew for each call.
type Backend struct {
	cfg        Config
	pool       *remote.Pool
	digestKey  []byte
	writeLocks keyedMutex
}

// New returns a back end. It reads nothing, and connects to nothing.
func New(cfg Config) *Backend {
	cfg.IdleTimeout = cmp.Or(max(cfg.IdleTimeout, 0), defaultIdleTimeout)
	cfg.MaxConnections = cmp.Or(max(cfg.MaxConnections, 0), defaultMaxConnections)
	cfg.Logger = cmp.Or(cfg.Logger, slog.New(slog.DiscardHandler))
	return &Backend{cfg: cfg, pool: remote.NewPool(cfg.MaxConnections, cfg.IdleTimeout), digestKey: []byte(rand.Text())}
}

// Tools returns the SSH tools. A gate hides them while the policy turns SSH off.
func (b *Backend) Tools() []gate.Tool {
	return []gate.Tool{
		gate.NewTool(gate.ToolInfo{
			Name: "ssh_exec", Action: policy.SSHExec, Destructive: true, StartsJobs: true, JSONErrors: true,
			Description: "Run a shell command on a configured SSH host. Read-only commands and pipes of them run at once. " +
				"Anything else needs confirmed=true or a human's approval. $(...) and redirects to files are refused: write files with file_put.",
		}, b.prepareExec),
		gate.NewTool(gate.ToolInfo{
			Name: "file_get", Action: policy.SSHRead, ReadOnly: true, Idempotent: true, JSONErrors: true,
			Description: "Read a text file on a configured SSH host, with its mode and owner. Secrets in it are masked.",
		}, b.prepareGet),
		gate.NewTool(gate.ToolInfo{
			Name: "file_put", Action: policy.SSHWrite, Destructive: true, JSONErrors: true,
			Description: "Replace or create a file on a configured SSH host, atomically and with a backup. " +
				"See the diff first with dry_run. If verify_cmd fails, the old file comes back.",
		}, b.preparePut),
		gate.NewTool(gate.ToolInfo{
			Name: "ssh_sessions", Action: policy.SSHRead, JSONErrors: true,
			Description: "List or close the pooled SSH connections.",
		}, b.prepareSessions),
	}
}

// Close closes every connection, and always returns nil. Close the gate first,
// so that it can stop its commands and finish its writes over them.
func (b *Backend) Close() error {
	b.pool.Close()
	return nil
}
