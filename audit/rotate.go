package audit

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/hostmcp/hostmcp/internal/files/privatefile"
)

// RotateIfAlone starts a new file, unless the log is open elsewhere, has no event
// since the last rotation, or keeps no rotated files. Call it when a long-lived
// server starts. Short-lived processes should not call it, or they would rotate
// the history away. After an error the log stays usable.
func (f *File) RotateIfAlone() (done bool, err error) {
	return f.rotateIfAlone(func() (bool, error) { return true, nil })
}

// RotateOnStart is [File.RotateIfAlone] for a server of the given project. It does
// nothing if the config sets SkipRotationOnStart, or if rotating would discard a
// record of another project, whose own config may rotate by size only.
func (f *File) RotateOnStart(project string) (done bool, err error) {
	if f.config.SkipRotationOnStart {
		return false, nil
	}
	return f.rotateIfAlone(func() (bool, error) { return f.discardsOnly(project) })
}

// discardsOnly reports whether the files that a rotation would discard name no other project.
func (f *File) discardsOnly(project string) (bool, error) {
	all, err := openParts(f.path)
	if err != nil {
		return false, err
	}
	defer all.close()
	for _, p := range all[:max(len(all)-f.config.Keep, 0)] {
		for line, err := range p.lines(0) {
			if err != nil {
				return false, err
			}
			if r, err := parseRecord(line.text); err == nil && r.Project != "" && r.Project != project {
				return false, nil
			}
		}
	}
	return true, nil
}

func (f *File) rotateIfAlone(allowed func() (bool, error)) (done bool, err error) {
	err = f.withLock(func(t *tail) error {
		if !f.canRotate(t) {
			return nil
		}
		if alone, err := f.checkAlone(); !alone || err != nil {
			return err
		}
		if ok, err := allowed(); !ok || err != nil {
			return err
		}
		err := f.rotate(t)
		done = err == nil
		return err
	})
	if err != nil {
		return done, fmt.Errorf("rotate the audit log: %w", err)
	}
	return done, nil
}

// checkAlone reports whether no one else has the log open. Opening it takes the write
// lock, so the answer holds for as long as the caller holds that lock.
func (f *File) checkAlone() (bool, error) {
	f.openLock.Release()
	alone := f.openLock.Exclusive(time.Time{}) == nil
	f.openLock.Release()
	return alone, f.openLock.Shared(time.Now().Add(privatefile.LockWait))
}

func (f *File) canRotate(t *tail) bool { return f.config.Keep > 0 && t.size > 0 && !t.head.startsFile }

// rotate closes t and begins a new file. Its steps are ordered so that a crash
// or an error after any of them loses nothing, and the next writer can go on.
func (f *File) rotate(t *tail) error {
	numbers, err := rotations(f.path)
	if err != nil {
		return err
	}
	first := t.next()
	if first.Oldest, err = f.oldestAfterRotation(numbers); err != nil {
		return err
	}
	line, err := encode(f.encoder, first, Event{Type: LogRotated})
	if err != nil {
		return err
	}
	next := companion(f.path, "next")
	defer os.Remove(next)
	if err := errors.Join(writeFile(next, line), t.close()); err != nil {
		return err
	}
	// Only the files before the first free number need to move.
	run := 0
	for run < len(numbers) && numbers[run] == run+1 {
		run++
	}
	for n := run; n >= 0; n-- {
		if err := os.Rename(rotated(f.path, n), rotated(f.path, n+1)); err != nil {
			return err
		}
	}
	if err := os.Rename(next, f.path); err != nil {
		return err
	}
	// Oldest first, so that what remains is always an unbroken chain.
	for i := len(numbers) - 1; i >= f.config.Keep-1; i-- {
		n := numbers[i]
		if i < run {
			n++
		}
		if err := os.Remove(rotated(f.path, n)); err != nil {
			return err
		}
	}
	return nil
}

// oldestAfterRotation returns the first seq that rotation will keep. It derives
// that from the discarded files, so that a rotation cannot hide records missing
// from the files that it keeps.
func (f *File) oldestAfterRotation(numbers []int) (uint64, error) {
	for _, n := range numbers[min(f.config.Keep-1, len(numbers)):] {
		discarded, err := tailOf(rotated(f.path, n))
		if err != nil {
			return 0, err
		}
		if !discarded.noRecords {
			return discarded.head.seq + 1, nil
		}
	}
	return oldestKept(f.path)
}

// oldestKept returns the first seq that the last rotation kept.
func oldestKept(path string) (uint64, error) {
	parts, err := openParts(path)
	if err != nil {
		return 0, err
	}
	defer parts.close()
	for _, p := range slices.Backward(parts) {
		for line, err := range p.lines(0) {
			if err != nil {
				return 0, err
			}
			if l, err := parseLink(line.text); err == nil {
				return max(l.Oldest, 1), nil
			}
		}
	}
	return 1, nil
}

// continueChain writes a log_rotated record to a file with no records whose chain began in
// another file. That happens after an interrupted rotation, or if the log was moved.
func (f *File) continueChain(t *tail) (err error) {
	if !t.noRecords || t.head.seq == 0 {
		return nil
	}
	first := t.next()
	if first.Oldest, err = oldestKept(f.path); err != nil {
		return err
	}
	line, err := encode(f.encoder, first, Event{Type: LogRotated})
	if err != nil {
		return err
	}
	return f.append(t, line, true)
}

func writeFile(path string, data []byte) error {
	file, _, err := privatefile.Open(path, os.O_WRONLY|os.O_CREATE|os.O_TRUNC)
	if err != nil {
		return err
	}
	_, err = file.Write(data)
	return errors.Join(err, file.Close())
}

// rotated returns the path of the nth rotated file, or path itself if n is 0.
func rotated(path string, n int) string {
	if n == 0 {
		return path
	}
	return path + "." + strconv.Itoa(n)
}

// rotations returns the numbers of the rotated files of path, newest first. It
// skips large numbers such as dates, which belong to a user's own copies.
func rotations(path string) ([]int, error) {
	entries, err := os.ReadDir(filepath.Dir(path))
	if err != nil {
		return nil, err
	}
	var numbers []int
	for _, entry := range entries {
		suffix, ok := strings.CutPrefix(entry.Name(), filepath.Base(path)+".")
		if n, _ := strconv.Atoi(suffix); ok && n > 0 && n <= maxKeep+1 && suffix == strconv.Itoa(n) {
			numbers = append(numbers, n)
		}
	}
	slices.Sort(numbers)
	return numbers, nil
}
