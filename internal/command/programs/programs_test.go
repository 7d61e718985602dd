package programs

import (
	"bytes"
	"errors"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/hostmcp/hostmcp/internal/command/shell"
)

// classify judges shell text, and shows each path as it is used: "read",
// "walked/..." or "(listed)".
func classify(text string) (string, error) {
	script, err := shell.Parse(text)
	if err != nil {
		return "", err
	}
	if len(script.Unknown) > 0 || slices.ContainsFunc(script.Redirects, func(r shell.Redirect) bool { return r.Write }) {
		return "", ErrUnknown
	}
	var shown []string
	for _, cmd := range script.Commands {
		if len(cmd.Env) > 0 {
			return "", ErrUnknown
		}
		operands, err := InspectWords(cmd.Words)
		if err != nil {
			return "", err
		}
		for _, o := range operands {
			switch {
			case o.Recursive:
				o.Path += "/..."
			case o.NamesOnly:
				o.Path = "(" + o.Path + ")"
			}
			shown = append(shown, o.Path)
		}
	}
	return strings.Join(shown, " "), nil
}

func TestPaths(t *testing.T) {
	for text, want := range map[string]string{
		"cat server.key":                    "server.key",
		"cat -n -- -a b":                    "-a b",
		"cat ~/.ssh/id_rsa /etc/shado?":     "~/.ssh/id_rsa /etc/shado?",
		"cat *":                             "*",
		"tail -100 /var/log/app.log":        "/var/log/app.log",
		"tail -n5 -n +2 --lines=5 -fF f":    "f",
		"tail --lines 5 f":                  "f",
		"tail -5c .env":                     ".env",
		"tail -b .env":                      ".env",
		"head -1 f":                         "f",
		"head -5zc .env":                    ".env",
		"head -5c .env":                     ".env",
		"head f -n .env":                    "f -n .env", // BSD takes all three for files
		"grep a..b notes.txt":               "notes.txt",
		"grep -inC3 x f":                    "f",
		"grep -n5 -A 2 .env f":              "f",
		"grep -f/app/server.key x":          "/app/server.key x",
		"grep -if k --file=l x":             "k l x",
		"grep -e -v .env":                   ".env",
		"grep .env -e x":                    ".env -e x",
		"grep --color x .env":               ".env",
		"grep --context 3 .env":             ".env",
		"grep -r X /app":                    "/app/...",
		"grep -R X /app":                    "/app/...",
		"rgrep X":                           "./...",
		"grep -r X . --exclude=.env":        "./...",
		"grep -rn X":                        "./...",
		"grep -r --context 3 X":             "./... X/...",
		"grep -r --include=*.go X src":      "src/...",
		"grep x -- *.log":                   "-- *.log",
		"ls -la":                            "(.)",
		"ls -w 80":                          "(.) (80)",
		"ls -w80 -I'*.o' -lT d":             "(.) (d)",
		"wc -l ./*.go":                      "./*.go",
		"less -N f":                         "f",
		"find":                              "(.)",
		"find -name x":                      "(.)",
		"find a b -newer c -name -exec":     "(a) (b) (c)",
		"sed -n 1,5p f":                     "f",
		"sed -e p -e q f g":                 "f g",
		"sort -t, -k2 -nr f":                "f",
		"date -r f +%s":                     "f",
		"last -f f -5":                      "f",
		"curl --cacert c localhost":         "c",
		"docker compose -f c.yml config -q": "c.yml",
		"awk -F: -v k=a.key '{print $1}' n=b.key f": "f",
		"jq .key f": "f",
		"jq --arg a b.key --rawfile c d . f --args e": "d f",
		"diff -u a b":                      "a/... b/...",
		"diff --version":                   "",
		"rg -t go x":                       "./...",
		"rg -f p d":                        "p d/...",
		"rg --files":                       "(.)",
		"zgrep -e x a.gz ./b*":             "a.gz ./b*",
		"tar -tzf a.tgz":                   "a.tgz",
		"tar tzvf a.tgz":                   "a.tgz",
		"awk 1 Access*":                    "Access*",
		"openssl x509 -in c -noout":        "c",
		"[ -f a -a b -nt c -o x.key = y ]": "(a) (b) (c)",
		"find d -exec ls -w x {} +":        "(d) (x)",
		"printf %s a.key; basename a.key; command -v a.key": "",
		"cd /etc":                  "(/etc)",
		"echo /etc/shadow $HOME *": "",
	} {
		if got, err := classify(text); err != nil || got != want {
			t.Errorf("%s opens %q, %v; want %q", text, got, err, want)
		}
	}
}

func lines(text string) []string {
	return slices.DeleteFunc(strings.Split(strings.ReplaceAll(text, "\t", ""), "\n"), func(line string) bool { return line == "" })
}

var readOnly = lines(`
	ps aux | grep nginx | head
	journalctl -u x -n 50
	df -h 2>&1
	ls 2>/dev/null
	ps -ef; ps -aux; ps auxww --sort=-%mem; ps -eo pid,user,etime,cmd --sort -rss; ps axo pid,comm; ps -fu postgres; ps -p 1 -o comm=
	cal; cal 12 2030; date; date -u +%F; date +%s -d yesterday; date -Iseconds; uptime -p; uname -a; whoami; id -un; w; who -b
	cut -d: -f1 f; df -hT /; df -Th; du -sh /var/*; du -h --max-depth=1 .; stat -c %a f; file -b f; tree -aL 2 d; tree -L2; ll
	dmesg -T --level=err,warn; free -m; hostname; hostname -I; iostat -xz 1 2; vmstat 1 3; last -n 5; lastb -10; lsblk -f
	lsof -i :80; lsof -nP -iTCP -sTCP:LISTEN; lsof +D /tmp; printenv PATH; type ls; which -a sh; whereis sh; true; false; pwd
	sort f | uniq -c | sort -rn; uniq -c f; egrep 'a|b' f; fgrep -x a f; wc -l <f; grep --version; tail --help
	dig +short example.test @127.0.0.1 MX; dig -x 127.0.0.1; host -t mx example.test; nslookup -type=mx example.test
	ping -c1 -W 1 localhost; traceroute -n localhost; tracepath localhost; netstat -tulpn; ss -tlnp 'sport = :80'; ifconfig -a; ifconfig eth0
	ip a; ip -br -4 addr show dev eth0; ip a s; ip -s link; ip r; ip route get 127.0.0.1; ip neigh; ip netns list; ip rule
	systemctl; systemctl --failed; systemctl status nginx --no-pager -l; systemctl --user is-active x; systemctl list-units --type=service
	systemctl show -p MainPID x; systemctl status php*; systemctl status restart
	journalctl -xeu x; journalctl -b -1 -p err --since '1 hour ago' --no-pager; journalctl -n50 -o json _PID=1; journalctl -u log-rotate
	docker ps -a --format '{{.Names}}'; docker logs --tail 50 -f web; docker logs web --since 1h; docker inspect -f '{{.Id}}' web
	docker stats --no-stream; docker top web; docker top web -ef; docker images; docker info; docker version; docker port web; docker diff web
	docker container ls -a; docker network inspect n; docker volume ls -q; docker image inspect i; docker compose ps; docker compose config -q
	curl -fsSL https://example.test; curl -I localhost:8080/health; curl http://localhost/a?b=1; curl -XGET -H 'Accept: */*' http://[::1]/
	curl -s -o /dev/null -w '%{http_code}\n' http://localhost/x-data-file
	wget -qO- http://localhost; wget -nv -O - localhost; wget --spider -S http://localhost
	find /var/log -type f \( -name '*.log' -o -iname '*.gz' \) ! -empty -mtime -1 -size +1M -printf '%p\n'
	sed -n '/start/,/end/p;$=' f; sed 's/www/were/gI;10q' f; sed -E 's|a/(b)|\1|; /^#/d' f; sed -n '2{p;q}' f; sed '1~2!d' f; sed y/ab/we/ f
	sed ':a;N;$!ba;s/\n/ /g' f; sed 's/[^/]*$//' f; sed 's/[[:space:]]*error[ \t]/[&]/' f; sed '1i w here' f; sed -n '\,w,,+2p' f; sed 's/a\/w/e/' f
	awk '$3>5 && /a|b/ {n++; print ($1>2), $2/1024} END {if (n>1) print n; else printf "%d|>\n", n}' f; awk '{filesystem=$1; print filesystem}' f
	awk '{gsub(/[\[\]]/, ""); gsub(/[^\/]*$/, ""); if (NF>1) print}' f; awk '/system|getline/' f; awk '{$2/=2; print strftime("%F", $1)}' f
	jq -r '.include | .import // "module"' f; jq -n env; jq '# note' f; diff -ruN -x .git a b; cmp -s a b; sha256sum ./*; xxd -l16 -s 4 f
	ps -eLf; ps -efH; ps -ef --forest; ps -AwwTH; ps -eF; ps -ely; ps -C sleep -o pid; ps -u deploy; ps -fu www-data; ps --user jenkins; ps U steve
	top -bn1 -w 200 -o %MEM; kubectl -n x get po,svc -o=wide; kubectl get pod/secret-store; kubectl explain secret; kubectl logs -f a -c secrets
	iptables -t nat -nvL; docker logs -n 5 web; docker logs -n all web; docker ps -n5; kubectl api-resources --verbs=list; rg --files -g '*.go'
	rpm -qa --qf '%{NAME}\n'; rpm -qf /bin/ls; dpkg -S /bin/ls; docker --version; docker container top web aux; docker-compose ps; podman ps
`)

func TestReadOnly(t *testing.T) {
	for _, text := range readOnly {
		if _, err := classify(text); err != nil {
			t.Errorf("%s: %v", text, err)
		}
	}
}

// Each is one command, and " ¦ " separates them.
var harmful = strings.Split(strings.Join(lines(`
	sort -o f ¦ sort -ro f ¦ sort f -of ¦ sort --output=f ¦ sort --out f ¦ sort --compress-program=sh ¦ sort --files0-from=f ¦ sort -T d ¦ sort *
	uniq a b ¦ uniq - b ¦ uniq a -c ¦ uniq -- a b ¦ uniq ./*.txt ¦ uniq -f ./* ¦ uniq -c {a,b}
	sed -ni p f ¦ sed -i.bak p f ¦ sed p f --in-pl ¦ sed -f s f ¦ sed 'w f' ¦ sed e ¦ sed '1e id' ¦ sed 's/a/b/w f' ¦ sed s/a/b/ge ¦ sed 's/a/b/ w f'
	sed 'r /etc/shadow' ¦ sed '$R f' ¦ sed -n '/a/{p;W f' ¦ sed -e p -e 'w f' ¦ sed 'w f' -e p ¦ sed $'p\nw f' ¦ sed ':a;w f' ¦ sed ':a w f' ¦ sed 'b a#;w f'
	sed 's/[/]/x/w f' ¦ sed 's/[/]/w f/' ¦ sed 's/[]/x/;s/]/y/w f/' ¦ sed -e 'a\' -e 'w f' ¦ sed 'sxaxbxw f' ¦ sed s/a*/b/ ¦ sed $'p\rw f' ¦ sed ~
	find -fprint f ¦ find /app -exec cat {} + ¦ find . -delete ¦ find . -okdir x \; ¦ find -fls f ¦ find -fprintf f x ¦ find -L . ¦ find . -follow
	find -files0-from f ¦ find * ¦ find . -name *.go ¦ find . -name ¦ find . -name a b
	grep -d recurse x ¦ grep -rS x ¦ grep x * ¦ grep a.* f ¦ grep -e a* f ¦ grep -e* f ¦ grep --file=a* f ¦ grep x $F ¦ grep -r* x
	wc --files0-from=f ¦ du --files0-from=f ¦ du -L ¦ ls -RL ¦ ls -w -w -w -w -w -w ¦ less -o f ¦ less '+!id' f ¦ less -k f ¦ tail --bogus ¦ cat --number=1
	tree -o f ¦ tree -Lo 1 f ¦ tree -Po a f ¦ tree -R ¦ tree -l ¦ tree --fromfile f ¦ file -C ¦ file -f l ¦ file -z f ¦ file -m m f
	date -s now ¦ date --set=now ¦ date 01010000 ¦ date -us now ¦ date -- 0101 ¦ date -f f ¦ hostname x ¦ hostname -F f ¦ hostname -b
	dmesg -C ¦ dmesg -Tc ¦ dmesg --clear ¦ dmesg -n 1 ¦ dmesg -D ¦ ss -K ¦ ss -tD f ¦ ss -F f ¦ ifconfig eth0 down ¦ ifconfig eth0 -arp ¦ ifconfig eth0 -a
	ip link delete x ¦ ip netns exec n sh ¦ ip l s eth0 down ¦ ip a a 1 ¦ ip r d x ¦ ip -b f ¦ ip -batch f ¦ ip addr flush ¦ ip vrf exec v sh ¦ ip route restore ¦ ip link s*
	ps e ¦ ps auxe ¦ ps -axe ¦ ps -o environ ¦ ps -aux e ¦ docker top web auxe ¦ lsof -Db ¦ lsof +m ¦ dig -f f ¦ dig -- -f ¦ ping -f h ¦ ping -- -f
	systemctl restart x ¦ systemctl -p status stop x ¦ systemctl -H h status ¦ systemctl st* ¦ systemctl --now enable x
	journalctl --vacuum-time=1s ¦ journalctl --rotate ¦ journalctl --rot ¦ journalctl --setup-keys ¦ journalctl --cursor-file=f ¦ journalctl -n --flush ¦ journalctl --update-catalog
	docker ¦ docker rm x ¦ docker exec x ls ¦ docker -H h ps ¦ docker container prune ¦ docker compose up ¦ docker compose config -o f ¦ docker compose -p ps down
	wget http://h ¦ wget -O f http://h ¦ wget -O- -o f http://h ¦ wget -O- --post-data=a http://h ¦ wget -O- -i f ¦ wget --spider -r http://h ¦ wget -O- -e a=b h ¦ wget -O- ftp://h
	curl -XPOST h ¦ curl -sd a h ¦ curl --json a h ¦ curl -T f h ¦ curl -O h ¦ curl -so f h ¦ curl -D f h ¦ curl -c f h ¦ curl -K f ¦ curl --trace f h
	curl file:///etc/shadow ¦ curl FILE:/etc/shadow ¦ curl '{file,x}:///a' ¦ curl --url file:///a ¦ curl gopher://h ¦ curl dict.h/x ¦ curl file?/a
	curl -H @f h ¦ curl -b f h ¦ curl -w @f h ¦ curl -w '%output{f}' h ¦ curl -H $'a: b\nc' h ¦ curl -H 'X-HTTP-Method-Override: PUT' h ¦ curl --unix-socket s h
	awk 'BEGIN{system("id")}' ¦ awk '{getline}' ¦ awk '{print|"sh"}' ¦ awk '{print>"f"}' ¦ awk '{printf("a")>>"f"}' ¦ awk '{print 1?2:3>"f"}' ¦ awk $'{print 1,\n2>"f"}'
	awk 'BEGIN{ARGV[1]="f"}1' a ¦ awk 'BEGIN{SYMTAB["AR" "GV"][1]="f"}' ¦ awk '@load "x"' ¦ awk '{f="sys" "tem"; @f("id")}' ¦ awk '{extension("a","b")}' ¦ awk '{unknown(1)}'
	awk '{if(1)/"/;system("id")#"}' ¦ awk $'{a++ /"/;system("id")#"\n}' ¦ awk '/[/]"/;system("id")#"' ¦ awk '{print 0x1getline}' ¦ awk '{ENVIRON["TZ"]="f";print strftime()}'
	awk -f p ¦ awk 1 -f p ¦ awk -i inplace 1 f ¦ awk -W exec p ¦ awk --profile 1 ¦ awk 1 /inet/tcp/0/localhost/1 ¦ awk 1 * ¦ awk a* f
	jq 'import "a" as $a; $a' ¦ jq ' include "a"; .' ¦ jq 'module {}; include "a"; .' ¦ jq $'#\ninclude "a"; .' ¦ jq '"a"|modulemeta' ¦ jq -rf p ¦ jq -L d . ¦ jq --run-tests f
	jq --arg a* b . ¦ jq --rawfile=a f . ¦ jq --arg a ¦ diff -l a b ¦ diff --from-file=a b ¦ diff a -u ¦ diff -X l a b ¦ sha256sum -c l ¦ xxd a b ¦ xxd -r a b ¦ base64 -o f
	strings @f ¦ strings -n @f a ¦ strings -- * ¦ hexdump -f f ¦ rg --pre sh x ¦ rg -z x ¦ rg -f=p ¦ rg --files -L ¦ zcat f ¦ zcat d/.gz ¦ zgrep x f ¦ zgrep -f p a.gz ¦ zcat ./a?
	gzip a.gz ¦ gunzip a.gz -c ¦ tar -xf a ¦ tar xf a -t ¦ tar -tf h:a ¦ tar -tf a -I sh ¦ openssl x509 -in file:a ¦ openssl x509 -in a -out b ¦ find -exec ls {} a + ¦ find -exec ls -RL {} +
	find -exec ls -I + -delete {} + ¦ find -exec ls {} + -delete ¦ find -exec rm {} + ¦ find -exec {} + ¦ find -execdir ls {} + ¦ printf '%(%F)T' ¦ test -R a ¦ ulimit -n 1 ¦ umask 0 ¦ env rm x
	ps -ewwTH ¦ ps -eww -v -U root ¦ ps -ef -o cmd ¦ ps -u e ¦ ps -x -C e ¦ ps -A -C o e ¦ ps -A k -cp e ¦ ps -A -uubuntu e ¦ ps -uoenviron ¦ docker top web -ewwTH ¦ podman top web -e
	top ¦ top -n1 ¦ pgrep -F f ¦ pidstat -e sh ¦ getent shadow ¦ getent gshadow root ¦ sysctl a=1 ¦ sysctl -p ¦ sysctl ../../etc/shadow ¦ mount -a ¦ mount a b ¦ swapon -a ¦ swapon -s f
	crontab ¦ crontab -r ¦ crontab -l f ¦ timedatectl set-ntp no ¦ hostnamectl hostname x ¦ loginctl kill-user x ¦ resolvectl dns eth0 127.0.0.1 ¦ systemctl edit x
	iptables -F ¦ iptables -L -Z ¦ iptables -L --modprobe=x ¦ iptables-save -f f ¦ nft flush ruleset ¦ nft list ruleset ';' flush ruleset ¦ ufw disable ¦ route del default ¦ arp -d h
	kubectl get secrets ¦ kubectl get Secret/x ¦ kubectl get secrets.v1. ¦ kubectl get all,secrets ¦ kubectl get pods, secrets ¦ kubectl get pod/a secret/b ¦ kubectl describe secret
	kubectl get --raw /api ¦ kubectl get -f f ¦ kubectl get po -k d ¦ kubectl --kubeconfig f get po ¦ kubectl get po --server h ¦ kubectl get po -s h ¦ kubectl get po --context c ¦ kubectl get s*
	kubectl get po -o go-template-file=f ¦ kubectl get po -o jsonpath --template f ¦ kubectl -n get delete po ¦ kubectl config view ¦ kubectl cluster-info dump ¦ kubectl rollout undo x
	rpm -i a ¦ rpm -iq a ¦ rpm -qp a ¦ rpm -q a.rpm ¦ rpm -q '%(id)' ¦ rpm -q a* ¦ rpm -q --eval a ¦ rpm -qa --pipe sh ¦ rpm -qa -D 'a b' ¦ rpm -qa --qf '%{name:expand}' ¦ rpm -qV a
	dpkg -i a ¦ dpkg a -l ¦ dpkg -l --admindir=d ¦ apt install x ¦ apt list -o a=b ¦ apt show ./a.deb ¦ apt-cache gencaches ¦ apt-mark hold x ¦ apk add x ¦ node -e 1 ¦ node -v a ¦ python3 -v ¦ nginx -T
	docker compose config ¦ docker-compose config --format json ¦ docker compose -f - config ¦ docker compose -f - config -q ¦ docker compose -f /dev/stdin ps ¦ docker compose -f=c.yml ps
	rg --files --json x ¦ rg --files -c x ¦ rg --files -l x ¦ rg --files --count-matches x ¦ rg --files --files-without-match x
	kubectl -n --kuberc=f get po ¦ kubectl get po -lx--kuberc=f ¦ kubectl explain a--kuberc=f ¦ kubectl get po -l --kuberc f ¦ kubectl -n -v=9 get po ¦ kubectl explain a*
	awk 'BEGIN{ARGIND=-1}1' f ¦ awk -v ARGIND=-1 1 f ¦ awk 1 ARGIND=-1 f ¦ awk 1 A* ¦ iptables -Lt -Z ¦ iptables -St --modprobe=x ¦ podman logs -n --url=u c ¦ podman images -n --url=u
	tar xf a ¦ tar tf h:a ¦ tar tIf sh a ¦ tar tf a -x ¦ tar vf a ¦ fuser -k f ¦ fuser -n -k f ¦ fuser -- * ¦ sar -o f 1 ¦ sar -f f ¦ sar -n -o 1 ¦ lastlog -C -u a ¦ chage a ¦ chage -l -E 0 a
	ethtool -s eth0 ¦ ethtool -K eth0 tso off ¦ ethtool eth0 -r ¦ ldd a ¦ docker service rm a ¦ docker node update a
	docker compose -f oci://a ps ¦ docker '' rm x ¦ podman --url u ps ¦ podman rm x
`), " ¦ "), " ¦ ")

func TestNotReadOnly(t *testing.T) {
	for _, text := range harmful {
		var usage *UsageError
		if _, err := classify(text); !errors.As(err, &usage) || usage.Hint == "" {
			t.Errorf("%s: %v; want a refusal with a hint", text, err)
		}
	}
}

func TestEndlessBundle(t *testing.T) {
	if _, err := Inspect([]string{"ls", "-" + strings.Repeat("l", maxFlags+1)}); err == nil || !strings.Contains(err.Error(), "more than") {
		t.Errorf("got %v; want the limit", err)
	}
}

func TestUnknown(t *testing.T) {
	for _, text := range []string{
		`echo "a\"" ; rm x`, "ls # it's\nrm x #'", "X=1 ls", "$CMD", "ls $(id)", "ls >f", "ls\rrm x", "ls & rm x",
		"sudo ls", "xargs ls", "htop", "/bin/ls", "./cat f", "~/ls", "''",
	} {
		if _, err := classify(text); !errors.Is(err, ErrUnknown) {
			t.Errorf("%q: %v; want ErrUnknown", text, err)
		}
	}
	if _, err := Inspect(nil); !errors.Is(err, ErrUnknown) {
		t.Errorf("no words: %v", err)
	}
}

func TestRefusalNamesFlagAndRemedy(t *testing.T) {
	_, err := Inspect([]string{"wc", "-lx", "f"})
	want := UsageError{Reason: `wc: flag "-x" is not known to be read-only`, Hint: "accepted flags include -L -c -l -m -w"}
	if usage := (*UsageError)(nil); !errors.As(err, &usage) || *usage != want {
		t.Errorf("got %#v; want %#v", err, want)
	}
}

func TestAnyPaths(t *testing.T) {
	for word, want := range map[string]string{
		".env": ".env", "-f.env": ".env", "-xzf/a/b": "/a/b", "--in=.env": ".env", "if=.env": ".env",
		"@.env": ".env", "--data=@.env": ".env", "--set=a=.env": ".env", "file:///a": "/a", "-fkey": "key",
	} {
		if got := AnyPaths([]string{"x", word}); !slices.Contains(got, Operand{Index: 1, Path: want}) {
			t.Errorf("AnyPaths(%q) = %v, without %q", word, got, want)
		}
	}
}

func TestRunsAnything(t *testing.T) {
	for program, want := range map[string]bool{
		"sh": true, "/usr/bin/python3.12": true, `C:\bin\PWSH.exe`: true, "xargs": true, "cat": false, "": false, "sha256sum": false,
	} {
		if RunsAnything(program) != want {
			t.Errorf("RunsAnything(%q) is not %v", program, want)
		}
	}
}

func TestVerifier(t *testing.T) {
	const file = "/etc/app/conf.d/a.conf"
	verify := func(text string) error {
		return Verifier(strings.Fields(strings.ReplaceAll(text, "FILE", file)), file)
	}
	for text := range strings.SplitSeq(`nginx -t, /usr/sbin/nginx -T, nginx -tq -c FILE -p /etc/app/ -e stderr, nginx -t -c /etc/app/nginx.conf,
		apachectl -t, apachectl configtest, apache2ctl configtest, httpd -t -f FILE, caddy validate --config FILE, haproxy -c -f FILE,
		traefik healthcheck, php -l FILE, php-fpm -t, php-fpm8.2 -t, php-fpm7 -tt, wp config get DB_NAME --path=/etc/app, sshd -t,
		/usr/sbin/sshd -t -f FILE, visudo -cf FILE, crontab -T FILE, systemd-analyze verify FILE, nft -c -f FILE, iptables-restore -t FILE,
		ip6tables-restore -t, postfix check, postconf, postconf -n myhostname, named-checkconf FILE, named-checkzone example.test FILE,
		jq . FILE, jq empty FILE, jq -e .a.b[0] FILE, yq FILE, yq e . FILE, python -m json.tool FILE, python3 -m json.tool FILE,
		docker compose config --services, docker compose -f FILE config -q, docker-compose config -q`, ",") {
		if err := verify(text); err != nil {
			t.Errorf("%s: %v", text, err)
		}
	}
	for text := range strings.SplitSeq(`, rm FILE, yq -i .a=1 FILE, postconf -e a=b, postconf a=b, jq . /etc/other, jq . FILE /etc/other,
		jq env FILE, jq .a-env FILE, jq -f FILE, jq --rawfile a /etc/other . FILE, yq /etc/other, yq .env FILE, yq load("/a") FILE, nginx, nginx -t -s stop,
		nginx -t -c /etc/shadow, nginx -t -g a, nginx -t -e /etc/other, nginx -t -p /tmp, /tmp/nginx -t, nginx-t, apachectl, apachectl stop,
		apachectl -f FILE, apachectl -f FILE configtest, php FILE, php FILE -l, php -l -r a, php-fpm8, sshd, sshd -t -E /a, visudo -f FILE,
		crontab FILE, crontab -T FILE -r, nft -f FILE, nft -c -f FILE flush, iptables-restore FILE, postfix stop, named-checkzone -o /a z FILE,
		python3 -m json.tool FILE /a, python3 -m json.tool FILE FILE, python3 -m http.server, python3 FILE, docker compose up,
		docker compose config, docker-compose -f FILE config, docker compose config -o /a, docker ps, wp config set a b, wp config get a --exec=b, jq . /etc/app/link/../conf.d/a.conf`, ",") {
		var usage *UsageError
		if err := verify(text); !errors.As(err, &usage) || usage.Hint == "" {
			t.Errorf("%s: %v; want a refusal with a hint", text, err)
		}
	}
}

// A flag in two lists would be read by whichever is tried first.
func TestTableListsEachFlagOnce(t *testing.T) {
	var check func(name string, p *program)
	check = func(name string, p *program) {
		seen := map[string]bool{}
		for flag := range p.limited {
			seen[flag] = true
		}
		for _, l := range []list{p.switches, p.values, p.optional, p.disputed, p.files} {
			for flag := range strings.FieldsSeq(string(l)) {
				if seen[flag] || flag[0] != '-' || flag[1] != '-' && len(flag) > 2 && p.style != whole {
					t.Errorf("%s: %s is repeated or misspelled", name, flag)
				}
				seen[flag] = true
			}
		}
		for sub, p := range p.subcommands {
			check(name+" "+sub, p)
		}
	}
	for _, table := range append(slices.Clone(tables), verifiers("/a/b")) {
		for name, p := range table {
			check(name, p)
		}
	}
}

func TestTheManualListsEveryProgram(t *testing.T) {
	page, err := os.ReadFile("../../../docs/read-only-commands.md")
	if err != nil {
		t.Fatal(err)
	}
	for _, table := range tables {
		for name := range table {
			if !bytes.Contains(page, []byte("`"+name+"`")) {
				t.Errorf("docs/read-only-commands.md does not list %s", name)
			}
		}
	}
}

func FuzzInspect(f *testing.F) {
	for _, text := range harmful {
		f.Add(text)
	}
	f.Fuzz(func(t *testing.T, text string) {
		argv := strings.Split(text, " ")
		operands, err := Inspect(argv)
		if usage := (*UsageError)(nil); err != nil && !errors.Is(err, ErrUnknown) && (!errors.As(err, &usage) || usage.Hint == "") {
			t.Fatalf("%q: error %v has no hint", argv, err)
		}
		for _, o := range append(operands, AnyPaths(argv)...) {
			if implied := o.Index == 0 && o.Path == "."; !implied && !strings.HasSuffix(argv[o.Index], o.Path) {
				t.Fatalf("%q: %+v is not in its word", argv, o)
			}
		}
		_ = Verifier(argv, argv[len(argv)-1]) // must not panic, whatever the file is called
	})
}
