package policy

import (
	"fmt"
	"slices"
	"strings"
	"testing"
)

func mustBlocker(t testing.TB, cfg BlockerConfig) *PathBlocker {
	t.Helper()
	b, err := newPathBlocker(cfg, false)
	if err != nil {
		t.Fatal(err)
	}
	return b
}

// wantBlocked checks two lists of paths, each separated by spaces.
func wantBlocked(t *testing.T, check func(Request) *BlockedPath, req Request, blocked, open string) {
	t.Helper()
	for req.Path = range strings.FieldsSeq(blocked) {
		if got := check(req); got == nil || got.Path != req.Path {
			t.Errorf("%s %s %s: got %+v, want it blocked", req.Action, req.Target, req.Path, got)
		}
	}
	for req.Path = range strings.FieldsSeq(open) {
		if got := check(req); got != nil {
			t.Errorf("%s %s %s: blocked by %+v", req.Action, req.Target, req.Path, *got)
		}
	}
}

func blockEverywhere(patterns ...string) BlockerConfig {
	return BlockerConfig{Manual: map[string][]string{"*": patterns}}
}

func TestBlockerPatterns(t *testing.T) {
	for _, test := range []struct{ pattern, blocked, open string }{
		{".env", "/.env /app/.env .env ./.env /a/.env/x /app/x/../.env //app//.env/", "/app/.env.local /app/a.env /app/.ENV"},
		{"/.env", "/.env ../.env ../../.env", "/app/.env .env"},
		{"*.key", "/a.key /app/a.key /app/.key", "/app/a.keys /app/key"},
		{"/secrets/*", "/secrets/a /secrets/a/b /secrets/.a", "/secrets /app/secrets/a /secrets2/a"},
		{"secrets/*", "/secrets/a /app/secrets/a/b", "/app/secrets /app/mysecrets/a"},
		{"/app/private", "/app/private private/a.txt", "/app /app/private2"},
		{"/app/private/", "/app/private/a", "/app"},
		{"**/x", "/x /app/x /a/b/x/y", "/app/xx"},
		{"/app/**/x", "/app/x /app/a/b/x", "/x"},
		{"config/prod.yml", "config/prod.yml /srv/config/prod.yml", "/prod.yml"},
		{"*.{pem,crt}", "/a.pem /a.crt", "/a.txt"},
		{"/app/[id].js", "/app/[id].js /app/i.js", "/app/x.js"},
		{"~/.aws", "/root/.aws/a /home/node/.aws ~/.aws/a", "/app/.aws"},
		{"/", "/ /a", ""},
	} {
		b := mustBlocker(t, blockEverywhere(test.pattern))
		wantBlocked(t, b.Check, Request{Action: FileRead, Target: "api", Dir: "/app"}, test.blocked, test.open)
	}
}

func TestBlockerListing(t *testing.T) {
	b := mustBlocker(t, blockEverywhere("/secrets/*", "/app/private", "/keys/*.key", "/deep/**"))
	wantBlocked(t, b.Check, Request{Action: FileList}, "/secrets /secrets/a /app/private /deep /run/secrets", "/ /app /keys /run")
}

func TestBlockerProcAliases(t *testing.T) {
	b := mustBlocker(t, blockEverywhere("/app/private"))
	wantBlocked(t, b.Check, Request{Action: FileRead, Dir: "/app"}, `
		/proc/1/root/app/private/a /proc/self/root/proc/7/root/app/private /proc/1/task/1/root/app/private
		/proc/thread-self/root/app/private /proc/1/root/../../app/private /proc/self/cwd/private /proc/1/cwd/../app/private
		/dev/fd/../root/app/private ../proc/1/root/app/private
		/proc/1/environ /proc/self/mem /proc/1/task/2/environ /proc/thread-self/environ /proc/thread-self/../../environ
		/proc/net/../environ /dev/fd/../environ /proc/1/root/proc/1/environ /proc/kcore
		/proc/1/fd/3 /proc/1/fd/1 /dev/fd/3 /dev/fd/0/x /proc/1/task/1/fd/3 /proc/1/map_files/1-2
		/run/secrets/db /var/run/secrets/kubernetes.io/token /proc/1/root/run/secrets/db`,
		`/proc/meminfo /proc/1/status /proc/1/root/app/a /proc/1/fd /proc/net/tcp /dev/fd/0 /dev/stdin /dev/null /app/proc/1/environ`)
}

func TestBlockerTargets(t *testing.T) {
	b := mustBlocker(t, BlockerConfig{Manual: map[string][]string{"api": {"/a"}, "shop-*": {"/b"}, "*": {"/c"}, "host": {"/d"}}, Global: []string{"/e"}})
	wantBlocked(t, b.Check, Request{Action: FileRead, Target: "api"}, "/a /c /e", "/b /d")
	wantBlocked(t, b.Check, Request{Action: ContainerExec, Target: "shop-db"}, "/b /c /e", "/a")
	wantBlocked(t, b.Check, Request{Action: SSHRead, Target: "api"}, "/a /c /e", "/b")
	wantBlocked(t, b.Check, Request{Action: HostExec, Target: HostTarget}, "/c /e", "/a /b /d")
}

func TestBlockerReportsTheFirstRule(t *testing.T) {
	cfg := BlockerConfig{Manual: map[string][]string{"api": {"/x", "/app/*"}}, Global: []string{".env"}}
	cfg.source = func(key string) Source { return Source{File: "hostmcp.yaml", Line: 7, Key: key} }
	b := mustBlocker(t, cfg)
	want := BlockedPath{
		Container: "api", Pattern: "/app/*", Reason: "manual_block", Path: "/app/.env",
		Source: Source{File: "hostmcp.yaml", Line: 7, Key: "security.blocked_paths.manual.api[1]"},
	}
	if got := b.Check(Request{Action: FileRead, Target: "api", Path: "/app/.env"}); got == nil || *got != want {
		t.Errorf("got %+v, want %+v", got, want)
	}
	if got := b.Check(Request{Action: FileRead, Target: "web", Path: "/app/.env"}); got == nil || got.Reason != "global_pattern" {
		t.Errorf("got %+v, want the global pattern", got)
	}
	for container, want := range map[string]bool{"": true, "api": true, "web": false} {
		if got := slices.ContainsFunc(b.Rules(container, nil), func(r BlockedPath) bool { return r.Pattern == "/x" }); got != want {
			t.Errorf("Rules(%q) lists /x: %v", container, got)
		}
	}
}

func TestBlockerSSH(t *testing.T) {
	b := mustBlocker(t, BlockerConfig{})
	const credentials = `/etc/shadow //etc/shadow /etc/shadow- /etc/gshadow- /etc/sudoers /etc/sudoers.d/x /etc/../etc/shadow
		~/.ssh/id_rsa ~/../../etc/shadow ~bob/.ssh/id_ed25519_sk /x/id_rsa.bak /root/.ssh/authorized_keys /root/.ssh/authorized_keys2
		/etc/ssh/ssh_host_ed25519_key /a.pem /a.key /a.pfx /a.p12 /proc/1/environ /proc/1/root/etc/shadow /x/id_rsa/id_a.pub`
	const harmless = "/etc/passwd /etc/ssh/sshd_config /etc/ssh/ssh_host_rsa_key.pub ~/.ssh/id_rsa.pub /src/id_generator.go /etc/shadowsocks/a"
	const system = " /proc/meminfo /sys/class/net /dev/null /dev/fd/0 /proc/1/root/etc/passwd"
	wantBlocked(t, b.Check, Request{Action: SSHExec, Target: "web"}, credentials, harmless+system)
	wantBlocked(t, b.Check, Request{Action: SSHRead, Target: "web"}, credentials+system, harmless)
	wantBlocked(t, b.Check, Request{Action: SSHWrite, Target: "web"}, credentials+system, harmless)
	wantBlocked(t, b.Check, Request{Action: SSHExec, Dir: "~"}, "../../etc/shadow .ssh/id_rsa", "notes")
	wantBlocked(t, b.Check, Request{Action: FileRead, Target: "web"}, "", "/etc/sudoers /proc/meminfo")
}

func TestBlockerShellGlobs(t *testing.T) {
	b := mustBlocker(t, defaultBlockerConfig())
	wantBlocked(t, b.checkGlob, Request{Action: SSHExec, Target: "web"},
		"/etc/shado? /etc/* /e*/s[h]adow /*/sudoers.d/x ~/.ssh/* ~/.ssh/id_rs? /app/.en? /proc/*/env* /a/*.key /etc/ssh/ssh_host_*",
		"/var/log/* /var/log/auth* /etc/*.conf /etc/*/a.conf /etc/nginx/* /proc/*/status /app/?env ~/.ssh/*.pub /app/???")
}

func TestBlockerOnTheHost(t *testing.T) {
	cfg := BlockerConfig{Workspace: "/home/me/secrets/shop", Home: "/home/me", Global: []string{".env", "secrets/**"}, HostPaths: []string{"/home/me/.state[1]"}}
	b := mustBlocker(t, cfg)
	wantBlocked(t, b.Check, Request{Action: HostExec, Target: HostTarget},
		".env secrets/a ../other/a /home/me/.state[1]/tokens ~/.state[1] /proc/self/cwd/.env", "README.md . .ENV /home/me/.state1")
	mounts := []Mount{{"/home/me", "/h"}, {"/home/me/secrets/shop", "/app"}, {"/home/me/secrets/shop/.env", "/etc/app.conf"}, {"/home/me/secrets/shop/secrets", "/cfg"}, {"/proc", "/p"}}
	wantBlocked(t, b.Check, Request{Action: FileRead, Target: "api", Mounts: mounts},
		"/h/.state[1]/tokens /etc/app.conf /cfg/db /p/1/environ /p/1/task/1/environ", "/h/notes /app/README.md /home/me/.state[1] /p/meminfo")
}

func TestBlockerKeepsDrivesBelowMnt(t *testing.T) {
	cfg := blockEverywhere("/mnt/d/keys", "/mnt/*/certs", "work")
	cfg.Workspace, cfg.HostPaths = "/mnt/c/work/shop", []string{"/mnt/c/state"}
	b := mustBlocker(t, cfg)
	wantBlocked(t, b.Check, Request{Action: HostExec}, "/mnt/d/keys/a /mnt/e/certs /mnt/c/state", "README.md /mnt/d/a")
	req := Request{Action: FileRead, Mounts: []Mount{{"/mnt", "/all"}, {"/mnt/d", "/data"}, {cfg.Workspace, "/app"}}}
	wantBlocked(t, b.Check, req, "/all/c/state/a /data/keys/a", "/app/README.md /data/a")
}

func TestBlockerHostThatIgnoresCase(t *testing.T) {
	cfg := BlockerConfig{Workspace: `C:\Users\Me\shop`, Global: []string{".env", "clé", "/app/private"}, HostPaths: []string{`C:\Users\Me\.hostmcp`}}
	b, err := newPathBlocker(cfg, true)
	if err != nil {
		t.Fatal(err)
	}
	wantBlocked(t, b.Check, Request{Action: HostExec}, `.ENV .env. .env::$DATA CLÉ c:/users/me/.HOSTMCP/x C:\Users\Me\shop\.Env `+"cle\u0301", "README.md")
	for _, source := range []string{`C:\Users\Me`, "/host_mnt/c/Users/Me", "/run/desktop/mnt/host/c/users/me", "/mnt/c/Users/Me"} {
		req := Request{Action: FileRead, Mounts: []Mount{{source, "/app"}}}
		wantBlocked(t, b.Check, req, "/app/.ENV /app/PRIVATE/a /app/.HostMCP/x", "/opt/.ENV /app/a")
	}
}

func TestBlockerRefusesWhatItCannotJudge(t *testing.T) {
	wantBlocked(t, mustBlocker(t, BlockerConfig{}).Check, Request{Action: FileRead}, "/a\x00b "+strings.Repeat("/a", maxBlockedPathBytes), "/a")
	for want, cfg := range map[string]BlockerConfig{
		`manual.*[1]: bad pattern "[a"`: blockEverywhere("ok", "[a"),
		"names no file":                 blockEverywhere("../a"),
		"global_patterns[0]":            {Global: []string{""}},
		"except[0]":                     {Except: []string{strings.Repeat("{a,b}", 30)}},
		"bad name pattern":              {Manual: map[string][]string{"a[": {"x"}}},
		"not absolute":                  {HostPaths: []string{"state"}},
		"not an absolute path":          {Workspace: "shop"},
		"max_depth":                     {Workspace: "/w", Import: ImportConfig{Enabled: true, Gemini: ImportSettings{MaxDepth: -1}}},
	} {
		if _, err := NewPathBlocker(cfg); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

func FuzzBlocker(f *testing.F) {
	f.Add("/app/*.key", "/app/a.key")
	f.Add("{a,b/c}/**", "../proc/1/cwd/b/c/d")
	f.Fuzz(func(t *testing.T, pattern, path string) {
		b, err := newPathBlocker(blockEverywhere(pattern), true)
		if err != nil {
			return
		}
		req := Request{Action: FileRead, Path: "/" + path, Dir: "/app", Mounts: []Mount{{"/src", "/app"}}}
		if b.checkGlob(req) == nil || b.Check(req) == nil {
			return
		}
		if req.Path += "/child"; b.Check(req) == nil {
			t.Fatalf("%q is open, and its directory blocked", req.Path)
		}
	})
}

func BenchmarkBlocker(b *testing.B) {
	for _, count := range []int{10, 1000} {
		b.Run(fmt.Sprint(count, " rules"), func(b *testing.B) {
			cfg := BlockerConfig{Workspace: "/home/me/shop"}
			for i := range count {
				shapes := []string{"name%d", "*.ext%d", "prefix%d*", "/app/dir%d/*", "**/dir%d/*.yml"}
				cfg.Global = append(cfg.Global, fmt.Sprintf(shapes[i%len(shapes)], i))
			}
			blocker := mustBlocker(b, cfg)
			req := Request{Action: FileRead, Target: "api", Path: "/app/src/components/cart/index.test.ts", Mounts: []Mount{{"/home/me/shop", "/app"}, {"/srv/data", "/data"}}}
			b.ReportAllocs()
			for b.Loop() {
				if blocker.Check(req) != nil {
					b.Fatal("blocked")
				}
			}
		})
	}
}

func ExamplePathBlocker_Check() {
	blocker, err := NewPathBlocker(BlockerConfig{Manual: map[string][]string{"shop-*": {"/app/private"}}})
	if err != nil {
		panic(err)
	}
	blocked := blocker.Check(Request{Action: FileRead, Target: "shop-api", Dir: "/app", Path: "private/a.txt"})
	fmt.Println(blocked.Pattern, blocked.Reason)
	// Output: /app/private manual_block
}
