package masking

import (
	"encoding/base64"
	"fmt"
	"strings"
	"testing"

	"pgregory.net/rapid"
)

func madeUp(seed uint64) string { return "a1B2" + newFiller(seed).from(alnums, 16) }

func learnedView(t testing.TB, pairs ...string) *Masker {
	m := mustNew(t, Config{})
	m.Learn("file", pairs)
	return m.WithLearned()
}

func TestLearnTakesOnlySecrets(t *testing.T) {
	v := madeUp(1)
	for pair, want := range map[string]bool{
		"MAIL_TOKEN=" + v: true, "database.password=" + v: true, "MAILGUN=" + v: true, "APP_KEY=base64:" + v: true, "UPSTREAMS=" + madeUp(2) + "," + v: true,

		"URL=postgres://app:" + v + "@db/app": true, "data.password=" + base64.StdEncoding.EncodeToString([]byte(v)): true,
		"CLIENT_ID=" + v: false, "GIT_COMMIT=" + v: false, "main.integrity=" + v: false, "PUBLIC_KEY=" + v: false,
		"main=" + v + ".js": false,
	} {
		if got := learnedView(t, pair).String("saw "+v+".js") == "saw [MASKED].js"; got != want {
			t.Errorf("%s: learned is %v", pair, got)
		}
	}
	const ordinary = "port 3000 in production at db.internal as shop_owner with postgres"
	m := learnedView(t, "PORT=3000", "ENV=production", "DB_HOST=db.internal", "DB_USER=shop_owner", "DB_PASSWORD=postgres")
	if got := m.String(ordinary); got != ordinary {
		t.Error(got)
	}
	var manifest []string
	for i := range uint64(maxUnnamed + 1) {
		manifest = append(manifest, "chunk="+madeUp(i))
	}
	if got := learnedView(t, manifest...).String(v); got != v {
		t.Errorf("a manifest was learned: %s", got)
	}
}

func TestLearnedValuesInContext(t *testing.T) {
	v := madeUp(1)
	m := learnedView(t, "TOKEN="+v, "PASSWORD=blue horse, staple!")
	basic := base64.StdEncoding.EncodeToString([]byte("user:" + v + ":1"))
	for in, want := range map[string]string{
		"retry with " + v + " failed":           "retry with [MASKED] failed",
		"GET /hook/" + v + "/x?a=1":             "GET /hook/[MASKED]/x?a=1",
		"GET /bot" + v + "/x":                   "GET /[MASKED]/x",
		`{"m":"a\n` + v + `"}`:                  `{"m":"a\n[MASKED]"}`,
		`"a\nblue horse, staple!"`:              `"a\n[MASKED]"`,
		"\x1b[31m" + v[:7] + "\x1b[m" + v[7:]:   "\x1b[31m[MASKED]",
		"sent " + strings.TrimRight(basic, "="): "sent [MASKED]",
	} {
		if got := m.String(in); got != want || m.String(got) != got || streamed(m, in, []int{3}, false) != got {
			t.Errorf("%q gives %q, want %q", in, got, want)
		}
	}
}

func TestOnlyAViewThatAsksMasksLearnedValues(t *testing.T) {
	m, v, other := mustNew(t, Config{}), madeUp(1), madeUp(2)
	echoing := m.WithLearned("echo " + v[:5] + "\x1b[m" + v[5:]).For(Exec).WithHostPaths()
	m.Learn("file", []string{"A_TOKEN=" + v, "B_TOKEN=" + other})
	encoded := base64.StdEncoding.EncodeToString([]byte(v))
	if got := m.String(v); got != v {
		t.Errorf("the plain masker gives %s", got)
	}
	if got := echoing.String(v + " " + encoded + " " + other); got != v+" "+encoded+" [MASKED]" {
		t.Errorf("the view for an echo gives %s", got)
	}
	if err := m.Reconfigure(Config{NoLearning: true}); err != nil || m.Learns() || m.WithLearned().String(v) != v {
		t.Errorf("learning is still on: %v", err)
	}
}

func TestAnEchoedLineOfAKeyRevealsNoOther(t *testing.T) {
	m, known, secret := mustNew(t, Config{}), madeUp(1), madeUp(2)
	m.Learn("file", []string{"private_key=" + known + "\n" + secret})
	if got := m.WithLearned(known).String(known + "\n" + secret); got != known+"\n[MASKED]" {
		t.Error(got)
	}
}

func TestAFloodForgetsNothingAndLeavesRoomForChanges(t *testing.T) {
	m, v := mustNew(t, Config{}), madeUp(1)
	m.Learn(".env", []string{"TOKEN=" + v})
	complete := true
	for i := range uint64(3 * sharedRoom / minRoom) {
		complete = m.Learn(fmt.Sprint(i%1000), []string{"TOKEN=" + madeUp(i+10)}) && complete
	}
	if complete || !m.Learn(".env", []string{"TOKEN=" + madeUp(2)}) {
		t.Errorf("the flood fitted (%v), or the change did not", complete)
	}
	if got := m.WithLearned().String(v + " " + madeUp(2)); got != "[MASKED] [MASKED]" {
		t.Error(got)
	}
}

// A planted value that overlaps one end of a secret is a guess at that part of it.
func TestAPlantedValueShowsNothingOfASecret(t *testing.T) {
	contexts := []string{"retry with %s failed", "GET /bot%s/x", "a=1&b=%sand_more", "password=%s next", "run mysql -p%s shop", "id-%s-suffix"}
	checkSeeded(t, func(rt *rapid.T) {
		v := madeUp(rapid.Uint64().Draw(rt, "secret"))
		context := rapid.SampledFrom(contexts).Draw(rt, "context")
		line, start := fmt.Sprintf(context, v), strings.Index(context, "%s")
		inside := start + rapid.IntRange(1, len(v)-1).Draw(rt, "inside")
		guess := line[rapid.IntRange(0, inside-1).Draw(rt, "from"):inside]
		if rapid.Bool().Draw(rt, "guesses the end") {
			guess = line[inside:rapid.IntRange(inside+1, len(line)).Draw(rt, "to")]
		}
		var secret []string // if it is not learned, a rule or an environment hides it
		if !strings.Contains(context, "pass") && !strings.Contains(context, "mysql") || rapid.Bool().Draw(rt, "learned") {
			secret = []string{"TOKEN=" + v}
		}
		want := learnedView(t, secret...).String(line)
		if got := learnedView(t, append(secret, "PASSWORD="+guess)...).String(line); got != want {
			rt.Errorf("planting %q turns %q into %q", guess, want, got)
		}
	})
}

func TestAFlushDoesNotDependOnALearnedValue(t *testing.T) {
	v := madeUp(1)
	released := func(m *Masker, text string) string {
		var out strings.Builder
		w := m.NewWriter(&out)
		_, _ = w.Write([]byte(text))
		_ = w.Flush()
		return out.String()
	}
	knows, knowsAnother := learnedView(t, "TOKEN="+v, "PASSWORD=blue horse staple"), learnedView(t, "TOKEN="+madeUp(2)[4:])
	for _, secret := range []string{v, "blue horse staple"} {
		for n := range len(secret) {
			if a, b := released(knows, "got "+secret[:n]), released(knowsAnother, "got "+secret[:n]); a != b {
				t.Errorf("%q and %q", a, b)
			}
		}
	}
	for text, want := range map[string]string{"got " + v[:9]: "got ", "Continue? [y/N]": "Continue? [y/N]", "step 45": "step 45"} {
		if got := released(knows, text); got != want {
			t.Errorf("%q releases %q", text, got)
		}
	}
}

// A flush may release the start of a learned value, so that property is left out.
func TestPropertiesWithLearnedValues(t *testing.T) {
	v := madeUp(1)
	m := learnedView(t, "TOKEN="+v, "PASSWORD=blue horse, staple!", "A_PASSWORD=Hunter2x")
	parts := rapid.SliceOfN(rapid.SampledFrom(append(structureFragments(), v, v, v[:9], "blue horse, staple!", "\x00")), 4, 20)
	checkSeeded(t, func(t *rapid.T) {
		text := strings.Join(parts.Draw(t, "parts"), "")
		whole := m.String(text)
		if strings.Contains(whole, v) || m.String(whole) != whole || streamed(m, text, []int{3}, false) != whole {
			t.Errorf("%q gives %q, and then %q", text, whole, m.String(whole))
		}
	})
}
