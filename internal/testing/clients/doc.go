// Package clients holds only tests. They run the real Claude Code, Codex and
// Gemini CLI against a real server, with the test in the part of the model.
//
// They have the build tag "clients", because the agents are a large download.
// `make clients` installs the agents and runs them.
package clients
