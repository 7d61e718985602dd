package hostmcp_test

import (
	"context"
	"errors"
	"fmt"
	"log"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/hostmcp/hostmcp"
	"github.com/hostmcp/hostmcp/policy"
)

// Serve a project whose config the agent can write, once a person has trusted it.
func ExampleOpenProject() {
	dir, _ := os.MkdirTemp("", "example")
	defer os.RemoveAll(dir)
	file := filepath.Join(dir, "shop", ".sandbox", "config", "hostmcp.yaml")
	_ = os.MkdirAll(filepath.Dir(file), 0o755)
	_ = os.WriteFile(file, []byte("security: {allowed_containers: [shop-api]}\n"), 0o644)

	project, err := hostmcp.OpenProject(hostmcp.ProjectOptions{Workspace: filepath.Join(dir, "shop"), StateDir: filepath.Join(dir, "state")})
	if err != nil {
		log.Fatal(err)
	}
	if errors.Is(project.CheckTrust(), hostmcp.ErrUntrusted) {
		review, err := project.Review()
		if err != nil {
			log.Fatal(err)
		}
		fmt.Println(strings.Split(review.String(), "\n")[1]) // show all of it to a person, and ask
		if err := review.Trust(); err != nil {
			log.Fatal(err)
		}
	}
	server, err := project.NewServer(hostmcp.Options{})
	if err != nil {
		log.Fatal(err)
	}
	defer server.Close()

	ctx, stop := context.WithCancel(context.Background())
	stop() // a real program runs Watch beside Serve, until it shuts down
	fmt.Println(server.Watch(ctx, nil))
	// Output:
	//   | security: {allowed_containers: [shop-api]}
	// <nil>
}

func ExampleTokens() {
	dir, _ := os.MkdirTemp("", "example")
	defer os.RemoveAll(dir)

	tokens := hostmcp.Tokens{StateDir: dir}
	secret, err := tokens.Create("ci")
	if err != nil {
		log.Fatal(err)
	}
	list, _ := tokens.List()
	fmt.Println(list[0].Name, strings.HasPrefix(secret, "hostmcp_"), tokens.Revoke("ci"))
	// Output: ci true <nil>
}

func ExampleDoctor() {
	hostmcp.Doctor(context.Background(), hostmcp.ProjectOptions{Config: "missing.yaml"}, hostmcp.Options{}, func(f hostmcp.Finding) {
		fmt.Println(f.Status, f.Check)
	})
	// Output: fail config
}

func configIn(workspace string) string {
	return filepath.Join(workspace, ".sandbox", "config", "hostmcp.yaml")
}

// openWith writes a project's config, and opens the project.
func openWith(t *testing.T, opts hostmcp.ProjectOptions, yaml string) *hostmcp.Project {
	t.Helper()
	writeFile(t, configIn(opts.Workspace), yaml)
	project, err := hostmcp.OpenProject(opts)
	if err != nil {
		t.Fatal(err)
	}
	return project
}

func TestAReviewTrustsOnlyWhatItShows(t *testing.T) {
	opts := hostmcp.ProjectOptions{Workspace: newWorkspace(t)}
	shown := openWith(t, opts, "security: {allowed_containers: [api]}")
	review, err := shown.Review()
	if err != nil {
		t.Fatal(err)
	}
	later := openWith(t, opts, "audit: {enabled: true, file: ~/planted.log}")
	if err := errors.Join(review.Trust(), shown.CheckTrust()); err != nil {
		t.Fatal(err)
	}
	if _, err := later.NewServer(hostmcp.Options{}); !errors.Is(err, hostmcp.ErrUntrusted) {
		t.Errorf("the later config gave %v", err)
	}
	if _, err := os.Stat(filepath.Join(os.Getenv("HOME"), "planted.log")); err == nil {
		t.Error("a file that the untrusted config names was created")
	}
}

func TestTrustFileAcceptsNoLostRule(t *testing.T) {
	opts := hostmcp.ProjectOptions{Workspace: newWorkspace(t)}
	project := openWith(t, opts, "security: {blocked_paths: {auto_import: {enabled: true}}}")
	for _, rules := range []string{"one\n", ""} {
		writeFile(t, filepath.Join(opts.Workspace, ".aiexclude"), rules)
		if err := project.TrustFile(); err != nil {
			t.Fatal(err)
		}
	}
	if err := project.CheckTrust(); !errors.Is(err, hostmcp.ErrUntrusted) {
		t.Errorf("got %v after the rule was lost", err)
	}
}

func TestDoctorNamesAnImportedRuleThatBlocksSystemLogs(t *testing.T) {
	opts := hostmcp.ProjectOptions{Workspace: newWorkspace(t)}
	writeFile(t, filepath.Join(opts.Workspace, ".aiexclude"), "var/**\n*.log\n")
	for except, want := range map[string]string{
		"/var/log/**": "",
		"/other":      ".aiexclude:2: *.log also blocks files such as /var/log/app.log in every container. To open those, add /var/log/** to security.blocked_paths.except.",
	} {
		// An untrusted config's engine is not contacted.
		openWith(t, opts, "docker: {host: 'unix://none.sock'}\nsecurity: {blocked_paths: {except: ["+except+"], auto_import: {enabled: true}}}")
		got := ""
		hostmcp.Doctor(t.Context(), opts, hostmcp.Options{}, func(f hostmcp.Finding) {
			if f.Check == "imports" && f.Status == hostmcp.GradeWarn {
				got += f.String()
			}
		})
		if got != want {
			t.Errorf("except %s gave %q", except, got)
		}
	}
}

func TestWatchKeepsTheOverrideAndTheVeto(t *testing.T) {
	opts := hostmcp.ProjectOptions{Workspace: newWorkspace(t), Override: func(cfg *hostmcp.Config) error {
		cfg.Policy.ProtectedContainers = []string{"db"}
		return nil
	}}
	project := openWith(t, opts, "security: {allowed_containers: [first]}")
	if err := project.TrustFile(); err != nil {
		t.Fatal(err)
	}
	offered := make(chan policy.Config, 100)
	server, err := project.NewServer(hostmcp.Options{Accept: func(rules *policy.Evaluator) error {
		offered <- rules.Config()
		return nil
	}})
	if err != nil {
		t.Fatal(err)
	}
	defer server.Close()
	<-offered
	if _, err := server.Reload(hostmcp.DefaultConfig()); err == nil {
		t.Error("Reload loaded a config that nobody trusted")
	}

	ctx, stop := context.WithCancel(t.Context())
	reload, done := make(chan struct{}), make(chan error)
	openWith(t, opts, "security: {allowed_containers: [untrusted]}")
	go func() { done <- server.Watch(ctx, reload) }()
	reload <- struct{}{}
	close(reload)
	if err := openWith(t, opts, "security: {allowed_containers: [second]}").TrustFile(); err != nil {
		t.Error(err)
	}
	select {
	case cfg := <-offered:
		if cfg.AllowedContainers[0] != "second" || len(cfg.ProtectedContainers) != 1 {
			t.Errorf("loaded %q, with %q protected", cfg.AllowedContainers, cfg.ProtectedContainers)
		}
	case <-time.After(30 * time.Second):
		t.Error("the trusted change was not loaded")
	}
	stop()
	if err := <-done; err != nil {
		t.Error(err)
	}
}

func TestZeroProjectReviewAndTokensFail(t *testing.T) {
	_, serveErr := new(hostmcp.Project).NewServer(hostmcp.Options{})
	_, tokenErr := hostmcp.Tokens{}.Create("ci")
	for name, err := range map[string]error{
		"CheckTrust": new(hostmcp.Project).CheckTrust(), "TrustFile": new(hostmcp.Project).TrustFile(), "NewServer": serveErr,
		"Trust": new(hostmcp.Review).Trust(), "Create": tokenErr,
		"Watch": newServer(t, hostmcp.Config{}, hostmcp.Options{}).Watch(t.Context(), nil),
	} {
		if err == nil {
			t.Errorf("%s succeeded", name)
		}
	}
}
