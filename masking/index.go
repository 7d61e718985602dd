package masking

import (
	"encoding/binary"
	"math"
)

const (
	gramLen  = 3  // bytes of an anchor that are hashed
	gramBits = 15 // bits in the hash, few enough that its table fits the L1 cache

	lowerCaseBits = 0x2020202020202020 // ORed in to fold eight ASCII bytes to lower case
)

// An anchorIndex finds where any of its rules' anchors may start, at a cost per
// byte that does not depend on how many there are.
type anchorIndex struct {
	grams   [1 << gramBits]uint8 // the bucket for each hash; bucket 0 is empty
	buckets [math.MaxUint8 + 1]bucket
	added   int
}

type bucket struct {
	follows uint32 // a bit for each byte that may follow the gram
	rules   []*rule
}

// hashStart hashes the low gramLen bytes of word. The multiplier shifts the
// other bytes out. It is one under which few of a log's frequent grams, such as `","`,
// share a hash with a built-in anchor.
func hashStart(word uint64) uint32 {
	const multiplier = 0x9e3787 << 8
	return uint32(word) * multiplier >> (32 - gramBits)
}

func followBit(word uint64) uint32 { return 1 << (word >> (8 * gramLen) % 32) }

// load returns the first eight bytes of text, padded, with their case folded.
func load(text []byte) uint64 {
	if len(text) >= 8 {
		return binary.LittleEndian.Uint64(text) | lowerCaseBits
	}
	word := uint64(lowerCaseBits)
	for i, c := range text {
		word |= uint64(c) << (8 * i)
	}
	return word
}

func (ix *anchorIndex) add(r *rule) {
	word := load([]byte(r.anchor))
	slot := &ix.grams[hashStart(word)]
	if *slot == 0 {
		*slot = uint8(ix.added%math.MaxUint8) + 1
		ix.added++
	}
	b := &ix.buckets[*slot]
	b.rules = append(b.rules, r)
	b.follows |= followBit(word)
	if len(r.anchor) == gramLen {
		b.follows = math.MaxUint32
	}
}

// next returns the first position at or after `at` where an anchor may start, and
// the candidate rules. If there is no such position, the rules are nil.
func (ix *anchorIndex) next(text []byte, at int) (int, []*rule) {
	for at+gramLen <= len(text) {
		at = ix.skip(text, at)
		word := load(text[at:])
		for end := min(at+gramsPerWord, len(text)); at < end; at++ {
			if slot := ix.grams[hashStart(word)]; slot != 0 {
				if b := &ix.buckets[slot]; b.follows&followBit(load(text[at:])) != 0 {
					return at, b.rules
				}
			}
			word >>= 8
		}
	}
	return 0, nil
}

const gramsPerWord = 8 - gramLen + 1

// skip passes over 8-byte words in which no anchor starts. This is the hot loop,
// so the lookups are independent of each other and each word costs one branch.
func (ix *anchorIndex) skip(text []byte, at int) int {
	grams := &ix.grams
	for ; at <= len(text)-8; at += gramsPerWord {
		word := binary.LittleEndian.Uint64(text[at:at+8]) | lowerCaseBits
		if grams[hashStart(word)]|grams[hashStart(word>>8)]|grams[hashStart(word>>16)]|
			grams[hashStart(word>>24)]|grams[hashStart(word>>32)]|grams[hashStart(word>>40)] != 0 {
			break
		}
	}
	return at
}
