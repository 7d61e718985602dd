package main

import (
	"os/exec"
	"strings"
	"testing"

	"github.com/rogpeppe/go-internal/testscript"

	"github.com/hostmcp/hostmcp/internal/testing/testenv"
)

func TestMain(m *testing.M) { testscript.Main(m, map[string]func(){"masker": main}) }

func TestMasksRulesPatternsAndKnownValues(t *testing.T) {
	known := testenv.Secret()
	t.Setenv("BILLING_TOKEN", known)
	cmd := exec.Command("masker")
	cmd.Stdin = strings.NewReader("password=" + testenv.Secret() + "\ncharged cust_123456\nport=8080\nsent " + known)
	out, err := cmd.Output()
	if want := "password=[MASKED]\ncharged [MASKED]\nport=8080\nsent [MASKED]"; err != nil || string(out) != want {
		t.Errorf("got %q (%v), want %q", out, err, want)
	}
}
