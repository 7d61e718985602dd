//go:build linux

package cli

import (
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/hostmcp/hostmcp/internal/config/configpath"
	"github.com/hostmcp/hostmcp/internal/testing/enginetest"
	"github.com/hostmcp/hostmcp/internal/testing/testenv"
)

func TestDoctorGivesTheLineThatListsASymlink(t *testing.T) {
	name := enginetest.Name("api")
	config := "security: {allowed_containers: [" + name + "]}\n"
	host := hostWithConfig(t, testenv.ShortDir(t), config)
	workspace := host().Dir
	if err := os.Symlink(t.TempDir(), filepath.Join(workspace, "data")); err != nil {
		t.Fatal(err)
	}
	enginetest.Start(t, enginetest.Options{ExactName: name, Binds: []string{workspace + "/data:/data"}})

	report, _ := host("doctor").Output() // another check may fail, such as that of the port
	line := regexp.MustCompile(`- \{path: "data".*`).FindString(string(report))
	if line == "" {
		t.Fatalf("doctor gives no line to add:\n%s", report)
	}
	config += "docker:\n  linked_sources:\n    " + line + "\n"
	if err := os.WriteFile(filepath.Join(workspace, configpath.Default), []byte(config), 0o600); err != nil {
		t.Fatal(err)
	}
	outputOf(t, host("trust", "--yes"))
	if report, _ = host("doctor").Output(); !strings.Contains(string(report), "ok    mounts") {
		t.Errorf("doctor still doubts the mount:\n%s", report)
	}
}
