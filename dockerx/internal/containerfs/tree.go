package containerfs

import (
	"archive/tar"
	"bytes"
	"context"
	"crypto/rand"
	"io"
	"path"
	"slices"
	"strconv"
	"strings"

	"github.com/hostmcp/hostmcp/dockerx/internal/process"
	"github.com/hostmcp/hostmcp/dockerx/internal/runtime"
)

const (
	// batchEntries are described in one round trip, which also brings the content
	// of the files smaller than batchFileBytes.
	batchEntries   = 48
	batchFileBytes = 64 << 10
	// maxGatheredBytes bounds the content kept from one scan of an archive.
	maxGatheredBytes = 16 << 20
)

// batchScript prints a record for each path, ended by $2: a line with its type,
// then a link's target, or the name of the file that was opened, $1, its start and $1.
const batchScript process.Script = `(field=$1 end=$2 limit=$3; shift 3; for path; do
	if [ -L "$path" ]; then echo l; tool readlink "$path"
	elif [ -d "$path" ] && [ -r "$path" ] && [ -x "$path" ]; then echo d
	elif [ -f "$path" ] && true <"$path"; then {
		if [ -x /proc/self/fd/4 ]; then echo x; else echo f; fi
		tool readlink /proc/self/fd/4 && printf %s "$field" && tool head -c "$limit" <&4 && printf %s "$field"
		} 4<"$path"
	elif [ -e "$path" ] || [ ! -x "${path%/*}/" ]; then echo !
	else echo -; fi
	printf %s "$end"; done)`

// Item is something in a tree.
type Item struct {
	Node
	Executable bool
	LinkTarget string

	content []byte // nil unless it came whole with the walk
}

// Read is [FS.Read] for a [File], which fails if its path now leads elsewhere.
func (i Item) Read(ctx context.Context, files FS, use func(io.Reader) error) error {
	if i.content != nil {
		return use(bytes.NewReader(i.content))
	}
	return files.Read(ctx, i.Path, exactly(i.Path), use)
}

// exactly accepts only the real path that has already been judged.
func exactly(judged string) Judge {
	return func(realPath string) error {
		if realPath != judged {
			return ErrChanged
		}
		return nil
	}
}

// VisitTree visits root, which must come from Resolve, and all below it, sorted
// by path and without following links. What want refuses is not opened, and
// nor is anything below it. Unlike [FS.Walk], visit may use the FS.
func VisitTree(ctx context.Context, files FS, root Node, want func(Node) bool, visit func(Item) error) error {
	items, err := gather(ctx, files, root)
	if err != nil {
		return err
	}
	slices.SortFunc(items, func(a, b Item) int { return strings.Compare(a.Path, b.Path) })
	entered := map[string]bool{path.Dir(root.Path): true}
	items = slices.DeleteFunc(items, func(item Item) bool {
		wanted := entered[path.Dir(item.Path)] && want(item.Node)
		if item.Type == Dir {
			entered[item.Path] = wanted
		}
		return !wanted
	})
	for batch := range slices.Chunk(items, batchEntries) {
		if live, ok := files.(*Live); ok {
			if batch, err = live.describeAll(ctx, batch); err != nil {
				return err
			}
		}
		for _, item := range batch {
			if err := visit(item); err != nil {
				return err
			}
		}
	}
	return nil
}

func gather(ctx context.Context, files FS, root Node) (items []Item, err error) {
	if archive, ok := files.(*Archive); ok {
		return archive.gather(ctx, root)
	}
	items = []Item{{Node: root}}
	if root.Type == Dir {
		err = files.Walk(ctx, root.Path, func(node Node) error {
			items = append(items, Item{Node: node})
			return nil
		})
	}
	return items, err
}

// gather keeps the small files that the scan passes, except in a bind mount,
// where a directory could be swapped during the scan and only a Read would notice.
func (a *Archive) gather(ctx context.Context, root Node) (items []Item, err error) {
	binds, err := a.Binds(ctx)
	if err != nil {
		return nil, err
	}
	room := int64(maxGatheredBytes)
	err = a.Scan(ctx, root, func(node Node, header *tar.Header, content io.Reader) (err error) {
		if len(items) > MaxWalkEntries {
			return ErrTooMany
		}
		item := Item{Node: node, Executable: header.Mode&0o100 != 0, LinkTarget: header.Linkname}
		if node.Type == File && header.Typeflag == tar.TypeReg && header.Size < min(room, batchFileBytes) && !inBind(binds, node.Path) {
			item.content, room = make([]byte, header.Size), room-header.Size
			_, err = io.ReadFull(content, item.content)
		}
		items = append(items, item)
		return err
	})
	return items, err
}

func inBind(binds []runtime.Bind, realPath string) bool {
	return slices.ContainsFunc(binds, func(b runtime.Bind) bool { return Within(b.Target, realPath) })
}

// describeAll returns a copy of batch with what a walk does not tell.
func (l *Live) describeAll(ctx context.Context, batch []Item) ([]Item, error) {
	field, end := rand.Text(), rand.Text()
	args := []string{field, end, strconv.Itoa(batchFileBytes)}
	for _, item := range batch {
		args = append(args, item.Path)
	}
	out := &process.Buffer{Limit: len(batch) * (batchFileBytes + 2*MaxPathBytes)}
	if _, err := l.run(ctx, out, batchScript, args...); err != nil {
		return nil, err
	}
	records := bytes.Split(out.Bytes, []byte(end))
	if len(records) != len(batch)+1 {
		return nil, ErrChanged
	}
	batch = slices.Clone(batch)
	for i := range batch {
		batch[i].learn(records[i], []byte(field))
	}
	return batch, nil
}

func (i *Item) learn(record, field []byte) {
	kind, rest, _ := bytes.Cut(record, []byte("\n"))
	switch kind := string(kind); {
	case i.Type == Special, i.Type == Dir && kind == "d":
	case i.Type == Link && kind == "l":
		i.LinkTarget = strings.TrimSuffix(string(rest), "\n")
	case i.Type == File && (kind == "f" || kind == "x"):
		i.Executable = kind == "x"
		if parts := bytes.Split(rest, field); len(parts) == 3 && string(parts[0]) == i.Path+"\n" && len(parts[1]) < batchFileBytes {
			i.content = parts[1]
		}
	case kind == "!":
		i.Type = Denied
	default:
		i.Type = Missing
	}
}
