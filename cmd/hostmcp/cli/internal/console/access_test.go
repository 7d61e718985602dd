package console

import (
	"io/fs"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"testing/synctest"
	"time"
)

const ownHost = "127.0.0.1:4000"

// send passes a request to the handler, with headers as pairs of name and value.
func send(c *Console, route, body string, headers ...string) *httptest.ResponseRecorder {
	method, path, _ := strings.Cut(strings.ReplaceAll(route, "{id}", "1"), " ")
	r := httptest.NewRequest(method, "http://"+ownHost+path, strings.NewReader(body))
	for i := 0; i < len(headers); i += 2 {
		r.Header.Set(headers[i], headers[i+1])
	}
	if host := r.Header.Get("Host"); host != "" {
		r.Host = host
	}
	w := httptest.NewRecorder()
	c.handler().ServeHTTP(w, r)
	return w
}

func actionsOf(c *Console) chan string { return c.opts.Servers.(hostileServers).actions }

func TestEveryRouteNeedsTheSecret(t *testing.T) {
	c := NewHostile(t)
	code, secret := c.keys.newCode(), c.keys.secret
	for route := range c.routes() {
		for name, headers := range map[string][]string{
			"nothing":           nil,
			"an empty token":    {"Authorization", "Bearer "},
			"part of it":        {"Authorization", "Bearer " + secret[:len(secret)-1]},
			"the link's code":   {"Authorization", "Bearer " + code},
			"another console's": {"Authorization", "Bearer " + newKeys().secret},
			"it in a cookie":    {"Cookie", "hostmcp-secret=" + secret},
		} {
			if w := send(c, route, "{}", headers...); w.Code != http.StatusUnauthorized {
				t.Errorf("%s with %s: %d %s", route, name, w.Code, w.Body)
			}
		}
	}
	if n := len(actionsOf(c)); n > 0 {
		t.Errorf("refused requests did %d things", n)
	}
	for route := range c.routes() {
		if w := send(c, route, "{}", "Authorization", "Bearer "+secret); w.Code >= 401 && w.Code <= 405 {
			t.Errorf("%s with the secret: %d %s", route, w.Code, w.Body)
		}
	}
}

func TestOnlyItsOwnPageIsAnswered(t *testing.T) {
	c := NewHostile(t)
	routes := c.routes()
	routes["GET /"], routes["GET /static/main.js"], routes["POST /session"], routes["OPTIONS /api/state"] = nil, nil, nil, nil
	for route := range routes {
		for _, header := range [][2]string{
			{"Host", "rebound.example:4000"}, {"Host", "host.docker.internal:4000"}, {"Host", "127.0.0.1.example"}, {"Host", "a.localhost"},
			{"Origin", "http://127.0.0.1:3000"}, {"Origin", "http://localhost:4000"}, {"Origin", "https://" + ownHost}, {"Origin", "null"}, {"Origin", ""},
			{"Sec-Fetch-Site", "cross-site"}, {"Sec-Fetch-Site", "same-site"},
		} {
			w := send(c, route, "{}", "Authorization", "Bearer "+c.keys.secret, header[0], header[1])
			if w.Code != http.StatusForbidden || w.Header().Get("Access-Control-Allow-Origin") != "" {
				t.Errorf("%s with %q: %d %v", route, header, w.Code, w.Header())
			}
		}
	}
	for _, headers := range [][]string{
		{"Origin", "http://" + ownHost, "Sec-Fetch-Site", "same-origin"},
		{"Host", "localhost:9", "Origin", "http://localhost:9"},        // a tunnel
		{"Sec-Fetch-Site", "cross-site", "Sec-Fetch-Dest", "document"}, // a link
	} {
		if w := send(c, "GET /", "", headers...); w.Code != http.StatusOK {
			t.Errorf("%q: %d %s", headers, w.Code, w.Body)
		}
	}
}

func TestALinkWorksOnce(t *testing.T) {
	c := NewHostile(t)
	synctest.Test(t, func(t *testing.T) {
		expect := func(what, code string, works bool) {
			t.Helper()
			w := send(c, "POST /session", "", "Authorization", "Bearer "+code)
			if got := strings.Contains(w.Body.String(), c.keys.secret); got != works || (w.Code == http.StatusOK) != works || w.Header().Get("Set-Cookie") != "" {
				t.Errorf("%s: %d %s %v", what, w.Code, w.Body, w.Header())
			}
		}
		expect("no code, before there is one", "", false)
		replaced, code := c.keys.newCode(), c.keys.newCode()
		expect("a code that was replaced", replaced, false)
		expect("the secret", c.keys.secret, false)
		time.Sleep(LinkLifetime - time.Second)
		expect("the code, after wrong guesses", code, true)
		expect("the code again", code, false)
		code = c.keys.newCode()
		time.Sleep(LinkLifetime)
		expect("an old code", code, false)
	})
}

func TestThePageIsIsolated(t *testing.T) {
	c := NewHostile(t)
	if address := c.listener.Addr().String(); !strings.HasPrefix(address, "127.0.0.1:") {
		t.Errorf("the console listens on %s", address)
	}
	header := send(c, "GET /", "").Header()
	sources := map[string]string{}
	for directive := range strings.SplitSeq(header.Get("Content-Security-Policy"), "; ") {
		name, source, _ := strings.Cut(directive, " ")
		if sources[name] = source; source != "'none'" && source != "'self'" && directive != "require-trusted-types-for 'script'" {
			t.Errorf("the content policy allows %s", directive)
		}
	}
	for _, name := range []string{"default-src", "base-uri", "form-action", "frame-ancestors", "worker-src", "trusted-types"} {
		if sources[name] != "'none'" {
			t.Errorf("%s is %q", name, sources[name])
		}
	}
	for name, want := range map[string]string{
		"Cross-Origin-Opener-Policy": "same-origin", "Cross-Origin-Resource-Policy": "same-origin",
		"X-Content-Type-Options": "nosniff", "Cache-Control": "no-store",
	} {
		if got := header.Get(name); got != want {
			t.Errorf("%s is %q", name, got)
		}
	}
}

func TestStaticFiles(t *testing.T) {
	c := NewHostile(t)
	files, _ := fs.Glob(static, "static/*")
	for _, file := range append(files, "") {
		w := send(c, "GET /"+file, "")
		if w.Code != http.StatusOK || w.Header().Get("Content-Type") == "" || w.Header().Get("Content-Security-Policy") != contentPolicy {
			t.Errorf("/%s: %d %v", file, w.Code, w.Header())
		}
	}
	for _, path := range []string{"/static/", "/static/..%2fconsole.go", "/static/none.js", "/none"} {
		if w := send(c, "GET "+path, ""); w.Code != http.StatusNotFound {
			t.Errorf("%s: %d", path, w.Code)
		}
	}
}

func TestBadRequestsDoNothing(t *testing.T) {
	c := NewHostile(t)
	const answer = "POST /api/questions/1/answer"
	for _, bad := range [][2]string{
		{answer, ""}, {answer, `{"granted":"yes"}`}, {answer, `{"granted":true,"minutes":-1}`}, {answer, `{"granted":true,"hours":1}`},
		{answer, `{"reason":"` + strings.Repeat("x", maxBodyBytes) + `"}`},
		{"GET /api/activity?before=1.2x", ""}, {"GET /api/activity/x", ""},
	} {
		if w := send(c, bad[0], bad[1], "Authorization", "Bearer "+c.keys.secret); w.Code != http.StatusBadRequest || len(actionsOf(c)) > 0 {
			t.Errorf("%.60q: %d %s", bad, w.Code, w.Body)
		}
	}
}
