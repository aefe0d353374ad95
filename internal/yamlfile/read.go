package yamlfile

import (
	"bytes"
	"cmp"
	"fmt"
	"io"
	"os"
	"sync"

	"go.yaml.in/yaml/v3"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// The items of a large list count as documents of their own, so a dump of a large cluster is never held whole.
const (
	maxFileBytes     = 8 << 30
	maxDocuments     = 5_000_000
	maxBlankBytes    = 16 << 20
	maxAliasBytes    = 16 << 20
	maxDocumentBytes = 8 << 20
	maxValues        = 1_500_000
	maxDepth         = 100
)

var errFileTooLarge = fmt.Errorf("larger than %d GiB, the limit for one file", maxFileBytes>>30)

// ReadOne reads a file that holds exactly one document.
func ReadOne(path string) (only *Document, err error) {
	err = ReadFile(path, func(d *Document) error {
		if only != nil {
			return d.Errorf("", "a second document; this file takes one")
		}
		only = d
		return nil
	})
	if err == nil && only == nil {
		return nil, &Error{File: path, Cause: "the file is empty"}
	}
	return only, err
}

// ReadFile calls each for every document of a file that is not empty.
func ReadFile(path string, each func(*Document) error) error {
	file, err := os.Open(path)
	if err != nil {
		return FileError(path, err)
	}
	defer func() { _ = file.Close() }()
	if info, err := file.Stat(); err == nil && info.Size() > maxFileBytes {
		return FileError(path, errFileTooLarge)
	}
	return Read(path, file, each)
}

// Read is ReadFile for a stream, which errors call by the given name.
func Read(name string, stream io.Reader, each func(*Document) error) error {
	limited := &io.LimitedReader{R: stream, N: maxFileBytes + 1}
	r := &reader{name: name, each: each, in: transform.NewReader(limited, unicode.BOMOverride(transform.Nop))}
	if bytes.HasPrefix(r.peek(), []byte(bom)) {
		r.take(len(bom)) // A file that was converted to UTF-16 with its mark has two.
	}
	var err error
	for err == nil && len(r.peek()) > 0 {
		err = r.split()
	}
	switch {
	case limited.N == 0:
		return FileError(name, errFileTooLarge)
	case r.readErr != nil:
		return FileError(name, r.readErr)
	}
	earlierErr := r.drain(0)
	return cmp.Or(earlierErr, err)
}

// reader cuts a stream into chunks, which are parsed on all cores and delivered in order.
type reader struct {
	name    string
	each    func(*Document) error
	in      io.Reader
	readErr error
	// ahead has been read and not yet cut. It starts after line offset.
	ahead  bytes.Buffer
	offset int
	queue  []chunk

	documents, blankBytes, aliasBytes int
}

// chunk is a part of the stream that can be parsed on its own.
type chunk struct {
	offset, size int
	// parse does the work once, and gives every caller its result.
	parse func() ([]*yaml.Node, error)
}

const maxQueued = 8

// cut takes the next size bytes as a chunk.
func (r *reader) cut(size int, format parser) error {
	c := chunk{offset: r.offset, size: size}
	text := r.take(size)
	c.parse = sync.OnceValues(func() ([]*yaml.Node, error) { return parse(text, format) })
	// Parsing takes up to 100 times the text's memory, so a large chunk waits for its turn.
	if size < 4*batchBytes {
		go func() { _, _ = c.parse() }()
	}
	r.queue = append(r.queue, c)
	return r.drain(maxQueued)
}

// drain delivers the oldest chunks, until at most keep are left.
func (r *reader) drain(keep int) error {
	for ; len(r.queue) > keep; r.queue = r.queue[1:] {
		if err := r.deliver(r.queue[0]); err != nil {
			r.queue = nil
			return err
		}
	}
	return nil
}

func (r *reader) deliver(c chunk) error {
	nodes, parseErr := c.parse()
	if len(nodes) == 0 && parseErr == nil {
		r.blankBytes += max(c.size, 16) // Even the shortest takes time.
	}
	if r.blankBytes > maxBlankBytes {
		return r.errorf(c.offset+1, "more than %d MiB of empty documents, the limit for one file", maxBlankBytes>>20)
	}
	if r.documents += len(nodes); r.documents > maxDocuments {
		return r.errorf(0, "more than %d documents, the limit for one file", maxDocuments)
	}
	// Honest use of anchors grows with the file, and a bomb does not.
	r.aliasBytes = max(r.aliasBytes-16*c.size, 0)
	if err := r.expand(nodes, c.offset, 0, false); err != nil {
		return err
	}
	for _, node := range nodes {
		if err := r.each(&Document{r.name, node}); err != nil {
			return err
		}
	}
	return r.placed(parseErr, c.offset)
}

func (r *reader) errorf(line int, format string, args ...any) error {
	return &Error{File: r.name, Line: line, Cause: fmt.Sprintf(format, args...)}
}
