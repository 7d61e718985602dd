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

func TestReserve(t *testing.T) {
	r, first, second := newRegistry(t), t.TempDir(), t.TempDir()
	expect := func(why, workspace string, offset int) {
		t.Helper()
		if port, err := r.Reserve(t.Context(), workspace, usual); err != nil || port != usual+offset {
			t.Errorf("%s: got %d, %v, want %d", why, port, err, usual+offset)
		}
	}
	expect("the first project", first, 0)
	busy, err := net.Listen("tcp4", fmt.Sprint("127.0.0.1:", usual+1))
	must(t, err)
	expect("past a reserved port and a busy one", second, 2)
	must(t, busy.Close())
	must(t, os.Remove(first))
	expect("once given, it stays", second, 2)
	expect("that of a workspace which is gone", t.TempDir(), 0)
	trust(t, r, t.TempDir(), fmt.Sprintf("server: {port: %d}", usual+2))
	expect("a config's port comes first", second, 1)
}

func TestReservationsAtOnceDiffer(t *testing.T) {
	r := newRegistry(t)
	var group sync.WaitGroup
	var taken sync.Map
	for range 8 {
		workspace := t.TempDir()
		group.Go(func() {
			port, err := r.Reserve(t.Context(), workspace, usual)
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
