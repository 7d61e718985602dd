package console

import (
	"crypto/rand"
	"crypto/subtle"
	"net/http"
	"net/url"
	"strings"
	"sync"
	"time"
)

// LinkLifetime is how long an unused link works.
const LinkLifetime = 10 * time.Minute

// contentPolicy lets the page load its own files and nothing else. With Trusted Types
// required and no policy allowed, the browser refuses to turn any string into markup.
const contentPolicy = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; " +
	"base-uri 'none'; form-action 'none'; frame-ancestors 'none'; worker-src 'none'; " +
	"require-trusted-types-for 'script'; trusted-types 'none'"

// keys holds the console's secret, and the one code that can be traded for it. Both
// live only in memory, so what a browser has stored is worthless once the console ends.
type keys struct {
	secret string

	mu      sync.Mutex
	code    string
	expires time.Time
}

func newKeys() *keys { return &keys{secret: rand.Text()} }

func (k *keys) newCode() string {
	k.mu.Lock()
	defer k.mu.Unlock()
	k.code, k.expires = rand.Text(), time.Now().Add(LinkLifetime)
	return k.code
}

// redeem uses up the code if it is the right one. Wrong guesses are not counted: 128
// bits cannot be guessed, and a lockout would let the agent keep the person out.
func (k *keys) redeem(code string) bool {
	k.mu.Lock()
	defer k.mu.Unlock()
	if !equal(code, k.code) || !time.Now().Before(k.expires) {
		return false
	}
	k.expires = time.Time{}
	return true
}

func (k *keys) isSecret(secret string) bool { return equal(secret, k.secret) }

func equal(a, b string) bool { return subtle.ConstantTimeCompare([]byte(a), []byte(b)) == 1 }

// requireBearer passes on only requests whose bearer token is accepted.
func requireBearer(accept func(token string) bool, next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		token, _ := strings.CutPrefix(r.Header.Get("Authorization"), "Bearer ")
		if !accept(token) {
			w.Header().Set("WWW-Authenticate", "Bearer")
			http.Error(w, "press Enter where `hostmcp console` runs, and open the link that it prints", http.StatusUnauthorized)
			return
		}
		next.ServeHTTP(w, r)
	})
}

// ownPageOnly refuses what another site could make a browser send, and sets the headers
// that isolate the page. It is stricter than a server's check, which admits the
// sandbox's name for the host and pages on other local ports: the agent may serve those.
func ownPageOnly(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		h := w.Header()
		h.Set("Content-Security-Policy", contentPolicy)
		h.Set("Cross-Origin-Opener-Policy", "same-origin")
		h.Set("Cross-Origin-Resource-Policy", "same-origin")
		h.Set("X-Content-Type-Options", "nosniff")
		h.Set("Referrer-Policy", "same-origin")
		h.Set("Cache-Control", "no-store")
		switch {
		case !isOwnHost(r.Host):
			http.Error(w, "the console answers only as 127.0.0.1 or localhost", http.StatusForbidden)
		case isFromElsewhere(r):
			http.Error(w, "the console answers only its own page", http.StatusForbidden)
		default:
			next.ServeHTTP(w, r)
		}
	})
}

// isOwnHost admits any port, since a tunnel may have another one at its near end.
func isOwnHost(header string) bool {
	name := (&url.URL{Host: header}).Hostname()
	return name == "127.0.0.1" || strings.EqualFold(name, "localhost")
}

func isFromElsewhere(r *http.Request) bool {
	for _, origin := range r.Header["Origin"] {
		if origin != "http://"+r.Host {
			return true
		}
	}
	// Browsers send no Origin for an image, a script or a frame. A link may come from anywhere.
	site := r.Header.Get("Sec-Fetch-Site")
	return (site == "cross-site" || site == "same-site") && r.Header.Get("Sec-Fetch-Dest") != "document"
}
