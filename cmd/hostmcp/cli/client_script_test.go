//go:build unix

package cli

import (
	"strings"
	"testing"

	"github.com/rogpeppe/go-internal/testscript"

	"github.com/hostmcp/hostmcp/internal/config/configpath"
	"github.com/hostmcp/hostmcp/internal/testing/enginetest"
	"github.com/hostmcp/hostmcp/internal/testing/testenv"
)

func TestClientScripts(t *testing.T) { testscript.Run(t, clientParams(t, "testdata/client", "")) }

func TestContainerScripts(t *testing.T) {
	testscript.Run(t, clientParams(t, "testdata/containers", enginetest.Host(t)))
}

// clientParams points the client at $SOCKET, so that no script looks a name up.
// $P is a prefix for the names of the script's own containers.
func clientParams(t *testing.T, dir, engine string) testscript.Params {
	params := scriptParams(t, dir)
	isolate := params.Setup
	params.Setup = func(env *testscript.Env) error {
		err := isolate(env)
		socket := env.Getenv("HOME") + "/run/hostmcp.sock"
		env.Vars = append(env.Vars, "SOCKET="+socket, "HOSTMCP_SERVER_URL=unix://"+socket, "P="+enginetest.Name("cli"), "SECRET="+testenv.Secret())
		if engine != "" {
			env.Setenv("DOCKER_HOST", engine)
		}
		env.Values["t"] = env.T()
		return err
	}
	params.Cmds["configure"] = scriptConfigure
	params.Cmds["container"] = scriptContainer
	return params
}

// configure FILE makes a file, with $P and $SOCKET filled in, the workspace's trusted config.
func scriptConfigure(ts *testscript.TestScript, _ bool, args []string) {
	text := strings.NewReplacer("$P", ts.Getenv("P"), "$SOCKET", ts.Getenv("SOCKET")).Replace(ts.ReadFile(args[0]))
	ts.Check(ts.Exec("sh", "-c", `mkdir -p .sandbox/config && printf %s "$0" >`+configpath.Default, text))
	ts.Check(ts.Exec("hostmcp", "trust", "--yes"))
}

// container NAME SHELLTEXT [BIND] starts $P-NAME, which runs the text, logs "ready" and stays up.
func scriptContainer(ts *testscript.TestScript, _ bool, args []string) {
	enginetest.Start(ts.Value("t").(testing.TB), enginetest.Options{
		ExactName: ts.Getenv("P") + "-" + args[0], Script: args[1] + "; echo ready; exec sleep 9999",
		Env: []string{"API_KEY=" + ts.Getenv("SECRET")}, Binds: args[2:],
	}).WaitForLog("ready")
}
