package hosttools

import (
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
)

const pinLabel = "@pin:"

// How far a header may reach, in lines.
const (
	shellHeaderLines  = 50
	pythonHeaderLines = 30
	goHeaderLines     = 500
)

// confineLine matches a comment that asks for confinement. It counts in any case, and
// below the header too, so that a script that seems confined to its reviewer always is.
var confineLine = regexp.MustCompile(`(?im)^\x{FEFF}?[\pZ\t]*(#|//)+[\pZ\t]*@confine\b`)

// Script is what a script's leading comments say about it.
type Script struct {
	// Name is the file's name, with its extension.
	Name string `json:"name"`
	// Description is the first line of the comments.
	Description string `json:"description"`
	// Usage is the text under "Usage:".
	Usage string `json:"usage,omitempty"`
	// Examples are the lines under "Examples:".
	Examples []string `json:"examples,omitempty"`
	// Extension is ".sh", ".go" or ".py".
	Extension string `json:"extension"`
	// TimeoutSeconds is what the "@timeout:" line asks for, or 0.
	TimeoutSeconds int `json:"timeout,omitempty"`
	// Pinned are the workspace files that the "@pin:" lines name.
	Pinned []string `json:"pinned,omitempty"`
}

func parseHeader(name string, content []byte) Script {
	script := Script{Name: name, Extension: filepath.Ext(name)}
	var usage []string
	var section *[]string
	for _, line := range headerComments(script.Extension, string(content)) {
		if value, ok := strings.CutPrefix(line, "@timeout:"); ok {
			if seconds, err := strconv.ParseInt(strings.TrimSpace(value), 10, 32); err == nil && seconds > 0 && script.TimeoutSeconds == 0 {
				script.TimeoutSeconds = int(seconds)
			}
			continue
		}
		if list, ok := strings.CutPrefix(line, pinLabel); ok {
			script.Pinned = append(script.Pinned, strings.Fields(list)...)
			continue
		}
		if confineLine.MatchString("#" + line) {
			continue
		}
		if script.Description == "" {
			if script.Extension != ".sh" || !strings.HasSuffix(line, ".sh") { // many scripts start with their own name
				script.Description = line
			}
			continue
		}
		if script.Extension == ".py" {
			continue
		}
		switch label, rest, isLabel := strings.Cut(line, ":"); {
		case isLabel && (label == "Usage" || label == "使用法"):
			section, line = &usage, strings.TrimSpace(rest)
		case isLabel && label == "Examples":
			section, line = &script.Examples, strings.TrimSpace(rest)
		}
		if section != nil && line != "" {
			*section = append(*section, line)
		}
	}
	script.Usage = strings.Join(usage, "\n")
	return script
}

// headerComments returns the trimmed text of each comment line in a header.
func headerComments(ext, source string) (comments []string) {
	marker, limit := "#", shellHeaderLines
	switch ext {
	case ".py":
		limit = pythonHeaderLines
	case ".go":
		marker, limit = "//", goHeaderLines
	}
	for line := range strings.Lines(strings.TrimPrefix(source, "\ufeff")) {
		if limit--; limit < 0 {
			break
		}
		line = strings.TrimSpace(line)
		text, isComment := strings.CutPrefix(line, marker)
		text = strings.TrimSpace(text)
		switch {
		case !isComment && endsHeader(ext, line), isComment && ext != ".py" && strings.HasPrefix(text, "---"):
			return comments
		case isComment && !isDirective(ext, line):
			comments = append(comments, text)
		}
	}
	return comments
}

// endsHeader reports whether a line that is not a comment ends the header.
func endsHeader(ext, line string) bool {
	switch ext {
	case ".go":
		return strings.HasPrefix(line, "package ")
	case ".py":
		return line != ""
	default:
		return true
	}
}

// isDirective reports whether a comment is meant for the interpreter.
func isDirective(ext, line string) bool {
	switch ext {
	case ".go":
		return strings.HasPrefix(line, "//go:") || strings.HasPrefix(line, "// +build")
	case ".py":
		if strings.Contains(line, " coding:") || strings.Contains(line, "coding=") || strings.HasPrefix(line, "#coding:") || strings.Contains(line, "-*-") {
			return true
		}
	}
	return strings.HasPrefix(line, "#!")
}
