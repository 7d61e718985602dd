// Package browsertest drives headless Chromium with real mouse and key events. It speaks
// the few DevTools commands that it needs over a pipe, so it opens no port and adds
// nothing to go.mod. It works on Linux only.
package browsertest
