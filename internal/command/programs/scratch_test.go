package programs

import (
	"compress/gzip"
	"fmt"
	"maps"
	"os/exec"
	"path"
	"regexp"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/hostmcp/hostmcp/internal/command/shell"
	"github.com/hostmcp/hostmcp/internal/testing/enginetest"
	"github.com/hostmcp/hostmcp/internal/testing/testenv"
)

// The scratch container has no network, and runs the commands as root in /w.
var scratchFiles = map[string]string{
	"/w/a":   "holds-a\nholds-a\n",
	"/w/b":   "holds-b\n",
	"/w/p":   "holds-p\n", // also a sed script
	"/w/1":   "holds-1\n", // also a count
	"/w/d/c": "holds-d/c\n",
	// A careless pattern would turn these into flags.
	"/w/-i": "", "/w/-ob": "", "/w/-delete": "",
}

// snapshot lists every file that is not the kernel's, with its times and mode.
const snapshot = `find / -xdev \( -path /proc -o -path /sys -o -path /dev \) -prune -o -exec stat -c '%n %s %a %u %y %z' {} + | sort`

var images = []enginetest.Image{enginetest.Busybox, enginetest.GNU}

func gzipped(text string) string {
	var packed strings.Builder
	w := gzip.NewWriter(&packed)
	_, _ = w.Write([]byte(text)) // A Builder never fails.
	_ = w.Close()
	return packed.String()
}

// scratch starts a container in which /run.sh holds script.
func scratch(t *testing.T, image enginetest.Image, script string) *enginetest.Container {
	t.Helper()
	opts := enginetest.Options{Image: image, WorkDir: "/w", Files: maps.Clone(scratchFiles)}
	opts.Files["/run.sh"], opts.Files["/w/z.gz"] = script, gzipped("holds-z.gz\n")
	if image == enginetest.GNU {
		opts.Binds = borrow(t, "cut date df du sort uniq expr gawk mawk original-awk ps "+dataTools)
	}
	return enginetest.Start(t, opts)
}

// dataTools are the programs of dataPrograms that are run as they are named.
const dataTools = `base64 cksum cmp column comm diff expand fold gunzip gzip hexdump join jq md5sum nl od paste rev rg
	sha256sum strings tac tar xxd zcat zgrep`

var libraryPath = regexp.MustCompile(`/\S+`)

// borrow returns binds for programs of this machine that the GNU image lacks,
// and for their libraries.
func borrow(t *testing.T, names string) (binds []string) {
	t.Helper()
	for name := range strings.FieldsSeq(names) {
		program, err := exec.LookPath(name)
		if err != nil {
			testenv.Skip(t, "%s is not installed", name)
		}
		binds = append(binds, program+":/bin/"+name+":ro")
		libraries, _ := exec.Command("ldd", program).Output() // It fails for a script, which needs none.
		for _, library := range libraryPath.FindAllString(string(libraries), -1) {
			binds = append(binds, library+":"+library+":ro")
		}
	}
	slices.Sort(binds)
	return slices.Compact(binds)
}

// commands generates uses of a program from its harmless flags, every other
// letter, and the words that make programs write.
func commands(name string) *rapid.Generator[string] {
	p, _ := lookup(name)
	operand := rapid.SampledFrom([]string{"a", "b", "p", "1", "d", "new", "holds", ".", "-", "--", "*", "./*", "d/*", "z", "z.gz"})
	words := []*rapid.Generator[string]{
		operand, operand, operand,
		rapid.StringMatching(`-1?[a-zA-Z]{1,2}`),
		rapid.SampledFrom([]string{"-i", "-o", "-onew", "--output=new", "--in-place", "-delete", "-fprint new", "-exec rm {} +"}),
	}
	if flags := p.allFlags(); len(flags) > 0 {
		known := rapid.Custom(func(t *rapid.T) string {
			return rapid.SampledFrom(flags).Draw(t, "flag") + rapid.SampledFrom([]string{"", "", " 1", "1", "=1", "o", "i"}).Draw(t, "value")
		})
		words = append(words, known, known, known)
	}
	if name == "find" {
		words = append(words, rapid.SampledFrom(strings.Fields(string(findLeading+" "+findValues+" "+findFiles+" -o -ls -prune"))))
	}
	return rapid.Custom(func(t *rapid.T) string {
		return name + " " + strings.Join(rapid.SliceOfN(rapid.OneOf(words...), 1, 5).Draw(t, "words"), " ")
	})
}

// sedCommands hides writes and reads among delimiters, brackets and labels.
var sedCommands = rapid.Custom(func(t *rapid.T) string {
	starts := []string{"s/h/", "s/", "/", "s,h,", "y/", ":", "b", "a", "i\\", "#", "1{", "p", "s/[", "s/h/x/", "s/[[:alpha:]"}
	bits := []string{
		"/", "/", "/", ",", "[", "]", "[^", `\`, `\/`, ";", ";", "\n", " ", "}", "#", "x", "g", "p", "s/", "[:alpha:]",
		"w new", "w new/", ";w new", "/w new", "r b", ";r b", "/e", ";e touch new",
	}
	script := rapid.SampledFrom(starts).Draw(t, "start") + strings.Join(rapid.SliceOfN(rapid.SampledFrom(bits), 0, 6).Draw(t, "bits"), "")
	return shell.Join([]string{"sed", "-e", script, "a"})
})

type sample struct {
	text     string
	operands []Operand
}

// readOnlySamples returns up to n distinct generated commands that we class as
// read-only.
func readOnlySamples(generator *rapid.Generator[string], n int) (samples []sample) {
	seen := map[string]bool{}
	for seed := 0; len(samples) < n && seed < 20*n; seed++ {
		script, err := shell.Parse(generator.Example(seed))
		if err != nil || len(script.Unknown) > 0 || seen[script.Text] {
			continue
		}
		seen[script.Text] = true
		if operands, err := InspectWords(script.Commands[0].Words); err == nil && !follows.MatchString(script.Text) {
			samples = append(samples, sample{script.Text, operands})
		}
	}
	return samples
}

// follows matches commands that may never end.
var follows = regexp.MustCompile(`^tail .*-\w*[fF]|^sed (?s:.*):(?s:.*)[bt]`)

func (s sample) mayRead(file string) bool {
	return slices.ContainsFunc(s.operands, func(o Operand) bool {
		pattern := path.Clean(o.Path)
		named, _ := path.Match(pattern, file)
		above, _ := path.Match(pattern, path.Dir(file))
		inDir := path.Dir(file) != "."
		reached := above || pattern == "." && (!inDir || !o.Filter.Skips(path.Dir(file), true))
		return !o.NamesOnly && (named || o.Recursive && reached && !o.Filter.Skips(path.Base(file), false))
	})
}

// Read-only commands change no file, and print no file that we did not report.
func TestReadOnlyCommandsInScratchContainer(t *testing.T) {
	enginetest.Host(t)
	samples := readOnlySamples(sedCommands, 400)
	for name := range strings.FieldsSeq("cat cut date du find grep head ls sed sort stat tail uniq wc") {
		samples = append(samples, readOnlySamples(commands(name), 70)...)
	}
	for _, image := range images {
		t.Run(string(image), func(t *testing.T) { runSamples(t, image, samples) })
	}
}

func runSamples(t *testing.T, image enginetest.Image, samples []sample) {
	t.Helper()
	const boundary = "--next--"
	var script strings.Builder
	for _, s := range samples {
		fmt.Fprintf(&script, "%s </dev/null 2>&1; echo \"%s$?\"\n", s.text, boundary)
	}
	c := scratch(t, image, script.String())
	before := c.Sh(snapshot)
	all, _ := c.Exec("sh", "/run.sh")
	outputs := strings.Split(all, boundary)
	if len(outputs) != len(samples)+1 {
		t.Fatalf("%d of %d commands ran", len(outputs)-1, len(samples))
	}
	for i, s := range samples {
		for _, file := range []string{"a", "b", "p", "1", "d/c", "z.gz"} {
			if strings.Contains(outputs[i], "holds-"+file) && !s.mayRead(file) {
				t.Errorf("%s printed %s, but its operands are %+v", s.text, file, s.operands)
			}
		}
	}
	after := c.Sh(snapshot)
	if after != before {
		t.Errorf("files changed: %q", slices.DeleteFunc(lines(after), func(line string) bool { return strings.Contains(before, line) }))
	}
	succeeded := strings.Count(all, boundary+"0")
	t.Logf("%d commands ran, and %d succeeded", len(samples), succeeded)
	if succeeded < len(samples)/5 {
		t.Error("too few succeeded to show anything")
	}
	if c.Sh("cd /w && sort -o a a && "+snapshot) == after {
		t.Error("the snapshot misses a write")
	}
}

// A flag that takes a value where we think it does not, or the reverse, would
// shift every word after it.
func TestTableAgreesWithRealPrograms(t *testing.T) {
	type probe struct {
		command    string
		takesValue bool
	}
	var probes []probe
	var script strings.Builder
	for name := range strings.FieldsSeq("cat cut date df du grep head ls sed sort stat tail uniq wc") {
		p, _ := lookup(name)
		for _, flag := range p.allFlags() {
			if !p.disputed.has(flag) {
				// The last flag stops the program, unless it is taken for a value.
				probes = append(probes, probe{name + " " + flag, p.takesValue(flag)})
				fmt.Fprintf(&script, "echo \"$(%s %s --no-such-flag </dev/null 2>&1 | head -n 1)\"\n", name, flag)
			}
		}
	}
	unknown := regexp.MustCompile(`(unrecognized|invalid|unknown) option|is ambiguous`)
	for _, image := range images {
		c := scratch(t, image, script.String())
		all, _ := c.Exec("sh", "/run.sh")
		for i, complaint := range strings.Split(strings.TrimSuffix(all, "\n"), "\n") {
			stopped := unknown.MatchString(complaint) && strings.Contains(complaint, "no-such-flag")
			if lacksFlag := unknown.MatchString(complaint) && !stopped; !lacksFlag && stopped == probes[i].takesValue {
				t.Errorf("%s: %s: the table says takesValue=%v, but it said %q", image, probes[i].command, probes[i].takesValue, complaint)
			}
		}
	}
}
