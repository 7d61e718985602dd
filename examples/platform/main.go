// Command platform embeds hostmcp in a web service that has its own users. Each
// team's agent sees that team's containers, an operator approves restarts, and
// the audit records go to stdout.
//
//	PLATFORM_KEYS='shop=KEY1 billing=KEY2 operator=KEY3' go run ./examples/platform
//
// Agents connect to /agents/mcp. Every request needs an X-Api-Key header.
package main

import (
	"context"
	"encoding/json"
	"errors"
	"flag"
	"io"
	"log"
	"net"
	"net/http"
	"os"
	"os/signal"
	"sync"
	"time"

	"github.com/hostmcp/hostmcp"
	"github.com/hostmcp/hostmcp/audit"
	"github.com/hostmcp/hostmcp/policy"
)

func main() {
	address := flag.String("listen", "127.0.0.1:8080", "the `ADDRESS` to listen on")
	wait := flag.Duration("wait", 45*time.Second, "how long a call waits for the operator before it answers with an id")
	flag.Parse()
	if err := run(*address, *wait); err != nil {
		log.Fatal(err)
	}
}

func run(address string, wait time.Duration) error {
	policies, err := teamPolicies("shop", "billing")
	if err != nil {
		return err
	}
	cfg := hostmcp.DefaultConfig() // allows no container, and holds for anyone who is in no team
	cfg.Docker.Getenv, cfg.Limits.Wait = os.Getenv, wait
	desk := &desk{open: map[string]question{}}
	agents, err := hostmcp.New(cfg, hostmcp.Options{
		PolicyFor: func(caller string) *policy.Evaluator { return policies[caller] },
		Approver:  desk,
		Audit:     &jsonSink{out: os.Stdout},
	})
	if err != nil {
		return err
	}
	defer agents.Close()

	mux := http.NewServeMux()
	mux.Handle("/agents/", agents.Handler())
	mux.Handle("GET /approvals", operatorOnly(desk.list))
	mux.Handle("POST /approvals/{id}/{answer}", operatorOnly(desk.answer))
	return serve(address, authenticate(os.Getenv("PLATFORM_KEYS"), mux))
}

// teamPolicies lets each team read its own containers, and restart them with approval.
func teamPolicies(teams ...string) (map[string]*policy.Evaluator, error) {
	policies := map[string]*policy.Evaluator{}
	for _, team := range teams {
		cfg := policy.DefaultConfig()
		cfg.AllowedContainers = []string{team + "-*"}
		cfg.Permissions.Lifecycle = true
		cfg.Rules = []policy.Rule{{Effect: policy.Ask, Actions: []policy.Action{policy.ContainerLifecycle}}}
		var err error
		if policies[team], err = policy.New(cfg); err != nil {
			return nil, err
		}
	}
	return policies, nil
}

// jsonSink is an [audit.Sink]. If it fails, calls that change anything are refused.
type jsonSink struct {
	mu  sync.Mutex
	out io.Writer
}

func (s *jsonSink) Record(_ context.Context, event audit.Event) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	return json.NewEncoder(s.out).Encode(event)
}

// serve serves until an interrupt.
func serve(address string, handler http.Handler) error {
	listener, err := net.Listen("tcp", address)
	if err != nil {
		return err
	}
	server := &http.Server{Handler: handler, ReadHeaderTimeout: 10 * time.Second}
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt)
	defer stop()
	context.AfterFunc(ctx, func() { _ = server.Close() })
	log.Printf("serving on http://%s", listener.Addr())
	if err := server.Serve(listener); !errors.Is(err, http.ErrServerClosed) {
		return err
	}
	return nil
}
