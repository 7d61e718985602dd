package mounts

import (
	"path"
	"slices"
	"strconv"
	"strings"

	"github.com/hostmcp/hostmcp/dockerx/internal/runtime"
	"github.com/hostmcp/hostmcp/internal/files/regular"
)

// MaxTableBytes bounds the text of a mount table.
const MaxTableBytes = 4 << 20

// mount is a line of /proc/PID/mountinfo.
type mount struct {
	device   string // MAJOR:MINOR
	root     string // what is mounted, by its present path in its file system
	point    string
	writable bool
	fsType   string
}

type mountList []mount

// Table is the kernel's list of what is mounted in a container.
type Table struct {
	mounts mountList
	// Local is set if this machine's own kernel gave the list. Otherwise it may
	// be that of a virtual machine, whose device numbers mean nothing here.
	Local bool
}

// LocalTable reads the table of a container's main process. It returns nil if
// that is not a process of this machine.
func LocalTable(c *runtime.Container) *Table {
	dir := "/proc/" + strconv.Itoa(c.PID)
	table := ParseTable(readProc(dir + "/mountinfo"))
	if table == nil || !strings.Contains(readProc(dir+"/cgroup"), c.ID) {
		return nil
	}
	table.Local = true
	return table
}

// ParseTable reads the text of a container's mountinfo. It returns nil unless
// that is whole: a process in a chroot sees only some of the mounts.
func ParseTable(text string) *Table {
	mounts := parseMounts(text)
	if !slices.ContainsFunc(mounts, func(m mount) bool { return m.point == "/proc" && m.fsType == "proc" }) {
		return nil
	}
	return &Table{mounts: mounts}
}

func ownTable() mountList { return parseMounts(readProc("/proc/self/mountinfo")) }

// readProc returns "" for a file that cannot be read to its end.
func readProc(name string) string {
	text, _, err := regular.Read(name, MaxTableBytes)
	if err != nil || len(text) > MaxTableBytes {
		return ""
	}
	return string(text)
}

var mountinfoEscapes = strings.NewReplacer(`\040`, " ", `\011`, "\t", `\012`, "\n", `\134`, `\`)

// parseMounts returns nil if any line is malformed.
func parseMounts(text string) (mounts mountList) {
	for line := range strings.Lines(text) {
		before, after, found := strings.Cut(line, " - ")
		fields := strings.Split(before, " ")
		if !found || len(fields) < 6 {
			return nil
		}
		fsType, _, _ := strings.Cut(after, " ")
		// A file that an editor has replaced stays mounted under its last name.
		root := strings.TrimSuffix(fields[3], "//deleted")
		mounts = append(mounts, mount{
			device: fields[2], root: mountinfoEscapes.Replace(root), point: mountinfoEscapes.Replace(fields[4]),
			writable: strings.HasPrefix(fields[5], "rw"), fsType: fsType,
		})
	}
	return mounts
}

// paths returns each path at which this list shows what m has mounted.
func (l mountList) paths(m mount) (paths []string) {
	for _, own := range l {
		if rest, found := below(own.root, m.root); found && own.device == m.device {
			paths = append(paths, path.Join(own.point, rest))
		}
	}
	return paths
}

// below returns what follows dir in p, if p is dir or lies below it.
func below(dir, p string) (rest string, found bool) {
	return strings.CutPrefix(p+"/", strings.TrimSuffix(dir, "/")+"/")
}
