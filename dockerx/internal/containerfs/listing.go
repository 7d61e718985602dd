package containerfs

import (
	"archive/tar"
	"fmt"
	"path"
	"regexp"
	"strconv"
	"strings"
	"time"
	"unicode"
)

// ListOptions choose between the forms of ls.
type ListOptions struct {
	// Brief is "ls -lAh" in place of "ls -la".
	Brief bool
}

func (o ListOptions) flags() string {
	if o.Brief {
		return "-lAh"
	}
	return "-la"
}

// Listing is the output of ls, line by line.
type Listing struct {
	Entries []Entry
	// Partial is set when a limit left entries out.
	Partial bool
}

// Entry is one line of a listing.
type Entry struct {
	Line string
	// Node is what the line describes, as far as its text tells: good enough to
	// annotate it, not to decide on. It is zero for a line such as "total 8".
	Node
	// LinkTarget is absolute.
	LinkTarget string
}

// longLine finds the type letter, and the name after the date.
var longLine = regexp.MustCompile(`^([-a-z])[-a-zA-Z]{9}.*? [A-Z][a-z]{2} +\d+ +(?:\d\d:\d\d|\d{4}) (.+)$`)

// garbled reports whether ls may have failed to show a name as it is: busybox
// prints "?" for letters that it does not know, and GNU prints line breaks.
func garbled(text string) bool {
	_, entries, _ := strings.Cut(text, "\n")
	for line := range strings.Lines(entries) {
		if strings.Contains(line, "?") || !longLine.MatchString(strings.TrimSuffix(line, "\n")) {
			return true
		}
	}
	return false
}

// oneLine returns a name as ls shows it on a terminal.
func oneLine(name string) string {
	return strings.Map(func(r rune) rune {
		if unicode.IsControl(r) {
			return '?'
		}
		return r
	}, name)
}

// skeleton returns the characters of a name that every ls shows as they are.
func skeleton(name string) string {
	return strings.Map(func(r rune) rune {
		if r < ' ' || r > '~' || r == '?' {
			return -1
		}
		return r
	}, name)
}

// parseListing reads the output of ls. If it is [garbled], names holds the
// directory's true names, sorted as ls sorts them.
func parseListing(listed Node, text string, cut bool, names ...string) Listing {
	if cut {
		text = text[:strings.LastIndexByte(text, '\n')+1]
	}
	for _, name := range names {
		if strings.Contains(name, "\n") {
			text = strings.Replace(text, " "+name+"\n", " "+oneLine(name)+"\n", 1)
		}
	}
	listing := Listing{Partial: cut}
	for line := range strings.Lines(text) {
		entry := Entry{Line: strings.TrimSuffix(line, "\n")}
		if fields := longLine.FindStringSubmatch(entry.Line); fields != nil {
			name := fields[2]
			switch entry.Type = File; fields[1] {
			case "d":
				entry.Type = Dir
			case "l":
				var target string
				name, target, _ = strings.Cut(name, " -> ")
				entry.Type, entry.LinkTarget = Link, path.Clean(Abs(listed.Path, target))
			}
			if len(names) > 0 && name != "." && name != ".." {
				if skeleton(name) == skeleton(names[0]) {
					entry.Line = strings.TrimSuffix(entry.Line, fields[2]) + oneLine(names[0]) + fields[2][len(name):]
					name = names[0]
				}
				names = names[1:]
			}
			entry.Path = path.Clean(Abs(listed.Path, name))
		}
		listing.Entries = append(listing.Entries, entry)
	}
	return listing
}

// describe writes the line that ls would. The archive has no link counts, and
// its user names are the host's, so owners are numbers.
func describe(header *tar.Header, name string, opts ListOptions) string {
	letter := map[byte]string{tar.TypeDir: "d", tar.TypeSymlink: "l", tar.TypeChar: "c", tar.TypeBlock: "b", tar.TypeFifo: "p"}[header.Typeflag]
	mode := header.FileInfo().Mode().Perm().String()
	if letter != "" {
		mode = letter + mode[1:]
	}
	if header.Typeflag == tar.TypeSymlink {
		name += " -> " + header.Linkname
	}
	size := strconv.FormatInt(header.Size, 10)
	if opts.Brief {
		size = humanSize(header.Size)
	}
	layout := "Jan _2 15:04"
	if time.Since(header.ModTime).Abs() > 182*24*time.Hour {
		layout = "Jan _2  2006"
	}
	return fmt.Sprintf("%s %4d %-8d %-8d %9s %s %s\n", mode, 1, header.Uid, header.Gid, size, header.ModTime.UTC().Format(layout), oneLine(name))
}

func humanSize(n int64) string {
	if n < 1024 {
		return strconv.FormatInt(n, 10)
	}
	size, units := float64(n)/1024, "KMGTPE"
	for ; size >= 1024; units = units[1:] {
		size /= 1024
	}
	return fmt.Sprintf("%.1f%c", size, units[0])
}
