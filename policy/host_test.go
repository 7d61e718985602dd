package policy_test

import (
	"slices"
	"testing"

	"github.com/hostmcp/hostmcp/policy"
)

const hostYAML = `host_access:
  host_commands:
    enabled: true
    whitelist:
      uptime: [""]
      git: ["*"]
      cat: [docs/*]
      lint: ["--config=conf/*", "src/*"]
      curl: ["http://localhost:8080/*"]
      docker: [ps]
      env: ["*"]
    deny:
      git: ["push --force*"]
    dangerously:
      enabled: true
      commands: {kill: ["*"], brew: [services]}
  host_tools: {enabled: true, timeout: 5}
  profile:
    enabled: true
    allow:
      - {name: vcs, executable: /usr/bin/git, arguments: any}
      - {name: build, executable: /usr/bin/make, arguments: ["", "test *"], timeout: 60}
  logs: {enabled: true, allow: [/var/log/app, "~/logs/*.log", build/out.log]}
security:
  rules:
    - {effect: deny, action: host.exec, command: "git gc*"}
    - {effect: ask, action: host.tool, target: deploy.sh}
    - {effect: deny, action: host.tool, command: "build.sh --release*"}
`

func TestHostCommands(t *testing.T) {
	checkRows(t, evaluatorFor(t, hostYAML), []row{
		{onHost("uptime"), "allow"},
		{onHost("uptime -p"), "deny: command not whitelisted: uptime -p"},
		{onHost("git"), "allow"},
		{onHost("git diff a..b"), "allow"},
		{onHost("git diff .env"), "deny: path is blocked"},
		{onHost("git -C ../other status"), "deny: path traversal"},
		{onHost(`git  push "--force"`), "deny: hostmcp.yaml:13"},
		{dangerously(onHost("/usr/bin/git push --force-with-lease x")), "deny: command denied"},
		{onHost("git push origin main --force"), "deny: command denied"},
		{onHost("git -C sub --no-pager push -v origin --force main"), "deny: command denied"},
		{onHost("git -c gc.auto=1 gc"), "deny: denied by a rule"},
		{onHost("git push origin main"), "allow"},
		{onHost("git stash push --force"), "allow"},
		{onHost("git -C sub commit -m gc"), "allow"},
		{onHost("git checkout --force push"), "allow"},
		{onHost("./git status"), "deny"},
		{onHost("cat docs/a/b.md"), "allow"},
		{onHost("cat docs/../../outside"), "deny: path traversal"},
		{onHost("cat docs/a /etc/passwd"), "deny: outside docs"},
		{onHost("cat docs/a README.md"), "deny: outside docs"},
		{onHost("lint --config=conf/a -v"), "allow"},
		{onHost("lint --config=conf/../../a"), "deny"},
		{onHost("lint src/a src/b --fix quick"), "allow"},
		{onHost("lint src/a .."), "deny"},
		{onHost("lint src/a --out=/etc/x"), "deny"},
		{onHost("curl http://localhost:8080/health"), "allow"},
		{onHost("docker ps"), "deny: docker-compose are not allowed"},
		{onHost("env /usr/local/bin/docker-compose up"), "deny: docker-compose are not allowed"},
		{onHost("kill 12"), "deny: dangerously=true"},
		{dangerously(onHost("kill -9 12")), "allow"},
		{dangerously(onHost("uptime")), "allow"},
		{dangerously(onHost("brew services")), "allow"},
		{dangerously(onHost("brew services restart x")), "allow"},
		{dangerously(onHost("brew servicesx")), "deny"},
		{dangerously(onHost("brew services a/../b")), "deny: path traversal"},
	})
}

func TestProfileToolsAndLogs(t *testing.T) {
	tool := func(command string) policy.Request {
		return policy.Request{Action: policy.HostTool, Target: argv(command)[0], Command: argv(command)}
	}
	checkRows(t, evaluatorFor(t, hostYAML), []row{
		{viaProfile("vcs"), "allow: hostmcp.yaml:21"},
		{viaProfile("vcs -C ../other log"), "allow"},
		{viaProfile("vcs add .env"), "deny: path is blocked"},
		{viaProfile("vcs gc"), "deny: hostmcp.yaml:26"},
		{viaProfile("build"), "allow"},
		{viaProfile("build test unit"), "allow"},
		{viaProfile("build install"), "deny: build, build test *"},
		{viaProfile("git status"), "deny: The profile offers: build, vcs"},
		{at("vcs", viaProfile("sh x")), "deny"},
		{onHost("vcs"), "deny"},
		{tool("build.sh --env .env"), "allow"},
		{tool("build.sh --release"), "deny"},
		{on(policy.HostTool, "deploy.sh", ""), "ask"},
		{on(policy.HostLog, "host", "/var/log/app/a/b.log"), "allow"},
		{on(policy.HostLog, "host", "/home/dev/logs/a.log"), "allow"},
		{on(policy.HostLog, "host", workspace()+"/build/out.log"), "allow"},
		{on(policy.HostLog, "host", "/var/log/app/tls.key"), "deny: path is blocked"},
		{on(policy.HostLog, "host", "/var/log/app/../syslog"), "deny: not in allowed list"},
		{on(policy.HostLog, "host", "/var/log/apple"), "deny"},
	})
	checkRows(t, evaluatorFor(t, "host_access: {logs: {enabled: true}}"), []row{
		{on(policy.HostLog, "", "/var/log/syslog"), "allow"},
		{on(policy.HostLog, "", "/var/log/nginx/error.log"), "allow"},
		{on(policy.HostLog, "", "/var/log/btmp"), "deny: /var/log/syslog"},
	})
}

const sshYAML = `ssh:
  enabled: true
  known_hosts: /dev/null
  hosts:
    web: {host: 127.0.0.1}
    "lab-*": {writes: confirmed}
    "lab-prod-*": {writes: deny}
security:
  rules:
    - {effect: allow, action: ssh.exec, command: systemctl reload nginx}
    - {effect: allow, action: ssh.write, path: /srv/www/**}
    - {effect: deny, action: ssh.exec, command: "reboot*"}
    - {effect: ask, action: ssh.exec, command: ["dmesg*", "apt *"]}
`

func TestSSH(t *testing.T) {
	e := evaluatorFor(t, sshYAML)
	for _, text := range []string{
		"ps aux | grep nginx | head", "journalctl -u x -n 50", "sed -n 1,5p f", "df -h 2>&1", "ls 2>/dev/null",
		"cd /var/log && tail -n 5 *.log", "sort /var/log/*.log", "wc -l < /etc/hosts", "echo $HOME",
		"du -sh /etc/*", "du -sh *", "grep x *.log", "df /dev/sda1", "head -c 8 /dev/urandom", "docker compose logs --tail 5", "docker system df",
	} {
		checkRows(t, e, []row{{overSSH("lab-prod-1", text), "allow"}})
	}
	for _, text := range []string{
		"sort -o f", "uniq a b", "uniq /tmp/a*", "sort *", "sed -ni p f", "find . -fprint f", "date -s now", "hostname x",
		`echo "a\"" ; rm x`, "X=1 ls", "LANG=C ls", "$CMD", "ls $X", "cat $F", "echo ${X:=y}", "/tmp/ls", "LS", "sudo ls", "ls() { id; }", "cat < $F", "less f",
		"grep -a root /dev/sda", "cd /dev; cat mapper/root", "grep * f",
	} {
		checkRows(t, e, []row{
			{confirmed(overSSH("web", text)), "ask: not read-only"},
			{overSSH("lab-1", text), "deny: confirmed=true"},
			{confirmed(overSSH("lab-1", text)), "allow"},
			{confirmed(overSSH("lab-prod-1", text)), "deny: hostmcp.yaml:7"},
		})
	}
	for text, want := range map[string]string{
		"ls $(id)": "substitution", "ls `id`": "substitution", "diff <(ls) f": "substitution",
		"ls > f": "redirect", "ls 2>> f": "redirect", "ls; /sbin/reboot": "hostmcp.yaml:12",
		"cat ~/.ssh/id_rsa": "path is blocked", "cat /etc/shado?": "path is blocked",
		"cp /etc/shadow /tmp": "path is blocked", "cd /etc; wc < shadow": "path is blocked",
		"ls /etc/sudoers.d/*": "path is blocked", "ls secrets/*": "path is blocked", "wc -c /etc/*": "path is blocked",
	} {
		checkRows(t, e, []row{{confirmed(overSSH("lab-1", text)), "deny: " + want}})
	}
	checkRows(t, e, []row{
		{overSSH("other", "ls"), "deny: host not in allowed list: other"},
		{overSSH("lab-x@other", "ls"), "deny"},
		{overSSH("lab-*", "ls"), "deny"},
		{overSSH("web", "systemctl reload nginx && uptime"), "allow"},
		{overSSH("lab-prod-1", "systemctl reload nginx"), "deny"},
		{overSSH("web", "dmesg"), "ask"},
		{confirmed(overSSH("lab-1", "sudo apt upgrade")), "ask"},
		{overSSH("lab-prod-1", "apt upgrade"), "deny"},
		{on(policy.SSHRead, "web", "/etc/hosts"), "allow"},
		{on(policy.SSHRead, "web", "//etc/shadow"), "deny: path is blocked"},
		{confirmed(on(policy.SSHWrite, "web", "/etc/motd")), "ask"},
		{on(policy.SSHWrite, "web", "/srv/www/a"), "allow"},
		{on(policy.SSHWrite, "lab-1", "/etc/motd"), "deny: confirmed=true"},
		{confirmed(on(policy.SSHWrite, "lab-1", "/etc/motd")), "allow"},
		{confirmed(on(policy.SSHWrite, "lab-prod-1", "/srv/www/a")), "deny"},
	})
	if host, ok := e.SSHHost("web"); !ok || host.Host != "127.0.0.1" || host.Writes != policy.WritesAsk {
		t.Errorf("SSHHost(web) = %+v, %v", host, ok)
	}
}

func TestRemoteWildcardsStayInTheirDirectory(t *testing.T) {
	e := evaluatorFor(t, `ssh: {enabled: true, hosts: {web: {}}}
security: {rules: [{effect: allow, command: [touch /srv/cache/*, touch ~/cache/*]}]}`)
	for text, want := range map[string]policy.PathUse{
		"touch /srv/cache/a/b": {Path: "/srv/cache/a/b", Within: "/srv/cache"},
		"touch ~/cache/a":      {Path: "~/cache/a", Within: "~/cache"},
	} {
		if d := e.Evaluate(overSSH("web", text)); d.Effect != policy.Allow || !slices.Equal(d.Paths, []policy.PathUse{want}) {
			t.Errorf("%s: got %+v", text, d)
		}
	}
	checkRows(t, e, []row{
		{overSSH("web", "touch /srv/cache/a /etc/motd"), "ask"},
		{overSSH("web", "touch /srv/cache/../a"), "ask"},
	})
}
