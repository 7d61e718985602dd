package hostmcp_test

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"os"
	"os/signal"
	"strings"

	"github.com/hostmcp/hostmcp"
	"github.com/hostmcp/hostmcp/policy"
	"github.com/hostmcp/hostmcp/policy/gate"
)

// Serve a configuration file over HTTP until an interrupt.
func Example() {
	cfg, err := hostmcp.LoadConfig("/etc/hostmcp/hostmcp.yaml")
	if err != nil {
		log.Fatal(err)
	}
	server, err := hostmcp.New(cfg, hostmcp.Options{})
	if err != nil {
		log.Fatal(err)
	}
	defer server.Close()

	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt)
	defer stop()
	if err := server.Serve(ctx); err != nil {
		log.Print(err)
	}
}

// Call a tool in-process. The policy refuses this one before Docker is asked.
func ExampleServer_Call() {
	cfg := hostmcp.DefaultConfig()
	cfg.Policy.AllowedContainers = []string{"shop-*"}
	server, err := hostmcp.New(cfg, hostmcp.Options{})
	if err != nil {
		log.Fatal(err)
	}
	defer server.Close()

	_, err = server.Call(context.Background(), "restart_container", map[string]string{"container": "shop-api"})
	if refusal, ok := errors.AsType[*gate.Error](err); ok && errors.Is(err, gate.ErrDenied) {
		fmt.Println("refused by", refusal.Decision.Rule.Key)
	}
	// Output: refused by security.permissions.lifecycle
}

// A plugin's tool gets its schema, policy, limits, masking and audit from the gate.
func ExamplePlugin() {
	type args struct {
		Service string `json:"service" jsonschema:"The service's name."`
	}
	plugin := hostmcp.Plugin{Name: "catalog", Setup: func(env *hostmcp.PluginEnv) ([]gate.Tool, error) {
		settings := struct {
			Domain string `config:"domain"`
		}{Domain: "example.test"} // plugins.catalog.domain in a file replaces it
		info := gate.ToolInfo{Name: "database_url", Description: "Show a service's database.", Action: "catalog.read", ReadOnly: true}
		tool := gate.NewTool(info, func(_ context.Context, _ *gate.Call, in args) (gate.Plan, error) {
			return gate.Plan{
				Requests: []policy.Request{{Action: info.Action, Target: in.Service}},
				Run: func(context.Context) (gate.Result, error) {
					return gate.Result{Text: fmt.Sprintf("postgres://app:%s-2x@%s/db", in.Service, settings.Domain)}, nil
				},
			}, nil
		})
		return []gate.Tool{tool}, env.DecodeConfig(&settings)
	}}

	var cfg hostmcp.Config
	cfg.Policy.Rules = []policy.Rule{{Effect: policy.Allow, Actions: []policy.Action{"catalog.read"}, Targets: []string{"shop"}}}
	server, err := hostmcp.New(cfg, hostmcp.Options{Plugins: []hostmcp.Plugin{plugin}})
	if err != nil {
		log.Fatal(err)
	}
	defer server.Close()

	result, _ := server.Call(context.Background(), "database_url", args{"shop"})
	fmt.Println(result.Text)
	_, err = server.Call(context.Background(), "database_url", args{"billing"})
	fmt.Println(errors.Is(err, gate.ErrDenied))
	// Output:
	// postgres://app:[MASKED]@example.test/db
	// true
}

// Mount the handler in a mux of your own, behind your own authentication.
func ExampleServer_Handler() {
	var cfg hostmcp.Config
	cfg.Policy.Rules = []policy.Rule{{Effect: policy.Allow, Actions: []policy.Action{"whoami"}, Callers: []string{"team-*"}}}
	server, err := hostmcp.New(cfg, hostmcp.Options{})
	if err != nil {
		log.Fatal(err)
	}
	defer server.Close()
	if err := server.Register(whoami()); err != nil {
		log.Fatal(err)
	}

	mux, handler := http.NewServeMux(), server.Handler()
	mux.HandleFunc("/agents/", func(w http.ResponseWriter, r *http.Request) {
		user := "team-shop" // from your session, certificate or token
		handler.ServeHTTP(w, r.WithContext(gate.WithCaller(r.Context(), gate.Caller{Name: user})))
	})
	web := httptest.NewServer(mux)
	defer web.Close()

	reply, err := http.Post(web.URL+"/agents/mcp", "application/json",
		strings.NewReader(`{"jsonrpc":"2.0","id":1,"method":"tools/call","params":{"name":"whoami"}}`))
	if err != nil {
		log.Fatal(err)
	}
	defer reply.Body.Close()
	_, _ = io.Copy(os.Stdout, reply.Body)
	// Output: {"jsonrpc":"2.0","id":1,"result":{"content":[{"type":"text","text":"team-shop"}]}}
}

func whoami() gate.Tool {
	return gate.NewTool(gate.ToolInfo{Name: "whoami", Description: "Name the caller.", ReadOnly: true},
		func(_ context.Context, call *gate.Call, _ struct{}) (gate.Plan, error) {
			return gate.Plan{Run: func(context.Context) (gate.Result, error) { return gate.Result{Text: call.Caller().Name}, nil }}, nil
		})
}
