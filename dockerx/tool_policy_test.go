package dockerx_test

import (
	"fmt"
	"testing"
)

func TestAllowedCommandsShowTheRules(t *testing.T) {
	t.Parallel()
	a := newAgent(t, `security:
  allowed_containers: [test-*]
  protected_containers: [test-db]
  exec_whitelist: {"*": ["npm *", "cat *"]}
  rules:
  - {effect: allow, action: container.exec, target: test-api, command: make}
  - {effect: ask, action: "container.*", target: "test-a*", command: "npm publish*", reason: it publishes}
  - {effect: deny, action: file.read, path: /data/**}
  - {effect: ask, action: container.exec, client: another, command: "npm ci"}
  - {effect: ask, action: container.logs}`)
	const (
		data      = "{deny [*] [*] [/data/**] }"
		protected = "{deny [test-db] [*] [] the container is protected}"
		ofAPI     = "{ask [test-a*] [npm publish*] [] it publishes} {allow [test-api] [make] [] }"
	)
	for container, want := range map[string]string{"test-api": data + " " + ofAPI, "test-db": data + " " + protected, "": data + " " + protected + " " + ofAPI} {
		var got struct {
			Rules []struct {
				Effect                      string
				Containers, Commands, Paths []string
				Reason                      string
			}
		}
		a.json("get_allowed_commands", args{"container": container}, &got)
		equal(t, fmt.Sprint(got.Rules), "["+want+"]")
	}
}
