package audit

import (
	"crypto/sha256"
	"fmt"
	"unicode/utf8"
)

// maxValueChars is the length of the longest ordinary value that is stored whole.
const maxValueChars = 1024

// Abridge returns s if it has at most 1024 characters, and otherwise
// "<N chars, sha256=HEX>", which identifies s without holding it.
func Abridge(s string) string { return abridge(s, maxValueChars) }

func abridge(s string, limit int) string {
	if len(s) <= limit || utf8.RuneCountInString(s) <= limit {
		return s
	}
	return digest(s)
}

func digest(s string) string {
	return fmt.Sprintf("<%d chars, sha256=%x>", utf8.RuneCountInString(s), sha256.Sum256([]byte(s)))
}
