package masking

import (
	"bytes"
	"container/list"
	"math/bits"
	"net/url"
	"slices"
	"sort"
	"strings"
	"sync"
	"sync/atomic"
)

const (
	minKnown      = 6       // bytes; a shorter value is ignored
	minKnownPlain = 8       // the same for a value of only small letters, capitals or digits
	minKnownLine  = 16      // the same for one line of a longer value
	maxKnownPiece = 2 << 10 // a longer value is remembered in pieces
	maxKnown      = 4096    // values from Add, and as many from AddEnv
	maxKnownBytes = 1 << 20 // their total size, for each of the two
)

// Default passwords and settings that ordinary output is full of.
var commonplace = words(`postgres postgresql password passw0rd changeme change-me change_me changeit
	username localhost database development production disabled required optional undefined
	rabbitmq minioadmin keycloak wordpress elasticsearch clickhouse administrator superuser
	security internal external standard anonymous placeholder notsecret not-set same-origin
	12345678 123456789 1234567890 127.0.0.1 0.0.0.0`)

// Add makes values known as secrets. From then on they are masked wherever they
// appear, also in base64, hex, URL or JSON encoding.
//
// Values that would shred ordinary output are ignored: those under 6 bytes,
// words and numbers under 8, and defaults such as "postgres". Beyond 4096 values
// or 1 MiB, those added longest ago are forgotten. Adding a value again is cheap
// and renews it.
func (m *Masker) Add(values ...string) {
	known := &m.shared().known
	for _, value := range values {
		known.add(&known.given, value)
	}
}

// AddEnv makes known the secrets of an environment, given as NAME=VALUE pairs:
// the values of secret-named variables, and secrets inside any value, such as a
// URL's password. It has limits of its own, like those of [Masker.Add], so no
// environment can crowd out what was added there.
func (m *Masker) AddEnv(env []string) {
	st := m.borrow(scope{rules: m.shared().builtin(), secrets: true})
	defer m.giveBack(st)
	st.locate = true
	known := &m.state.known
	for _, pair := range env {
		name, value, _ := strings.Cut(pair, "=")
		st.in = append(st.in[:0], pair...)
		kind, text := classifyKeyText(st.in[:len(name)]), st.in[len(pair)-len(value):]
		if st.rules.isSecret(kind, text) && !isAlsoAName(text, env) {
			known.add(&known.learnt, value)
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
			known.add(&known.learnt, secret)
			if decoded, err := url.PathUnescape(secret); err == nil && decoded != secret {
				known.add(&known.learnt, decoded)
			}
		}
	}
}

var nameHolders = words("user username db database name host hostname")

// isAlsoAName reports whether a secret is a word that env also uses as the name
// of a user, database or host, as development setups do.
func isAlsoAName(secret []byte, env []string) bool {
	return isWords(secret) && slices.ContainsFunc(env, func(pair string) bool {
		name, value, _ := strings.Cut(pair, "=")
		return value == string(secret) && nameHolders.has([]byte(name[strings.LastIndexByte(name, '_')+1:]))
	})
}

// knownValues remembers secrets, and indexes them when they are next needed.
type knownValues struct {
	mu            sync.Mutex
	given, learnt recentValues
	stale         atomic.Bool
	current       atomic.Pointer[knownIndex]
}

func (k *knownValues) add(to *recentValues, value string) {
	value = strings.TrimSpace(upToString(value, maxKnownBytes/4))
	if isCommonplace([]byte(upToString(value, maxWord))) && len(value) <= maxWord {
		return
	}
	k.mu.Lock()
	defer k.mu.Unlock()
	for start := 0; start < len(value); start += maxKnownPiece {
		// The last piece overlaps the one before, so as not to be too short.
		end := min(start+maxKnownPiece, len(value))
		if to.add(value[max(end-maxKnownPiece, 0):end]) {
			k.stale.Store(true)
		}
	}
}

func upToString(s string, end int) string { return s[:min(end, len(s))] }

func isCommonplace(value []byte) bool {
	plain := lower.all(value) || upper.all(value) || digit.all(value)
	return len(value) < minKnown || plain && len(value) < minKnownPlain ||
		commonplace.has(value) || bytes.Count(value, value[:1]) == len(value) && len(value) < minKnownLine
}

// index returns nil if no value is known.
func (k *knownValues) index() *knownIndex {
	if k.stale.Load() {
		k.mu.Lock()
		defer k.mu.Unlock()
		if k.stale.Load() {
			k.current.Store(newKnownIndex(k.learnt.appendForms(k.given.appendForms(nil))))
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

// A knownIndex finds any number of strings in one pass. It is never changed once built.
type knownIndex struct {
	forms   []string // sorted
	longest int
	filter  []uint64 // a bit for the hash of each form's first minKnown bytes
	shift   uint
}

func newKnownIndex(forms []string) *knownIndex {
	const spareBits = 9 // about one position in 512 passes the filter in vain
	size := bits.Len(uint(len(forms))) + spareBits
	ix := &knownIndex{forms: distinct(forms), filter: make([]uint64, 1<<size/64), shift: uint(64 - size)}
	for _, form := range ix.forms {
		var gram uint64
		for _, c := range []byte(form[:minKnown]) {
			gram = gram<<8 | uint64(c)
		}
		bit := hashGram(gram) >> ix.shift
		ix.filter[bit/64] |= 1 << (bit % 64)
		ix.longest = max(ix.longest, len(form))
	}
	return ix
}

// hashGram hashes the low minKnown bytes of gram: the multiplier shifts the others out.
func hashGram(gram uint64) uint64 {
	const golden = 0x9e3779b97f4b
	return gram * (golden << (64 - 8*minKnown))
}

func (s *scanner) findKnown() {
	ix := s.known
	if ix == nil {
		return
	}
	var gram uint64
	filter, shift := ix.filter, ix.shift%64
	for i, c := range s.text {
		gram = gram<<8 | uint64(c)
		if bit := hashGram(gram) >> shift; filter[bit/64]&(1<<(bit%64)) != 0 && i+1 >= minKnown {
			start := i + 1 - minKnown
			s.mask(start, start+ix.longestAt(s.text[start:]))
		}
	}
	for start := max(len(s.text)-ix.longest, 0); s.open && start < s.hold; start++ {
		if ix.begins(s.text[start:]) {
			s.holdFrom(start)
		}
	}
}

// longestAt returns the length of the longest form that text starts with, or 0.
func (ix *knownIndex) longestAt(text []byte) int {
	for text = upTo(text, ix.longest); len(text) >= minKnown; {
		after := sort.Search(len(ix.forms), func(i int) bool { return ix.forms[i] > string(text) })
		if after == 0 {
			break
		}
		// If the form just before text is no prefix of it, any that is must be
		// a prefix of both.
		form, common := ix.forms[after-1], 0
		if hasPrefix(text, form) {
			return len(form)
		}
		for form[common] == text[common] {
			common++
		}
		text = text[:common]
	}
	return 0
}

// begins reports whether a form starts with text.
func (ix *knownIndex) begins(text []byte) bool {
	i := sort.Search(len(ix.forms), func(i int) bool { return ix.forms[i] >= string(text) })
	return i < len(ix.forms) && upToString(ix.forms[i], len(text)) == string(text)
}
