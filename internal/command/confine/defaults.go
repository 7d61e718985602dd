package confine

import (
	"path/filepath"
	"strings"
)

// homeSecrets are the usual places for credentials in a home directory.
const homeSecrets = `
	.hostmcp .ssh .gnupg .password-store .local/share/keyrings Library/Keychains .Xauthority
	.aws .azure .config/gcloud .kube .vault-token .terraform.d/credentials.tfrc.json .config/op
	.docker .config/containers/auth.json .colima .config/colima .orbstack/run .rd/docker.sock .local/share/containers
	.netrc .git-credentials .config/git/credentials .config/gh .config/glab-cli
	.npmrc .pypirc .cargo/credentials .cargo/credentials.toml .gem/credentials .pgpass .my.cnf
	.claude .claude.json .codex .gemini
	.mozilla .config/google-chrome .config/chromium .bash_history .zsh_history`

// alwaysHidden returns the credentials and sockets that no confined command needs.
func (s Settings) alwaysHidden() []string {
	paths := []string{
		"/var/run/docker.sock", "/run/podman", "/run/containerd", strings.TrimPrefix(Lookup(s.Environ, "DOCKER_HOST"), "unix://"),
		Lookup(s.Environ, "SSH_AUTH_SOCK"), Lookup(s.Environ, "XDG_RUNTIME_DIR"), Lookup(s.Environ, "XAUTHORITY"),
	}
	for name := range strings.FieldsSeq(homeSecrets) {
		paths = append(paths, filepath.Join(s.Home, name))
	}
	return paths
}
