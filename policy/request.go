package policy

// Action names a kind of access. A plugin may define its own, in a namespace
// other than container, file, host and ssh.
type Action string

// The built-in actions. The target of a container or file action is the
// container's canonical name, and of an SSH action the configured host's name.
const (
	ContainerList      Action = "container.list"
	ContainerLogs      Action = "container.logs"
	ContainerInspect   Action = "container.inspect"
	ContainerStats     Action = "container.stats"
	ContainerExec      Action = "container.exec"
	ContainerLifecycle Action = "container.lifecycle"

	FileRead   Action = "file.read"
	FileList   Action = "file.list"
	FileWrite  Action = "file.write"
	FileDelete Action = "file.delete"

	// HostExec has the target [HostTarget], or the name of a profile entry.
	HostExec Action = "host.exec"
	// HostTool has a script's file name as its target.
	HostTool Action = "host.tool"
	// HostLog has the target [HostTarget].
	HostLog Action = "host.log"

	SSHExec  Action = "ssh.exec"
	SSHRead  Action = "ssh.read"
	SSHWrite Action = "ssh.write"
)

// HostTarget is the target of actions on the host itself.
const HostTarget = "host"

// LocalCaller is the identity shared by all callers that present none.
const LocalCaller = "local"

// Request is one access to be judged. It holds every fact that the decision
// depends on, so that evaluation needs no I/O.
type Request struct {
	// Caller is who asks. Empty means [LocalCaller].
	Caller string `json:"caller,omitempty"`
	// Action is what is to be done.
	Action Action `json:"action"`
	// Target is what it is done to.
	Target string `json:"target,omitempty"`
	// Instance is the pod's container that a Target in a cluster stands for. It is
	// recorded, and never judged.
	Instance string `json:"instance,omitempty"`

	// Command is an argv that runs with no shell. For a profile entry or a
	// host script, its first word is the target's name.
	Command []string `json:"command,omitempty"`
	// Script is shell text, given in place of Command. Each of its commands
	// and redirects is judged.
	Script string `json:"script,omitempty"`
	// Env holds the names of the variables that the caller sets for the command.
	Env []string `json:"env,omitempty"`
	// Path is the file acted on. Beside a command, it is the real location of
	// a file that the command opens: see [Decision.Paths].
	Path string `json:"path,omitempty"`
	// Dir is where relative paths start. Empty means the root, or on the host
	// the workspace.
	Dir string `json:"dir,omitempty"`
	// Mounts are the target container's bind mounts, through which rules about
	// workspace files reach into it.
	Mounts []Mount `json:"-"`
	// SecretPaths are the files and directories in the target container where its
	// runtime has mounted secrets. They are blocked paths, with all that is below them.
	SecretPaths []string `json:"secret_paths,omitempty"`
	// Project is the directory of the target container's Compose project, if any.
	Project string `json:"-"`

	// Extras names what else the caller chose for a command, such as "stdin". No
	// rule can describe those, so a request with any never matches [Rule.Exact].
	Extras []string `json:"extras,omitempty"`

	// Dangerous is set when the caller asks for dangerous mode.
	Dangerous bool `json:"dangerous,omitempty"`
	// Interactive is set when the caller will be able to type into the command.
	Interactive bool `json:"interactive,omitempty"`
	// Confirmed is the caller's own claim to mean a change. It guards against
	// accidents only, and counts only where an SSH host says "writes: confirmed".
	Confirmed bool `json:"confirmed,omitempty"`
}

// Mount says where a host path appears inside a container.
type Mount struct {
	// Source is the absolute path on the host.
	Source string
	// Target is the absolute path in the container.
	Target string
}
