package sshx

import (
	"bytes"
	"cmp"
	"context"
	"crypto/hmac"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/crypto/ssh"
	"golang.org/x/crypto/ssh/agent"

	"github.com/hostmcp/hostmcp/hostexec/sshx/internal/remote"
	"github.com/hostmcp/hostmcp/hostexec/sshx/internal/sshconfig"
	"github.com/hostmcp/hostmcp/internal/text/lazyregexp"
	"github.com/hostmcp/hostmcp/policy"
	"github.com/hostmcp/hostmcp/policy/gate"
)

const maxKeyBytes = 64 << 10

var keyName = lazyregexp.New(`^[\w.-]{1,255}$`)

// identity is a key file, and the public key and certificate beside it.
type identity struct {
	file                         string
	content, public, certificate []byte
}

// keyring is the keys that a login may present.
type keyring struct {
	identities []identity
	// certificates are offered with whichever of the keys they certify.
	certificates [][]byte
	agentSocket  string
	// anyAgentKey offers all the agent's keys, not only those of the identities.
	anyAgentKey bool
}

// setCredential uses the first of these that is given: the call's password, the
// call's key, the host's configured key, and the keys that ssh itself would try.
func (r *router) setCredential(e *remote.Endpoint, h hop, host policy.SSHHost, settings sshconfig.Host, login sshconfig.Login) error {
	if h.password != "" {
		return r.setPassword(e, h)
	}
	// ssh stops at a path that it cannot expand. We go on with the other keys,
	// because a server often lacks the variables of its user's shell.
	socket, agentErr := r.local.AgentSocket(settings.IdentityAgent, r.cfg.AgentSocket, login)
	certificates, certificatesErr := r.readIdentities(settings.CertificateFiles, login)
	e.Skipped = errors.Join(agentErr, certificatesErr)
	ring := keyring{agentSocket: socket}
	for _, certificate := range certificates {
		ring.certificates = append(ring.certificates, certificate.content)
	}
	switch {
	case h.key != "":
		id, err := r.readNamedKey(h)
		if err != nil {
			return err
		}
		ring.identities = []identity{id}
	case host.Key != "":
		file := r.path(host.Key)
		if !filepath.IsAbs(file) {
			file = filepath.Join(r.path(r.cfg.KeyDir), file)
		}
		id, err := readIdentity(os.Open, file)
		if err != nil {
			return fmt.Errorf("the key of %s in ssh.hosts: %w", h.name, err)
		}
		ring.identities = []identity{id}
	default:
		files := settings.IdentityFiles
		if len(files) == 0 {
			files = []string{"~/.ssh/id_ed25519", "~/.ssh/id_ecdsa", "~/.ssh/id_rsa"}
		}
		identities, err := r.readIdentities(files, login)
		ring.identities, e.Skipped = identities, errors.Join(err, e.Skipped)
		ring.anyAgentKey = !settings.IdentitiesOnly && ring.agentSocket != ""
	}
	var labels []string
	for _, id := range ring.identities {
		labels = append(labels, "key:"+id.file)
	}
	if ring.anyAgentKey {
		labels = append(labels, "agent")
	}
	if len(labels) == 0 {
		err := fmt.Errorf("there is no key for %s: pass %skey, or the user can set one in ssh.hosts or start an SSH agent", h.name, h.prefix)
		return errors.Join(err, e.Skipped)
	}
	e.Credential, e.CredentialID, e.Auth = strings.Join(labels, ","), r.digest(fmt.Sprint(ring)), ring.auth
	return nil
}

func (r *router) setPassword(e *remote.Endpoint, h hop) error {
	if !r.policy.Config().SSH.AllowPassword {
		return gate.Refuse("password login is disabled: ssh.allow_password is false",
			"Leave out "+h.prefix+"password to log in with a key.")
	}
	e.CredentialID = "pw:" + r.digest(h.password)
	e.Credential = e.CredentialID[:len("pw:")+12]
	e.Auth = func(context.Context) ([]ssh.AuthMethod, func(), error) {
		// Servers that use PAM ask for the password as a hidden prompt.
		answer := func(_, _ string, _ []string, echo []bool) ([]string, error) {
			if len(echo) > 1 || slices.Contains(echo, true) {
				return nil, errors.New("the server asks for more than a password")
			}
			return slices.Repeat([]string{h.password}, len(echo)), nil
		}
		return []ssh.AuthMethod{ssh.Password(h.password), ssh.KeyboardInteractive(answer)}, func() {}, nil
	}
	return nil
}

// digest returns an HMAC of secret, so that nobody who sees it can test guesses against it.
func (b *Backend) digest(secret string) string {
	mac := hmac.New(sha256.New, b.digestKey)
	mac.Write([]byte(secret))
	return fmt.Sprintf("%x", mac.Sum(nil))
}

// readNamedKey reads the key file that a call names. Its errors never quote an
// invalid name, because the caller may have sent the key itself.
func (r *router) readNamedKey(h hop) (identity, error) {
	dir := r.path(r.cfg.KeyDir)
	parent, name := filepath.Split(cmp.Or(r.path(h.key), h.key))
	if dir == "" || strings.Contains(h.key, "..") || !keyName.MatchString(name) || parent != "" && filepath.Clean(parent) != filepath.Clean(dir) {
		return identity{}, gate.Refuse(h.prefix+"key must name a file directly in ssh.key_dir",
			"Give the file's name alone, or leave it out to use the host's configured key.")
	}
	// OpenInRoot follows no symlink out of the directory.
	id, err := readIdentity(func(name string) (*os.File, error) { return os.OpenInRoot(dir, name) }, name)
	if pathErr, ok := errors.AsType[*fs.PathError](err); ok {
		err = pathErr.Err
	}
	if err != nil {
		return identity{}, fmt.Errorf("%skey names no usable file in ssh.key_dir: %w", h.prefix, err)
	}
	id.file = filepath.Join(dir, name)
	return id, nil
}

// readIdentities returns those of the files, as ssh_config writes them, that exist.
// skipped reports the paths that could not be expanded.
func (r *router) readIdentities(files []string, login sshconfig.Login) (identities []identity, skipped error) {
	for _, file := range files {
		file, err := r.local.Expand(file, login)
		skipped = errors.Join(skipped, err)
		if !filepath.IsAbs(file) { // it would start in the workspace, which the caller can write
			continue
		}
		if id, err := readIdentity(os.Open, file); err == nil {
			identities = append(identities, id)
		}
	}
	return identities, skipped
}

func readIdentity(open func(string) (*os.File, error), file string) (identity, error) {
	read := func(name string) ([]byte, error) {
		f, err := open(name)
		if err != nil {
			return nil, err
		}
		defer f.Close()
		return io.ReadAll(io.LimitReader(f, maxKeyBytes))
	}
	content, err := read(file)
	id := identity{file: file, content: content}
	id.public, _ = read(file + ".pub") // both are optional
	id.certificate, _ = read(file + "-cert.pub")
	// The public half is enough for a key that the agent holds.
	if err != nil && (id.public == nil || !errors.Is(err, fs.ErrNotExist)) {
		return identity{}, err
	}
	return id, nil
}

func (k keyring) auth(ctx context.Context) (methods []ssh.AuthMethod, done func(), err error) {
	held, done, agentErr := agentSigners(ctx, k.agentSocket)
	problems := []error{errors.New("no key can be used")}
	var signers []ssh.Signer
	for _, id := range k.identities {
		signer, err := id.signer(held)
		if err != nil {
			problems = append(problems, err)
			continue
		}
		signers = append(signers, certified(signer, id.certificate)...)
		signers = append(signers, certified(signer, k.certificates...)...)
		signers = append(signers, signer)
	}
	for _, signer := range held {
		if k.anyAgentKey && !slices.ContainsFunc(signers, holds(signer.PublicKey())) {
			signers = append(signers, certified(signer, k.certificates...)...)
			signers = append(signers, signer)
		}
	}
	if len(signers) == 0 {
		done()
		if k.anyAgentKey && agentErr == nil {
			agentErr = errors.New("the SSH agent holds no key")
		}
		return nil, nil, errors.Join(append(problems, agentErr)...)
	}
	return []ssh.AuthMethod{ssh.PublicKeys(signers...)}, done, nil
}

// certified returns a signer for each of the certificates that is for signer's key.
func certified(signer ssh.Signer, certificates ...[]byte) []ssh.Signer {
	var signers []ssh.Signer
	for _, text := range certificates {
		key, _, _, _, _ := ssh.ParseAuthorizedKey(text)
		if certificate, ok := key.(*ssh.Certificate); ok {
			if withCertificate, err := ssh.NewCertSigner(certificate, signer); err == nil {
				signers = append(signers, withCertificate)
			}
		}
	}
	return signers
}

// signer returns the identity's key, from the agent if the file cannot give it.
func (id identity) signer(held []ssh.Signer) (ssh.Signer, error) {
	signer, err := ssh.ParsePrivateKey(id.content)
	if err == nil {
		return signer, nil
	}
	public, _, _, _, _ := ssh.ParseAuthorizedKey(slices.Concat(id.public, []byte("\n"), id.content))
	problem := "is not a private key that hostmcp can read"
	if id.content == nil {
		problem = "is missing"
	}
	if locked, ok := errors.AsType[*ssh.PassphraseMissingError](err); ok {
		problem = "has a passphrase"
		if locked.PublicKey != nil {
			public = locked.PublicKey
		}
	}
	if i := slices.IndexFunc(held, holds(public)); i >= 0 {
		return held[i], nil
	}
	return nil, fmt.Errorf("%s %s: the user can add it to the SSH agent", id.file, problem)
}

func holds(key ssh.PublicKey) func(ssh.Signer) bool {
	return func(s ssh.Signer) bool { return key != nil && bytes.Equal(s.PublicKey().Marshal(), key.Marshal()) }
}

// agentSigners returns the SSH agent's keys. They work until done is called or ctx ends.
func agentSigners(ctx context.Context, socket string) (signers []ssh.Signer, done func(), err error) {
	if socket == "" {
		return nil, func() {}, nil
	}
	conn, err := dialAgent(ctx, socket)
	if err != nil {
		return nil, func() {}, fmt.Errorf("the SSH agent: %w", err)
	}
	stop := context.AfterFunc(ctx, func() { conn.Close() })
	if signers, err = agent.NewClient(conn).Signers(); err != nil {
		err = fmt.Errorf("the SSH agent: %w", err)
	}
	return signers, func() { stop(); conn.Close() }, err
}
