package sshx_test

import (
	"context"
	"errors"
	"fmt"
	"log"

	"github.com/hostmcp/hostmcp/hostexec/sshx"
	"github.com/hostmcp/hostmcp/policy"
	"github.com/hostmcp/hostmcp/policy/gate"
)

// A change on a read-only host is refused before anything is dialled.
func Example() {
	rules, err := policy.New(policy.Config{SSH: policy.SSH{
		Enabled: true,
		Hosts:   map[string]policy.SSHHost{"web": {Host: "localhost", User: "deploy", Writes: policy.WritesDeny}},
	}})
	if err != nil {
		log.Fatal(err)
	}
	backend := sshx.New(sshx.Config{KnownHosts: "/etc/myagent/known_hosts"})
	defer backend.Close()

	g, err := gate.New(gate.Options{Policy: rules})
	if err != nil {
		log.Fatal(err)
	}
	defer g.Close()
	if err := g.Register(backend.Tools()...); err != nil {
		log.Fatal(err)
	}

	_, err = g.Call(context.Background(), "ssh_exec", map[string]string{"host": "web", "command": "systemctl restart nginx"})
	fmt.Println("refused:", errors.Is(err, gate.ErrDenied))
	// Output: refused: true
}
