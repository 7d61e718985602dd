package workspace

import (
	"context"
	"crypto/sha256"
	"errors"
	"io"
)

// blockBytes is how much of a frozen file is held in memory and checked at a time.
const blockBytes = 1 << 20

// ErrEdited means that a file no longer holds what [Freeze] read.
var ErrEdited = errors.New("it was edited while being copied; repeat the call")

// Freeze reads the first size bytes of a file that someone else can write to. It
// returns their fingerprint, and a reader that gives those very bytes or fails
// with [ErrEdited]. Only a hash of each block is kept, so a large file costs
// neither memory nor disk. The reader is not safe for concurrent use.
func Freeze(ctx context.Context, file io.ReaderAt, size int64) (content *io.SectionReader, fingerprint string, err error) {
	f := &frozenFile{file: file, size: size, block: make([]byte, min(size, blockBytes)), loaded: -1}
	whole := sha256.New()
	for index := int64(0); index*blockBytes < size; index++ {
		if ctx.Err() != nil {
			return nil, "", context.Cause(ctx)
		}
		sum, err := f.read(index)
		if err != nil {
			return nil, "", err
		}
		f.sums, f.loaded = append(f.sums, sum), index
		whole.Write(sum[:])
	}
	return io.NewSectionReader(f, 0, size), string(whole.Sum(nil)), nil
}

type frozenFile struct {
	file   io.ReaderAt
	size   int64
	sums   [][sha256.Size]byte
	block  []byte
	loaded int64 // the index of the block, or -1 unless it matches its sum
}

// read fills f.block from the file, and returns its hash.
func (f *frozenFile) read(index int64) (sum [sha256.Size]byte, err error) {
	f.block, f.loaded = f.block[:min(blockBytes, f.size-index*blockBytes)], -1
	n, err := f.file.ReadAt(f.block, index*blockBytes)
	switch {
	case n == len(f.block):
		return sha256.Sum256(f.block), nil
	case errors.Is(err, io.EOF):
		return sum, ErrEdited
	}
	return sum, err
}

// ReadAt relies on its section reader to stay within the size.
func (f *frozenFile) ReadAt(p []byte, offset int64) (n int, err error) {
	for n < len(p) {
		at := offset + int64(n)
		if index := at / blockBytes; index != f.loaded {
			sum, err := f.read(index)
			if err != nil {
				return n, err
			}
			if sum != f.sums[index] {
				return n, ErrEdited
			}
			f.loaded = index
		}
		n += copy(p[n:], f.block[at%blockBytes:])
	}
	return n, nil
}
