package masking

import (
	"bytes"
	"encoding/json"
	"os"
	"strings"
	"testing"

	"pgregory.net/rapid"
)

// checkAsLogged also checks each text with CRLF, and with Docker's timestamps.
func checkAsLogged(t *testing.T, marked ...string) {
	t.Helper()
	m := new(Masker)
	for _, text := range marked {
		if check(t, m, defaultReplacement, text); !t.Failed() {
			check(t, m, defaultReplacement, strings.ReplaceAll(text, "\n", "\r\n"), stamp+strings.ReplaceAll(text, "\n", "\n"+stamp))
		}
	}
}

// programs returns the outputs in testdata/programs.txt, each after its title.
func programs(t testing.TB) []string {
	t.Helper()
	data, err := os.ReadFile("testdata/programs.txt")
	if err != nil {
		t.Fatal(err)
	}
	return strings.Split(string(data), "\n## ")[1:]
}

func TestOutputOfRealPrograms(t *testing.T) {
	for _, section := range programs(t) {
		title, output, _ := strings.Cut(section, "\n")
		t.Run(title, func(t *testing.T) { checkAsLogged(t, output) })
	}
}

func TestTables(t *testing.T) {
	checkAsLogged(t,
		"id,api_token\n1,«v»\n\n2,«w»\ndone\n3,kept",
		"User name;Password;Console link\nann;«swordfish»;https://example.test",
		"users.csv:1:id,password\nusers.csv:2:1,«abc»\n--\nusers.csv:9:8,«def»",
		"id,secret,n\n1,\"«two»\n«lines»\",2\n2,«b»,O'Neil\n3,«'c»,4",
		"id\ttoken\n1\t«abc»\npassword\t«name»\n«def»\t«ann»",
		" id | token | n\n----+-------+---\n  1 | «a» | «b» | 2\n(1 row)",
		"user,password,\nann,«abc»,", "|user|password|\n|-|--|\n|ann|«abc»|", "| user | `password` | **Token** |\n|---|---|---|\n| ann | «abc» | «def» |",
		"site,password,note\na,«abc»\nb,«def»,x\nc,«ghi»,«hello», world\nd,«jkl»,\nDone, bye\ne,kept,",
		"id,token\n1,«abc»\nid,name,password\n2,ann,«def»",
		"id,key\n1,theme\n2,«{hex:32}»",
		"api_token | «Hunter2x»\nname      | ann",
		strings.Repeat("token,", 20)+"id\n"+strings.Repeat("«abc»,", 20)+"7",
		"INSERT INTO `u` (`id`, `password`) VALUES (1,'«it''s»'),(2,md5('«b»')),(3,NULL);\n(4,'kept')",

		"| Name | Type | Meaning |\n|---|---|---|\n| password | string | For the login |\n| user | string | Who logs in |",
		"2025-03-04 05:06:07,123 INFO refreshing token\n2025-03-04 05:06:08,123 INFO started",
		"05:06:07.1234|Info|wrong password\n05:06:08.1234|Info|started", "WARN\tinvalid token\nINFO\tstarted",
		"Access token\n------------\nIt expires.",
		"connect(\n    user,password,host,\n    a,b,c,\n)",
	)
	check(t, new(Masker), defaultReplacement, "\ufeff\"password\",\"id\"\n\"«abc»\",\"1\"")

	long := "id,token\n" + strings.Repeat("x", 2*window) + "\n1,"
	if got := new(Masker).String(long + "abc"); got != long+defaultReplacement {
		t.Errorf("a long line ended the table: %q", got[len(long)-9:])
	}
}

func TestPairsDefaultsAndBraces(t *testing.T) {
	checkAsLogged(t,
		`[["api_token", "«v»"]]`, `[('user', 'ann'), ('password', '«swordfish»')]`, `{"log":"[[\"secret\",\"«abc»\"]]"}`,
		`settings.get("password", "«Hunter2x»")`, `const key = process.env.API_TOKEN || '«{hex:32}»'`,
		`[(b'host', b'api'), (b'x-api-key', b'«abc»')]`,
		`["password", "username"]`, `[("password", "Password")]`, `{"type":"token","id":"a1b2c3d4"}`,

		`password=${DB_PASS:«v»}`, `password: "${DB:-«two words»}"`, `url: ${db.password:«abc»}`, `token=${A:${B:«abc»}}`,
		`: ${API_KEY:=«abc»}`, `postgres://app:${PW:-«abc»}@db`,
		`${TOKEN:0:4}`, `${PASSWORD:?is required}`, `${TOKEN:+set}`, `password=${env:DB}`, `${PASSWORD:-}`, `password=${A:-${B}}`,

		`pwd=«{ab;v}»`, `PWD=«{a}}b;v}»`, `Uid=sa;Pwd=«{a b;c=d}»;Encrypt=yes`, `Uid=sa;Pwd={password};`,
	)
}

func TestPositionalFormats(t *testing.T) {
	checkAsLogged(t,
		`db:5432:app:app:«v»`, `*:*:*:ann:«a\:b c»`, `/root/.pgpass:2:localhost:6432:*:app:«abc»`, `echo "db:5432:app:app:«abc»" > f`,
		`daemon:*:19000:0:99999:7:::`, `arn:aws:logs:*:*:log-group:app`, `main.go:5432:7:warning:unused`,

		`machine example.test login ann password «swordfish»`, `default login ann password «swordfish»`,
		"machine example.test\n  login ann\n  password «swordfish»\n", "login failed for ann\npassword rules apply",

		`user app on >«v» ~*`, `ACL SETUSER app on >«abc» <«def» +@all`, `"ACL" "SETUSER" "app" ">«a b»" "on"`,
		`"AUTH" "«v»"`, `1.2 [0 127.0.0.1:5] "auth" "app" "«abc»"`, `"HELLO" "3" "AUTH" "app" "«abc»" "SETNAME" "x"`,
		`127.0.0.1:6379> auth «abc»`, `redis-cli -h cache AUTH app «abc»`, `AUTH «Hunter2x»`, `AUTH failed`,
		`"CONFIG" "SET" "requirepass" "«swordfish»"`, `sentinel auth-pass main «abc»`, `user ann on host a > b`,

		`userPassword:: «{b64:22}==»`, `"app" "«SCRAM-SHA-256$4096:{b64:22}==${b64:43}=»"`, `stats auth admin:«abc»`,
		`IDENTIFIED VIA mysql_native_password USING '«*{upper:40}»'`,
	)
}

func TestArgumentsOfClients(t *testing.T) {
	checkAsLogged(t,
		`ldapsearch -w «v»`, `ldapmodify -x -D cn=admin,dc=example -w '«a b»' -f x.ldif`, `ldapsearch -W -b dc=example`,
		`ldappasswd -s «abc» -a «def» -w «ghi» uid=ann`, `slappasswd -s «abc»`,
		`htpasswd -bc users ann «abc»`, `htpasswd -n -B -C 10 -b ann «abc» > users`, `htpasswd -c users ann`,
		`mosquitto_passwd -b users ann «abc»`, `mosquitto_pub -u ann -P «abc» -t x`, //nolint:misspell // the broker's name
		`rabbitmqctl add_user ann «abc»`, `rabbitmqctl add_user ann && echo ok`, `mc alias set s3 http://minio:9000 admin «abc»`,
		`mysqladmin -u root password «swordfish»`, `mongodump -u root -p «abc»`, `helm registry login -u ann -p «abc» r.test`,
		`curl -u ann%40example.test:«abc» x`, `curl :8080 -u ann:«abc»`, `curl -uann:«abc» x`, `curl -sSu ann:«abc» x`,
		`sshpass -p «12:34» ssh x`, `docker run --name mongo -p 27017:27017`,
		`docker run --name mongo -p 27017:27017 mongo`, `sqlplus /nolog`,
		`smbclient //nas/x -U ann%«abc»`, `sqlplus scott/«abc»`, `unzip -P «abc» a.zip`, `etcdctl --user root:«abc» get x`,
	)
}

func TestAnnouncements(t *testing.T) {
	checkAsLogged(t,
		`A temporary password is generated for root@localhost: «v»`,
		`[Note] [MY-010454] [Server] A temporary password is generated for root@localhost: «k>(a;1,Q"z&e»`,
		`A temporary password is provided for this session: «{alnum:6}Zq7»`,
		`Generated password for admin: «{pw}» (change it)`, `PASSWORD elastic = «{alnum:20}»`,
		`Admin password set to: «{pw}»`, `password changed at: 2025-03-04T05:06:07Z`,
		`New API token for ann: «{hex:32}»`,
		"Please use the following password to proceed to installation:\n\n«{hex:32}»\n\nThis may also be found at: /x",
		"Password for the elastic user (reset with `bin/elasticsearch-reset-password -u elastic`):\n  «{alnum:20}»",
		`wrong password for user: ann`, `token for request: 9fceb02d0ae598e95dc970b74767f193`, "Password for ann:\nWelcome",
	)
}

func TestKubernetesSecrets(t *testing.T) {
	checkAsLogged(t,
		"apiVersion: v1\ndata:\n  user: «YWRtaW4x»\n  a.bin: «{b64:43}=»\nkind: Secret\nmetadata:\n  name: YWRtaW4x",
		"kind: Secret\nmetadata:\n  name: db-password\ndata:\n  # a note\n  a: «v»\n  b: \"«w»\"\n  c: {{ .Values.c }}\n"+
			"stringData:\n  conf: |\n    «host: db»\ntype: Opaque\n---\nkind: ConfigMap\ndata:\n  a: v",
		"items:\n- apiVersion: v1\n  data:\n    a: «dg==»\n  kind: Secret\n- apiVersion: v1\n  data:\n    level: info\n    db: postgres\n  kind: ConfigMap",
		"stringData:\n  a: «two words»\nkind: Secret", "kind: \"Secret\"\ndata: {a: «v», b: «w»}",
		"{\n    \"apiVersion\": \"v1\",\n    \"data\": {\n        \"a\": \"«dg==»\",\n        \"b\": \"«YWJj»\"\n    },\n    \"kind\": \"Secret\"\n}",
		"{\n  \"kind\": \"Secret\",\n  \"metadata\": {\n    \"name\": \"a\"\n  },\n  \"data\": {\n    \"a\": \"«v»\"\n  }\n}",
		`{"apiVersion":"v1","data":{"a":"«dg==»","b":"«YWJj»"},"kind":"Secret","type":"Opaque"}`,
		`{"kind":"Secret","data":{"a":"«v»"}}`, `"last": "{\"apiVersion\":\"v1\",\"data\":{\"a\":\"«dg==»\"},\"kind\":\"Secret\"}\n"`,

		"apiVersion: v1\nkind: ConfigMap\nmetadata:\n  name: a\ndata:\n  logo: aGVsbG8=\n  db_password: «abc»\n---\ndata:\n  a: «dg==»",
		"kind: ConfigMap\napiVersion: v1\ndata:\n  logo: aGVsbG8=\napiVersion: v1\ndata:\n  a: «dg==»\nkind: Secret",
		"apiVersion: v1\ndata:\n  a: b\nkind: ConfigMap\nmetadata:\n  name: a\napiVersion: v1\ndata:\n  a: «dg==»\nkind: Secret",
		`{"data":{"id":"VXNlcjox"}}`, "{\n  \"data\": {\n    \"id\": \"VXNlcjox\"\n  }\n}",
		"kind: Gateway\nspec:\n  refs:\n  - kind: Secret\n    name: a\ndata:\n  a: v",
	)
}

func TestJSONByStructure(t *testing.T) {
	unmark := strings.NewReplacer("«", "", "»", "")
	for _, marked := range []string{
		`{"data":{"a":"«v»","b":"","password":"«w»"},"kind":"Secret","metadata":{"name":"a"}}`,
		`[{"kind":"Secret","stringData":{"a":"«v»"}},{"data":{"a":"v"},"kind":"ConfigMap"}]`,
		`{"kind":"SecretList","items":[{"data":{"a":"«v»"}}]}`,
		`{"keys":[{"d":"«v»","kty":"EC","x":"w"},{"kty":"oct","k":"«v»"},{"d":"v"}]}`,
		`[["api_token","«v»"],["name","ann"],["password","email","id"]]`,
		`["cat","secret","Report2024"]`,
		`["id,token","1,«v»"]`,
	} {
		parts := strings.Split(strings.ReplaceAll(marked, "»", "«"), "«")
		for i := 1; i < len(parts); i += 2 {
			parts[i] = defaultReplacement
		}
		want := strings.Join(parts, "")
		for _, doc := range []string{unmark.Replace(marked), want} {
			if got, err := new(Masker).JSON([]byte(doc)); err != nil || string(got) != want || !json.Valid(got) {
				t.Errorf("\n  in: %s\n got: %s (%v)\nwant: %s", doc, got, err, want)
			}
		}
		doc := []byte(unmark.Replace(marked))
		if got, _ := mustNew(t, Config{NoBuiltin: true}).JSON(doc); !bytes.Equal(got, doc) {
			t.Errorf("without the built-in rules: %s", got)
		}
	}
}

func TestJWKInText(t *testing.T) {
	checkAsLogged(t, `{"kty":"EC","d":"«v»"}`, `  d: '«{url:43}»',`, `{\"d\":\"«{url:43}»\"}`, `{"d":"Monday","q":"two words"}`)
}

// structureFragments are pieces of every structure, from which texts are put together at random.
func structureFragments() []string {
	return append(strings.Split(`id,token¦1,abc¦,¦"¦'¦ | ¦|¦token¦password¦value¦Hunter2x¦--+--¦-- --¦id  token  n¦  ¦ ¦-[ RECORD 1 ]-¦`+
		`data:¦  a: ¦dg==¦kind: Secret¦kind: ConfigMap¦"apiVersion":"v1",¦"data":{¦"a":¦}¦{¦${¦PW:¦[[¦]¦(token) VALUES ¦(¦)¦db:5432:a:b:¦user a on ¦>¦`+
		`"AUTH" ¦machine a ¦login ¦ is generated: ¦"d":¦kty¦pwd=¦htpasswd -nb ¦ldapadd -w ¦ = ¦a.b¦_token¦ or ¦import `, "¦"),
		"\n", "\n", "\n", "\n", "\t", defaultReplacement)
}

func TestPropertiesOfAnyStructure(t *testing.T) {
	m := new(Masker)
	parts := rapid.SliceOfN(rapid.SampledFrom(structureFragments()), 4, 20)
	checkSeeded(t, func(t *rapid.T) {
		for range 10 {
			text := strings.Join(parts.Draw(t, "parts"), "")
			checkProperties(t, m, text, []int{1})
			checkAgainstReference(t, m, text)
		}
	})
}

func FuzzStructure(f *testing.F) {
	for _, section := range programs(f) {
		f.Add(upTo(section, 400))
	}
	m := new(Masker)
	f.Fuzz(func(t *testing.T, text string) { checkProperties(t, m, upTo(text, 1000), []int{3}) })
}

func TestAnInvisibleStartChangesNothing(t *testing.T) {
	for _, start := range []string{"\x00\x00\x00\x00", "\ufeff"} {
		checkAfter(t, start, "password: «two words»", stamp+"password: «two words»", "DB_PASSWORD=«a,b=c»", "id,token\n1,«abc»",
			"password: |\n  «abc»", "import os\n    token = other", "\nplain")
	}
	long := strings.Repeat("\x00", 2*window) + "password: "
	if got := new(Masker).String(long + "two words"); got != long+defaultReplacement {
		t.Errorf("after a long run: %q", strings.TrimLeft(got, "\x00"))
	}
}
