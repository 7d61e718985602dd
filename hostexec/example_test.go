//go:build unix

package hostexec_test

import (
	"context"
	"errors"
	"fmt"
	"log"
	"os"

	"github.com/hostmcp/hostmcp/hostexec"
	"github.com/hostmcp/hostmcp/policy"
	"github.com/hostmcp/hostmcp/policy/gate"
)

func ExampleExecutor() {
	rules, err := policy.New(policy.Config{
		Workspace:    os.TempDir(),
		HostCommands: policy.HostCommands{Enabled: true, Whitelist: map[string][]string{"echo": {"*"}}},
	})
	if err != nil {
		log.Fatal(err)
	}
	g, err := gate.New(gate.Options{Policy: rules}) // set Audit to keep the records
	if err != nil {
		log.Fatal(err)
	}
	executor, err := hostexec.New(g, hostexec.Config{})
	if err != nil {
		log.Fatal(err)
	}
	defer executor.Close()

	out, err := executor.Run(context.Background(), "echo", "password=hunter2x")
	fmt.Print(out.ExitCode, err, " ", out.Stdout)
	_, err = executor.Run(context.Background(), "uname")
	fmt.Println(errors.Is(err, gate.ErrDenied))
	// Output:
	// 0 <nil> password=[MASKED]
	// true
}
