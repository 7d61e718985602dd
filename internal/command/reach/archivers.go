package reach

import (
	"regexp"
	"slices"
	"strings"

	"github.com/hostmcp/hostmcp/internal/command/programs"
)

var (
	// tarPacks matches a flag that makes tar read files into an archive, or compare them with one.
	tarPacks       = regexp.MustCompile(`^-[^-]*[crud]|^--(cr|ap|up|dif|com)`)
	tarValueLetter = regexp.MustCompile(`[bCfFgHIKLNTVX]`)
	// tarComplete and rsyncComplete match a word that does not take the next as its value.
	tarComplete   = regexp.MustCompile(`^[^-]|^-$|^--.*=|^-[acjJpPvzZh]+$|^--(create|gzip|verbose)$`)
	rsyncComplete = regexp.MustCompile(`^[^-]|^--.*=|^-[achlnpPrtuvz]+$|^--(archive|delete|dry-run|progress|recursive|verbose)$`)
	// tarRematches and rsyncRematches match a word that changes what --exclude means.
	tarRematches   = regexp.MustCompile(`^--(an|no-w|$)`)
	rsyncRematches = regexp.MustCompile(`^--(inc|fil|$)|^-[^-]*[fF]|!$|\+[ _]`)
)

// flagValue returns the value of the flag at word i, if that is certainly one
// of flags, and the index of the word that holds it.
func flagValue(c call, i int, flags list, complete *regexp.Regexp) (value string, at int, ok bool) {
	flag, value, joined := strings.Cut(c.text(i), "=")
	switch {
	case joined && !strings.HasPrefix(flag, "--"), !flags.has(flag) || !complete.MatchString(c.text(i-1)):
		return "", i, false
	case joined:
		return value, i, true
	case i+1 == len(c.words):
		return "", i, false
	}
	return c.text(i + 1), i + 1, true
}

func exclude(glob string) programs.Filter { return programs.Exclude(glob) + programs.ExcludeDir(glob) }

func withoutWord(files []File, i int) []File {
	return slices.DeleteFunc(files, func(f File) bool { return f.Index == i })
}

// adjustTar walks what tar packs. -C and --exclude hold for the operands after them.
func adjustTar(c call, files []File) []File {
	argv := c.argv()
	oldStyle := len(argv) > 1 && !isFlag(argv[1])
	if oldStyle {
		argv[1] = "-" + argv[1]
	}
	if !slices.ContainsFunc(argv, tarPacks.MatchString) {
		return files
	}
	// In "tar cf FILE", the values follow the bundle, whatever they look like.
	lastValue := 0
	if oldStyle {
		lastValue = 1 + len(tarValueLetter.FindAllString(argv[1], -1))
	}
	var filter programs.Filter
	filters, dir := !slices.ContainsFunc(argv, tarRematches.MatchString), "."
	for i := 1; i < len(argv); i++ {
		if glob, at, ok := flagValue(c, i, "--exclude", tarComplete); ok && filters && i > lastValue {
			filter, files, i = filter+exclude(glob), withoutWord(files, at), at
		} else if next, at, ok := flagValue(c, i, "-C --directory", tarComplete); ok && i > lastValue {
			dir, i = Dir(c.dir(at, next)).In(dir), at
		} else {
			// Any other word may be an operand, or hold the directory of a -C that was not recognised.
			for _, source := range guesses(c, i, i+1) {
				if source.Glob = c.words[i].Glob; dir != "." && !c.words[i].Tilde {
					source.Path, source.Inner = source.In(dir), true
				}
				source.Recursive, source.Filter = true, filter
				files = append(files, source)
			}
		}
	}
	return files
}

// adjustRsync applies --exclude to what rsync copies.
func adjustRsync(c call, files []File) []File {
	if slices.ContainsFunc(c.argv(), rsyncRematches.MatchString) {
		return files
	}
	var filter programs.Filter
	for i := 1; i < len(c.words); i++ {
		if glob, at, ok := flagValue(c, i, "--exclude", rsyncComplete); ok {
			filter, files, i = filter+exclude(glob), withoutWord(files, at), at
		}
	}
	for i := range files {
		files[i].Filter = filter
	}
	return files
}
