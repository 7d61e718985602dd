// Package policy decides what an agent may do to containers, the host and SSH
// hosts.
//
// Start with [New], which compiles a [Config] into an [Evaluator], and ask it
// about each [Request]. Write the Config in code, starting from its zero value
// (nothing is allowed) or from [DefaultConfig], or read a hostmcp.yaml with
// [Load]. Deny beats ask, ask beats allow, the order of rules never matters, and
// what no rule matches is denied. A [Decision] names the file and line of the
// rule that made it.
//
// Evaluation is pure: it opens no file and follows no symlink. Whoever acts on a
// decision must resolve its paths and ask again: see [Decision.Paths]. The tools
// that run behind package gate do so.
//
// [PathBlocker] can be used alone. To test a configuration from Go, use package
// policytest.
package policy
