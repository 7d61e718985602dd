//go:build unix

package sshx_test

import (
	"cmp"
	"crypto"
	"fmt"
	"os"
	"strings"
	"testing"

	"golang.org/x/crypto/ssh"
	"golang.org/x/crypto/ssh/agent"

	"github.com/hostmcp/hostmcp/internal/testing/sshtest"
)

// useConfig writes an ssh_config, in which text comes before the way to the server.
func (r *rig) useConfig(text string) string {
	return r.local(".ssh/config", fmt.Sprintf("%s\nHost *\n HostName %s\n Port %d\n User %s\n%s",
		text, sshtest.Host, r.server.Port, r.server.User, sshtest.ClientConfig(r.home+"/.ssh/known_hosts")))
}

func TestLoginsAgreeWithOpenSSH(t *testing.T) {
	dir := t.TempDir()
	publish := func(name string, key crypto.Signer) string {
		return write(t, dir+"/"+name, string(ssh.MarshalAuthorizedKey(sshtest.PublicKey(t, key))))
	}
	holding := func(key crypto.Signer) string {
		keys := agent.NewKeyring()
		check(t, keys.Add(agent.AddedKey{PrivateKey: key}))
		return startAgent(t, keys)
	}
	// The server takes "good" as it is, and "signed" only with its certificate.
	authority, good, signed := sshtest.WriteKey(t, dir+"/ca", "ed25519"), sshtest.WriteKey(t, dir+"/good", "ed25519"), sshtest.WriteKey(t, dir+"/signed", "ecdsa")
	options := sshtest.Options{Config: []string{"TrustedUserCAKeys " + publish("ca.pub", authority)}}
	publish("held.pub", good)
	write(t, dir+"/bastion-key", read(dir+"/good"))
	write(t, dir+"/paired", read(dir+"/signed"))
	r := newRig(t, options)
	r.server.Authorize(t, good)
	certificate := sshtest.Certify(t, authority, signed, ssh.UserCert, r.server.User)
	write(t, dir+"/bastion.cert", certificate)
	write(t, dir+"/paired-cert.pub", certificate)
	r.cfg.AgentSocket = holding(good)
	variables := map[string]string{"TEST_KEYS": dir, "TEST_AGENT": r.cfg.AgentSocket, "TEST_SIGNED_AGENT": holding(signed)}
	r.cfg.Getenv = new(func(name string) string { return variables[name] })
	env := []string{"SSH_AUTH_SOCK=" + r.cfg.AgentSocket}
	for name, value := range variables {
		env = append(env, name+"="+value)
	}
	r.start("    gw: {host: bastion}\n    far: {}\n    far-gate: {}\n")

	const noAgent, withKey = "\nIdentityAgent none", "IdentityFile ${TEST_KEYS}/good\n"
	for _, c := range []struct {
		config, host, failure string
		unknownHost           bool
		jumps                 int
	}{
		{config: "IdentityAgent SSH_AUTH_SOCK"},
		{config: "IdentityAgent ${SSH_AUTH_SOCK}"},
		{config: "IdentityAgent $TEST_AGENT"},
		{config: "IdentityAgent ${TEST_AGENT}"},
		{config: "IdentityAgent $TEST_SIGNED_AGENT", failure: "unable to authenticate"},
		{config: "IdentityAgent $TEST_UNSET", failure: "there is no key"},
		{config: "IdentityAgent ${TEST_UNSET}/agent", failure: "TEST_UNSET is not set"},
		{config: "IdentitiesOnly true", failure: "there is no key"},
		{config: "IdentitiesOnly TRUE\nIdentityFile ${TEST_KEYS}/held.pub"},
		{config: "IdentitiesOnly yes\nIdentityFile ${TEST_KEYS}/held"},
		{config: "IdentityFile ${TEST_KEYS}/%n-key" + noAgent},
		{config: "IdentityFile ${TEST_UNSET}/key" + noAgent, failure: "TEST_UNSET is not set"},
		{config: "IdentityFile ${TEST_UNSET}/key\nIdentityAgent $TEST_SIGNED_AGENT", failure: "TEST_UNSET is not set"},
		{config: "IdentityFile ${TEST_KEYS}/signed" + noAgent, failure: "unable to authenticate"},
		{config: "IdentityFile ${TEST_KEYS}/signed\nCertificateFile ${TEST_KEYS}/%k.cert" + noAgent},
		{config: "IdentityFile ${TEST_KEYS}/paired" + noAgent},
		{config: "CertificateFile ${TEST_KEYS}/bastion.cert\nIdentityAgent $TEST_SIGNED_AGENT"},
		{config: noAgent + "\nMatch final all\n" + withKey},
		{config: "Host * !bastion\n ProxyJump bastion"},
		{config: "Host far\n ProxyJump %r@%n-gate", host: "far", jumps: 1},
		{config: fmt.Sprintf("HostKeyAlias [%s]:%d", sshtest.Host, r.link.Port)},
		{config: "StrictHostKeyChecking true", unknownHost: true, failure: "unknown host key"},
		{config: "StrictHostKeyChecking false", unknownHost: true},
	} {
		config := r.useConfig(c.config)
		if c.unknownHost {
			r.local(".ssh/known_hosts", "")
		}
		r.hangUp()
		before := r.server.Connections()
		if ours := r.login(args{"host": cmp.Or(c.host, "gw")}); !strings.Contains(ours.get("error"), cmp.Or(c.failure, "<absent>")) {
			t.Errorf("%q: want the error %q in %s", c.config, c.failure, ours.text)
		}
		if out, ok := sshtest.Client(t, "ssh", config, env, cmp.Or(c.host, "bastion"), "true"); ok != (c.failure == "") {
			t.Errorf("%q: ssh disagrees: %s", c.config, out)
		}
		if n := r.server.Connections() - before; c.failure == "" && n != 2*(1+c.jumps) {
			t.Errorf("%q: the two clients made %d connections, want %d jumps each", c.config, n, c.jumps)
		}
	}
}

func TestVariablesAreReadOnlyOnRequest(t *testing.T) {
	r := started(t, "    bare: {}\n")
	r.useConfig("IdentityAgent ${PATH}\nCertificateFile ${PATH}")
	r.login(args{"host": "bare"}).want("error", "~PATH is not set")
	r.login(args{}).loggedIn() // its key is named, so it needs neither
}

func TestPathsThatCannotBeExpandedLeaveTheOtherKeys(t *testing.T) {
	r := started(t, "    bare: {}\n")
	r.useConfig("IdentityFile ${KEYS}/a\nIdentityFile /%j\nCertificateFile ${KEYS}/b\nIdentityAgent agent.sock\nIdentityFile " + r.server.KeyFile)
	r.login(args{"host": "bare"}).loggedIn()
}

func TestStartupFileThatPrints(t *testing.T) {
	// Only bash reads .bashrc by itself, and the account may have another shell.
	r := newRig(t, sshtest.Options{Config: []string{`ForceCommand cd && . ./.bashrc && eval "$SSH_ORIGINAL_COMMAND"`}}).start("")
	config, file := r.useConfig("IdentityFile "+r.server.KeyFile), r.file("f", "text")
	for script, breaks := range map[string]bool{"echo Welcome back": true, "echo": true, "echo Welcome back >&2": false} {
		r.file(".bashrc", script)
		r.hangUp()
		r.login(args{}).loggedIn()
		if ours := r.call("file_get", args{"path": file}); breaks {
			ours.want("error", "~startup file such as ~/.bashrc")
		} else {
			ours.want("content", "text")
		}
		if out, ok := sshtest.Client(t, "sftp", config, nil, "-b", os.DevNull, "web"); ok == breaks {
			t.Errorf("%s: sftp disagrees: %s", script, out)
		}
	}
}
