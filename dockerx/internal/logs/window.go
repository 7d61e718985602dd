package logs

import (
	"errors"
	"fmt"
	"regexp"
	"strconv"
	"strings"
	"time"
)

const (
	// All is the Tail of a whole log.
	All = -1
	// maxTail is more lines than a log holds, and leaves room for arithmetic.
	maxTail = 1 << 24
)

var (
	unixSeconds = regexp.MustCompile(`^(\d{1,11})(?:\.(\d{1,9}))?$`)
	wholeDays   = regexp.MustCompile(`^(\d{1,4})d$`)
)

// Window selects lines.
type Window struct {
	// Tail is the number of newest lines, or [All]. The engine counts them from
	// the end of the log, not from Until: for that, see [Newest].
	Tail int
	// Since and Until are inclusive. Zero is no limit.
	Since, Until time.Time
}

// ParseWindow reads a window as "docker logs" takes one. Each part may be empty.
func ParseWindow(tail, since, until string, now time.Time) (w Window, err error) {
	if w.Tail, err = parseTail(tail); err != nil {
		return Window{}, err
	}
	if w.Since, err = parseTime("since", since, now); err != nil {
		return Window{}, err
	}
	if w.Until, err = parseTime("until", until, now); err != nil {
		return Window{}, err
	}
	if !w.Until.IsZero() && w.Until.Before(w.Since) {
		return Window{}, errors.New("until is before since; an age such as 10m counts back from now")
	}
	return w, nil
}

func parseTail(text string) (int, error) {
	if text = strings.TrimSpace(text); text == "" || text == "-1" || strings.EqualFold(text, "all") {
		return All, nil
	}
	n, err := strconv.ParseUint(text, 10, 63)
	if err != nil {
		return 0, fmt.Errorf(`tail must be a number of lines or "all", not %.40q`, text)
	}
	if n > maxTail {
		return All, nil
	}
	return int(n), nil
}

// parseTime reads a time with no zone as UTC, like the timestamps in the log.
func parseTime(name, text string, now time.Time) (time.Time, error) {
	if text = strings.TrimSpace(text); text == "" || text == "0" {
		return time.Time{}, nil
	}
	if parts := unixSeconds.FindStringSubmatch(text); parts != nil {
		seconds, _ := strconv.ParseInt(parts[1], 10, 64)
		nanoseconds, _ := strconv.ParseInt((parts[2] + "000000000")[:9], 10, 64)
		return time.Unix(seconds, nanoseconds), nil
	}
	if parts := wholeDays.FindStringSubmatch(text); parts != nil {
		days, _ := strconv.Atoi(parts[1])
		return now.AddDate(0, 0, -days), nil
	}
	if age, err := time.ParseDuration(text); err == nil && age >= 0 {
		return now.Add(-age), nil
	}
	for _, layout := range []string{"2006-01-02T15:04:05", "2006-01-02T15:04", "2006-01-02T15", time.DateTime, time.DateOnly} {
		for _, zone := range []string{"Z07:00", ""} {
			if at, err := time.Parse(layout+zone, text); err == nil {
				return at, nil
			}
		}
	}
	return time.Time{}, fmt.Errorf("%s must be a timestamp such as 2026-01-02T15:04:05Z, Unix seconds, or an age such as 42m, not %.40q", name, text)
}
