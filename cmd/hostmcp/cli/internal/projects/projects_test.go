//go:build unix

package projects

import (
	"fmt"
	"net"
	"os"
	"path/filepath"
	"sync"
	"testing"

	"github.com/hostmcp/hostmcp/internal/config/configpath"
	"github.com/hostmcp/hostmcp/internal/operator/state"
	"github.com/hostmcp/hostmcp/internal/testing/testenv"
)

// usual lies below the ports that the system hands out, so no other test takes one.
const usual = 19400

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func newRegistry(t *testing.T) Registry {
	home := testenv.Home(t)
	return Registry{State: state.At(filepath.Join(home, ".hostmcp")), Home: home}
}

func trust(t *testing.T, r Registry, workspace, config string) {
	must(t, r.State.Trust(state.Snapshot{Path: filepath.Join(workspace, configpath.Default), Workspace: workspace, Config: []byte(config)}))
}

func TestClaim(t *testing.T) {
	r, first, second := newRegistry(t), t.TempDir(), t.TempDir()
	expect := func(why, workspace string, offset int, running ...Project) {
		t.Helper()
		if port, err := r.Claim(t.Context(), Project{Workspace: workspace, Port: usual}, running); err != nil || port != usual+offset {
			t.Errorf("%s: got %d, %v, want %d", why, port, err, usual+offset)
		}
	}
	for _, port := range []int{usual, usual + 1} {
		busy, err := net.Listen("tcp4", fmt.Sprint("127.0.0.1:", port))
		must(t, err)
		defer busy.Close()
	}
	serving := Project{Workspace: first, Port: usual}
	trust(t, r, t.TempDir(), fmt.Sprintf("server: {port: %d}", usual))
	trust(t, r, t.TempDir(), fmt.Sprintf("server: {port: %d}", usual+2))
	expect("neither a config nor an unknown program moves it", second, 0)
	expect("nor its own server", first, 0, serving)
	expect("nor a server on another port", second, 0, Project{Workspace: first, Port: usual + 9})
	expect("past a busy port and a config's", second, 3, serving)
	expect("once given, it stays", second, 3)
	expect("past a reserved port", t.TempDir(), 4, serving)
	must(t, os.Remove(second))
	expect("that of a workspace which is gone", t.TempDir(), 3, serving)
}

func TestReservationsAtOnceDiffer(t *testing.T) {
	r := newRegistry(t)
	var group sync.WaitGroup
	var taken sync.Map
	for range 8 {
		workspace := t.TempDir()
		group.Go(func() {
			port, err := r.Claim(t.Context(), Project{Workspace: workspace, Port: usual}, []Project{{Workspace: "/other", Port: usual}})
			if _, twice := taken.LoadOrStore(port, true); twice || err != nil {
				t.Errorf("port %d: %v", port, err)
			}
		})
	}
	group.Wait()
}

func TestClashes(t *testing.T) {
	a := Project{Workspace: "/a", Host: "127.0.0.1", Port: 1, Socket: "/s"}
	for other, want := range map[Project]bool{
		{Workspace: "/b", Host: "127.0.0.1", Port: 1}: true,
		{Workspace: "/b", Host: "0.0.0.0", Port: 1}:   true,
		{Workspace: "/b", Host: "localhost", Port: 1}: true,
		{Workspace: "/b", Port: 2, Socket: "/s"}:      true,
		{Workspace: "/b", Host: "127.0.0.2", Port: 1}: false,
		{Workspace: "/b", Port: 2}:                    false,
		{Workspace: "/a", Port: 1}:                    false,
	} {
		if a.Clashes(other) != want {
			t.Errorf("%+v: want %v", other, want)
		}
	}
}

func TestConfigForSkipsSharedDirectories(t *testing.T) {
	r, project := newRegistry(t), t.TempDir()
	shared := filepath.Join(project, "shared")
	planted := filepath.Join(shared, configpath.Default)
	must(t, os.MkdirAll(filepath.Dir(planted), 0o700))
	must(t, os.WriteFile(planted, nil, 0o600))
	trust(t, r, project, "")
	expect := func(want string) {
		t.Helper()
		if got := r.ConfigFor(filepath.Join(shared, "below")); got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
	expect(planted)
	must(t, os.Chmod(shared, os.ModeSticky|0o777))
	expect(filepath.Join(project, configpath.Default))
	if must(t, os.Chmod(shared, 0o755)); os.Geteuid() == 0 {
		must(t, os.Chown(shared, 12345, -1))
		expect(filepath.Join(project, configpath.Default))
	}
	trust(t, r, shared, "")
	expect(planted)
}
