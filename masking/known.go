package masking

import (
	"bytes"
	"container/list"
	"net/url"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
)

const (
	minKnown      = 6       // bytes; a shorter value is ignored
	minKnownPlain = 8       // the minimum for a value that is all lower case, all upper case or all digits
	minKnownLine  = 16      // the minimum for one line of a multi-line value
	maxKnownPiece = 2 << 10 // a longer value is remembered in pieces
	maxKnown      = 4096    // values from Add, and as many from AddEnv
	maxKnownBytes = 1 << 20 // their total size, for each of the two
)

// These default passwords and settings are too frequent in ordinary output to mask.
var commonValues = words(`postgres postgresql password passw0rd changeme change-me change_me changeit
	username localhost database development production disabled required optional undefined
	rabbitmq minioadmin keycloak wordpress elasticsearch clickhouse administrator superuser
	security internal external standard anonymous placeholder notsecret not-set same-origin
	12345678 123456789 1234567890 127.0.0.1 0.0.0.0`)

// Add makes values known as secrets. From then on they are masked wherever they
// appear, also in base64, hex, URL or JSON encoding.
//
// Values that are frequent in ordinary output are ignored: those under 6 bytes,
// words and numbers under 8, and defaults such as "postgres". Beyond 4096 values
// or 1 MiB, the oldest are forgotten. Adding a value again is cheap, and makes it
// the newest.
func (m *Masker) Add(values ...string) {
	known := &m.shared().known
	for _, value := range values {
		known.add(&known.added, value)
	}
}

// AddEnv adds the secrets in an environment, given as NAME=VALUE pairs: the values
// of secret-named variables, and secrets inside any value, such as a URL's
// password. Its limits equal those of [Masker.Add] but are counted separately, so
// an environment cannot evict a value given to Add.
func (m *Masker) AddEnv(env []string) {
	known := &m.shared().known
	for _, secret := range m.secretsIn(env) {
		known.add(&known.fromEnv, secret)
	}
}

func (m *Masker) secretsIn(env []string) (secrets []string) {
	st := m.getStream(scope{rules: m.shared().builtin(), secrets: true})
	defer m.putStream(st)
	st.findOnly = true
	for _, pair := range env {
		name, value, _ := strings.Cut(pair, "=")
		st.in = append(st.in[:0], pair...)
		kind, text := classifyKeyText(st.in[:len(name)]), st.in[len(pair)-len(value):]
		if st.rules.isSecret(kind, text) && !isAlsoAName(text, env) {
			secrets = append(secrets, value)
		}
		st.found, st.offset, st.block = st.found[:0], 0, block{}
		if kind == authorization || kind == cookie {
			text, value = st.in, pair // their rules need the name
		}
		st.whole(text)
		for _, span := range st.found {
			if isAlsoAName(text[span.Start:span.End], env) {
				continue
			}
			secret := value[span.Start:span.End]
			secrets = append(secrets, secret)
			if decoded, err := url.PathUnescape(secret); err == nil && decoded != secret {
				secrets = append(secrets, decoded)
			}
		}
	}
	return secrets
}

var nameVariables = words("user username db database name host hostname")

// isAlsoAName reports whether a secret is a word that env also uses as the name
// of a user, database or host, as development setups do.
func isAlsoAName(secret []byte, env []string) bool {
	return isWords(secret) && slices.ContainsFunc(env, func(pair string) bool {
		name, value, _ := strings.Cut(pair, "=")
		return value == string(secret) && nameVariables.has([]byte(name[strings.LastIndexByte(name, '_')+1:]))
	})
}

// knownValues remembers secrets, and indexes them when they are next needed.
type knownValues struct {
	mu             sync.Mutex
	added, fromEnv recentValues
	stale          atomic.Bool
	current        atomic.Pointer[knownIndex]
}

func (k *knownValues) add(to *recentValues, value string) {
	value = strings.TrimSpace(upTo(value, maxKnownBytes/4))
	if len(value) <= maxWord && isCommonValue([]byte(value)) {
		return
	}
	k.mu.Lock()
	defer k.mu.Unlock()
	for start := 0; start < len(value); start += maxKnownPiece {
		// The last piece overlaps the one before, so as not to be too short.
		end := min(start+maxKnownPiece, len(value))
		if isNew := to.add(value[max(end-maxKnownPiece, 0):end]); isNew {
			k.stale.Store(true)
		}
	}
}

func isCommonValue(value []byte) bool {
	plain := lower.all(value) || upper.all(value) || digit.all(value)
	return len(value) < minKnown || plain && len(value) < minKnownPlain ||
		commonValues.has(value) || bytes.Count(value, value[:1]) == len(value) && len(value) < minKnownLine
}

// index returns nil if no value is known.
func (k *knownValues) index() *knownIndex {
	if k.stale.Load() {
		k.mu.Lock()
		defer k.mu.Unlock()
		if k.stale.Load() {
			k.current.Store(newKnownIndex(k.fromEnv.appendForms(k.added.appendForms(nil))))
			k.stale.Store(false)
		}
	}
	return k.current.Load()
}

// recentValues is a bounded set that forgets what was added longest ago.
type recentValues struct {
	order   list.List // of *knownValue, newest first
	byValue map[string]*list.Element
	size    int
}

type knownValue struct {
	value string
	forms []string
}

func (r *recentValues) add(value string) (isNew bool) {
	if element, ok := r.byValue[value]; ok {
		r.order.MoveToFront(element)
		return false
	}
	if r.byValue == nil {
		r.byValue = map[string]*list.Element{}
	}
	value = strings.Clone(value)
	r.byValue[value] = r.order.PushFront(&knownValue{value, forms(value)})
	for r.size += len(value); r.order.Len() > maxKnown || r.size > maxKnownBytes; {
		oldest := r.order.Remove(r.order.Back()).(*knownValue)
		delete(r.byValue, oldest.value)
		r.size -= len(oldest.value)
	}
	return true
}

func (r *recentValues) appendForms(all []string) []string {
	for element := r.order.Front(); element != nil; element = element.Next() {
		all = append(all, element.Value.(*knownValue).forms...)
	}
	return all
}
