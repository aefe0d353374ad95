package yamlfile

import (
	"bufio"
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"regexp"
	"strings"

	"go.yaml.in/yaml/v3"
	utilyaml "k8s.io/apimachinery/pkg/util/yaml"
)

// batchBytes is how much of a large list is parsed at a time.
const batchBytes = 64 << 10

var (
	itemsLine   = regexp.MustCompile(`(?m)^items:[ \t\r]*\n(?:[ \t\r]*(?:#.*)?\n)*( *)-[ \r\n]`)
	errTooLarge = fmt.Errorf("a document larger than %d MiB; only a list as kubectl writes it (-o yaml or -o json) "+
		"may be, so split this one with ---", maxDocumentBytes>>20)
)

// splitList hands over the items of a document that is over the size limit, as documents of their own.
func (r *reader) splitList() error {
	if text := bytes.TrimPrefix(r.text, []byte("---")); utilyaml.IsJSONBuffer(text) {
		r.unread(text)
		return r.splitJSONList()
	}
	found := itemsLine.FindSubmatchIndex(r.text)
	// Anything before the items but the list's own fields would be lost.
	if found == nil || bytes.Contains(r.text[:found[0]], []byte("\nspec:")) {
		return r.placed(errTooLarge, r.offset)
	}
	r.take(found[2])
	r.unread(r.text)
	dash := []byte(strings.Repeat(" ", found[3]-found[2]) + "-")
	for inItems := true; ; {
		start, err := r.readLine()
		line := r.text[start:]
		ended := len(line) == 0 || (line[0] == '-' && separator.Match(line))
		opensItem := len(line) > len(dash) && bytes.HasPrefix(line, dash) && line[len(dash)] <= ' '
		closesItems := ended || (line[0] > ' ' && line[0] != '#' && !opensItem)
		switch {
		case err != nil:
		case inItems && (closesItems || (opensItem && start >= batchBytes)):
			err, inItems = r.cut(start, true), opensItem
		case !inItems && ended:
			r.take(start) // the list's kind and metadata
		case !inItems && bytes.HasPrefix(line, []byte("items:")):
			err = r.placed(errors.New(`duplicate key "items" after this line; put --- between two lists`), r.offset)
		case len(r.text) > maxDocumentBytes:
			err = r.placed(errTooLarge, r.offset)
		}
		if ended || err != nil {
			return err
		}
	}
}

// unread empties text, and puts some of it back before the rest of the stream.
func (r *reader) unread(text []byte) {
	r.in, r.text = bufio.NewReader(io.MultiReader(bytes.NewReader(text), r.in)), nil
}

func (r *reader) splitJSONList() error {
	// The limit is renewed for each item, so that no one item can be huge.
	limited, items := &io.LimitedReader{R: r.in, N: maxDocumentBytes}, 0
	failure := r.deliver(0)
	j := newJSONReader(limited)
	j.onItem = func(item *yaml.Node) error {
		limited.N, j.values, items = maxDocumentBytes, 0, items+1
		if failure == nil {
			failure = r.deliverDocument(item, r.offset)
		}
		return failure
	}
	_, err := j.value(0, false)
	if limited.N == 0 || (err == nil && items == 0) {
		err = errTooLarge
	} else if err != nil {
		err = fmt.Errorf("not valid JSON: %w", err)
	}
	r.offset += j.line - 1
	r.unread(j.unused.Bytes())
	return cmp.Or(failure, r.placed(err, r.offset))
}
