package masking

import "strings"

// homeRules find the host's home directories, as the host and its container
// engine spell them.
func homeRules(homes []string) []rule {
	var rules []rule
	for _, home := range homes {
		home = strings.TrimRight(strings.ReplaceAll(home, `\`, "/"), "/")
		if len(home) < gramLen {
			continue // a root directory identifies no user
		}
		// A path with one component, such as /root, can also be the end of another path.
		wholePath := strings.Count(home, "/") == 1
		spellings, anyCase := homeSpellings(home)
		for _, spelling := range spellings {
			rules = append(rules, rule{
				anchor: spelling, anyCase: anyCase, anchorMasked: true, home: true,
				match: func(s *scanner, at int) {
					if !wholePath || startsWord(s.text, at) {
						s.matchHome(at, at+len(spelling))
					}
				},
			})
		}
	}
	return rules
}

// homeSpellings returns the ways to write home, which must use forward slashes.
func homeSpellings(home string) (spellings []string, anyCase bool) {
	path, mounts := home, []string{"", "/host_mnt", "/run/desktop/mnt/host", "/System/Volumes/Data"}
	if home[1] == ':' {
		path, mounts = "/"+home[:1]+home[2:], []string{"", "/host_mnt", "/run/desktop/mnt/host", "/mnt", "/mnt/host", "/cygdrive"}
		spellings = append(spellings, home)
	}
	for _, mount := range mounts {
		spellings = append(spellings, mount+path)
	}
	// With backslashes (on Windows, or through \\wsl$), and escaped for JSON.
	for _, slash := range []string{`\`, `\\`, `\\\\`, `\/`} {
		spellings = append(spellings, strings.ReplaceAll(home, "/", slash))
	}
	if strings.Contains(home, " ") {
		spellings = append(spellings, percentEncode(home, "/:"), strings.ReplaceAll(home, " ", `\ `))
	}
	return spellings, home[1] == ':' || strings.HasPrefix(home, "/Users/")
}

// matchHome masks text[start:end] unless the name continues: /home/ann is not /home/anna.
func (s *scanner) matchHome(start, end int) {
	next := s.byteAt(end)
	// The rest of the word may yet be replaced, and the name would then end here.
	if base64URLChar[next] || next == '.' {
		s.dependsOn(start, nonBlank.skip(upTo(s.text, end+maxInspected), end))
	}
	if !base64URLChar[next] && (next != '.' || !alnum[s.byteAt(end+1)]) {
		s.maskAs(asHome, start, end)
	}
}
