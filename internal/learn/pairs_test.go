package learn

import (
	"slices"
	"strings"
	"testing"

	"golang.org/x/text/encoding/unicode"
)

func TestPairs(t *testing.T) {
	const key = "-----BEGIN " + "PRIVATE KEY-----\nAAAA\n-----END " + "PRIVATE KEY-----"
	for _, c := range []struct {
		name, content string
		want          []string
	}{
		{".env", "# mail\nA=1\n\nexport B = two words\nC='x #y' # note\nD=\nE=v # note\n", []string{"A=1", "B=two words", "C=x #y", "E=v # note", "E=v"}},
		{".env", "A=\"x\\ny\"\nB=\"one\ntwo\"\nC=a: b\n", []string{`A=x\ny`, "A=x\ny", "B=one\ntwo", "C=a: b"}},
		{".env", "A=a: b\nB=c: d\n", []string{"A=a: b", "B=c: d"}},
		{".npmrc", "//registry.example/:_authToken=v\nfund=false\n", []string{"//registry.example/:_authToken=v", "fund=false"}},
		{"my.cnf", "[client]\n; note\nuser = app\npassword: v\nskip-ssl\n", []string{"user=app", "password=v"}},
		{"a.json", "{\n\t// note\n\t\"db\": {\"password\": \"a\\/\\u0062\"}, \"tokens\": [\"c\", 4],\n}", []string{"db.password=a/b", "tokens=c", "tokens=4"}},
		{"a.yml", "a: &x v\nb:\n  token: *x\n---\nenv:\n- name: PW\n  value: |\n    w\n", []string{"a=v", "b.token=v", "env.name=PW", "PW=w"}},
		{"broken.yml", "a: {{ b }} c\npassword: v\n", []string{"a={{ b }} c", "password=v"}},
		{"secrets/db_password.txt", "v w\n", []string{"db_password=v w"}},
		{"secrets/db_password", "a: b\n", []string{"a=b", "db_password=a: b"}},
		{"secrets/db_password", "[ab]c#\n", []string{"db_password=[ab]c#"}},
		{"master.key", "YWJjZA==\n", []string{"YWJjZA==", "master.key=YWJjZA=="}},
		{"tls.key", key + "\n", []string{"=" + key}},
		{"tls.pem", "Bag Attributes\n    localKeyID: 01\nsubject=CN = a\n" + key, []string{"localKeyID=01", "subject=CN = a", "=" + key}},
		{"my.cnf", "[mysqld]\nskip-ssl\nquick\napi key = v\npassword:w\n", []string{"api key=v", "password=w"}},
		{".env", "#OLD=v\nB=`w x`\nK=" + key, []string{"OLD=v", "B=w x", "K=" + key[:27], "=" + key}},
		{".env", "# Database password: production\nA='b`c'\nB=`d'e`", []string{"A=b`c", "B=d'e"}},
		{"token", "# from the console\nv\n", []string{"token=v"}},
		{"keyfile", strings.Repeat("Ab", 32) + "\nCd\n", []string{"keyfile=" + strings.Repeat("Ab", 32) + "\nCd"}},
		{"tokens.json", `["v", {"key": "pw", "value": "w"}]`, []string{"tokens=v", "tokens.key=pw", "pw=w"}},
		{"a.bin", "TOKEN=a\x00b", nil},
		{"empty", "\n", nil},
	} {
		wide, _ := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(c.content)
		for _, saved := range []string{c.content, strings.ReplaceAll(c.content, "\n", "\r\n"), "\uFEFF\n" + c.content + "\n\n", wide} {
			if got := Pairs(c.name, []byte(saved)); !slices.Equal(got, c.want) {
				t.Errorf("%s %q:\n got %q\nwant %q", c.name, saved, got, c.want)
			}
		}
	}
}

func TestAliasesDoNotMultiplyAFile(t *testing.T) {
	found := Pairs("a.yml", []byte("a: &x "+strings.Repeat("password=x ", 1000)+"\nb:\n"+strings.Repeat("- *x\n", maxPairs)))
	if size := len(strings.Join(found, "")); size == 0 || size > MaxFileBytes {
		t.Errorf("%d bytes", size)
	}
}

func FuzzPairs(f *testing.F) {
	for _, seed := range []string{"A=\"b\nC='d'", "[s]\nk: v", `{"a":[1,{"b":"c"}]}`, "a: &x [*x]\n? [b]\n: c", strings.Repeat("[", 20_000)} {
		f.Add([]byte(seed))
	}
	f.Fuzz(func(t *testing.T, content []byte) {
		found := Pairs("file", content)
		if len(found) > maxPairs || slices.ContainsFunc(found, func(pair string) bool { return !strings.Contains(pair, "=") }) {
			t.Errorf("%q", found)
		}
	})
}
