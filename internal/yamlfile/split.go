package yamlfile

import (
	"bytes"
	"encoding/json"
	"errors"
	"io"
	"regexp"
	"slices"
)

const (
	// windowBytes holds a document, and the start of the line that ends it.
	windowBytes = maxDocumentBytes + 16
	// batchBytes is how much of a large YAML list is parsed at a time.
	batchBytes = 64 << 10
	bom        = "\ufeff"
)

var (
	separator = regexp.MustCompile(`\A---(\s|\z)`)
	// jq writes one value after another, and null where it finds none.
	jsonStart = regexp.MustCompile(`\A(?:---)?\s*(\{|null[\s{])`)
	jsonComma = regexp.MustCompile(`\A\s*,\s*`)
	yamlItems = regexp.MustCompile(`(?m)^items:[ \t\r]*\n(?:[ \t\r]*(?:#.*)?\n)*( *-)[ \r\n]`)
)

// split cuts off the next document or, if that is over the size limit and a list, its items.
func (r *reader) split() error {
	start := jsonStart.FindSubmatchIndex(r.peek())
	if start != nil {
		r.take(start[2]) // YAML has no need of it either.
		// What fails here may be YAML in flow style.
		if size, err := r.jsonSize(nil); err == nil {
			return r.cut(size, parseJSON)
		}
	}
	switch size, fits := r.until(func(size int, line []byte) bool { return size > 0 && separator.Match(line) }); {
	case fits:
		return r.cut(size, parseYAML)
	case start != nil:
		return r.splitJSONList()
	}
	return r.splitYAMLList()
}

func (r *reader) splitYAMLList() error {
	found := yamlItems.FindSubmatchIndex(r.peek())
	// Anything before the items but the list's own fields would be lost.
	if found == nil || bytes.Contains(r.peek()[:found[0]], []byte("\nspec:")) {
		return r.tooLarge()
	}
	dash := bytes.Clone(r.peek()[found[2]:found[3]])
	head := slices.Concat(r.take(found[2]), dash, []byte("\n"))
	opensItem := func(line []byte) bool {
		return len(line) > len(dash) && bytes.HasPrefix(line, dash) && line[len(dash)] <= ' '
	}
	for opensItem(r.peek()) {
		size, fits := r.until(func(size int, line []byte) bool {
			if opensItem(line) {
				return size >= batchBytes
			}
			return line[0] > ' ' && line[0] != '#'
		})
		if !fits {
			return r.tooLarge()
		}
		if err := r.cut(size, parseItems); err != nil {
			return err
		}
	}
	size, fits := r.until(func(_ int, line []byte) bool { return separator.Match(line) })
	if !fits {
		return r.tooLarge()
	}
	return r.skipTail(head, size, parseYAML)
}

func (r *reader) splitJSONList() error {
	decoder := json.NewDecoder(bytes.NewReader(r.peek()))
	_, _ = decoder.Token() // The opening brace.
	for key, _ := decoder.Token(); key != "items"; key, _ = decoder.Token() {
		if decoder.Decode(new(json.RawMessage)) != nil {
			return r.tooLarge()
		}
	}
	if opening, _ := decoder.Token(); opening != json.Delim('[') {
		return r.tooLarge()
	}
	head := append(r.take(int(decoder.InputOffset())), `"the items"`...)
	for more := true; more; {
		size, err := r.jsonSize(nil)
		if err != nil {
			return err
		}
		if err := r.cut(size, parseJSON); err != nil {
			return err
		}
		more = len(r.take(len(jsonComma.Find(r.peek())))) > 0
	}
	size, err := r.jsonSize(head)
	if err != nil {
		return err
	}
	return r.skipTail(head, size, parseJSON)
}

// skipTail passes over the kind and metadata that follow a list's items. They must make one map with
// head, which is the list as far as its items with a placeholder for them all. Else something would be lost.
func (r *reader) skipTail(head []byte, size int, format parser) error {
	line := r.offset + 1
	nodes, err := parse(slices.Concat(head, r.take(size)), format)
	if err != nil || len(nodes) != 1 || (&Document{r.name, nodes[0]}).CheckKeys() != nil {
		return r.errorf(line, "after the items comes bad syntax or a duplicate key; "+
			"put --- between two lists or objects")
	}
	return nil
}

// until returns how many bytes come before the first line that ends a chunk, or before the end of the stream.
func (r *reader) until(ends func(size int, line []byte) bool) (size int, fits bool) {
	for line := range bytes.Lines(r.peek()) {
		if ends(size, line) {
			break
		}
		size += len(line)
	}
	return size, size < windowBytes
}

// jsonSize returns how many bytes complete a JSON value that has begun as given, with the white space after it.
func (r *reader) jsonSize(begun []byte) (int, error) {
	decoder := json.NewDecoder(io.MultiReader(bytes.NewReader(begun), bytes.NewReader(r.peek())))
	switch err := decoder.Decode(new(json.RawMessage)); {
	case errors.Is(err, io.ErrUnexpectedEOF) && r.ahead.Len() == windowBytes:
		return 0, r.tooLarge()
	case err != nil:
		return 0, r.errorf(r.offset+1, "not valid JSON from here on: %v", err)
	}
	decoder.More() // It passes over the white space.
	return int(decoder.InputOffset()) - len(begun), nil
}

func (r *reader) tooLarge() error {
	return r.errorf(r.offset+1, "a document larger than %d MiB; only a list as kubectl writes it (-o yaml or -o json) "+
		"may be, so split this one with ---", maxDocumentBytes>>20)
}

// peek returns the next windowBytes of the stream, or all that is left.
func (r *reader) peek() []byte {
	for read := int64(1); read > 0 && r.readErr == nil; {
		seam := max(r.ahead.Len()-len(bom), 0)
		read, r.readErr = r.ahead.ReadFrom(io.LimitReader(r.in, int64(windowBytes-r.ahead.Len())))
		// Joining files with cat leaves byte-order marks in the middle.
		if fresh := r.ahead.Bytes()[seam:]; bytes.Contains(fresh, []byte(bom)) {
			fresh = bytes.ReplaceAll(fresh, []byte("\n"+bom), []byte("\n"))
			r.ahead.Truncate(seam)
			r.ahead.Write(fresh)
		}
	}
	return r.ahead.Bytes()
}

// take removes the next size bytes, and returns a copy of them.
func (r *reader) take(size int) []byte {
	text := bytes.Clone(r.ahead.Next(size))
	r.offset += bytes.Count(text, []byte("\n"))
	return text
}
