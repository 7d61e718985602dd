package testenv

import (
	"encoding/binary"
	"unicode/utf16"
)

// UTF16 returns text as Windows saves it: little-endian, behind a byte order mark.
func UTF16(text string) string {
	var content []byte
	for _, unit := range utf16.Encode([]rune("\uFEFF" + text)) {
		content = binary.LittleEndian.AppendUint16(content, unit)
	}
	return string(content)
}
