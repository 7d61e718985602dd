package containerfs

import (
	"archive/tar"
	"fmt"
	"path"
	"regexp"
	"strconv"
	"strings"
	"time"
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

func parseListing(listed Node, text string, cut bool) Listing {
	if cut {
		text = text[:strings.LastIndexByte(text, '\n')+1]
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
	name = strings.ReplaceAll(name, "\n", "?")
	return fmt.Sprintf("%s %4d %-8d %-8d %9s %s %s\n", mode, 1, header.Uid, header.Gid, size, header.ModTime.UTC().Format(layout), name)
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
