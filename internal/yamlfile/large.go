package yamlfile

import (
	"bytes"
	"regexp"
)

// batchBytes is how much of a large list is parsed at a time.
const batchBytes = 64 << 10

var itemsLine = regexp.MustCompile(`(?m)^items:[ \t\r]*\n(?:[ \t\r]*(?:#.*)?\n)*( *)-[ \r\n]`)

// largeList reads a document that is over the size limit, if it is a list, and
// hands its items over as documents of their own.
func (r *reader) largeList() error {
	if start := jsonStart(r.text); start >= 0 {
		r.drop(start)
		return r.largeJSON()
	}
	found := itemsLine.FindSubmatchIndex(r.text)
	// Anything before the items but the list's own fields would be lost.
	if found == nil || bytes.Contains(r.text[:found[0]], []byte("\nspec:")) {
		return r.tooLarge()
	}
	indent := found[3] - found[2]
	r.drop(found[2])
	// Read it again line by line, now that it is known to be a list.
	r.unread(r.text)
	r.text = nil

	for inItems := true; ; {
		start, err := r.readLine()
		if err != nil {
			return err
		}
		line := r.text[start:]
		ended, content := len(line) == 0 || isSeparator(line), bytes.TrimLeft(line, " ")
		opens := len(line)-len(content) == indent && len(content) > 1 && content[0] == '-' && content[1] <= ' '
		closes := len(line) > 0 && line[0] > ' ' && line[0] != '#' && !opens
		switch {
		case inItems && (ended || closes || (opens && start >= batchBytes)):
			err, inItems = r.emitItems(start), opens
		case !inItems && ended:
			r.drop(start) // the list's kind and metadata
		case !inItems && bytes.HasPrefix(line, []byte("items:")):
			err = &Error{File: r.name, Line: r.offset + 1, Cause: `duplicate key "items" after this line; put --- between two lists`}
		case len(r.text) > maxDocumentBytes:
			err = r.tooLarge()
		}
		if ended || err != nil {
			return err
		}
	}
}

func (r *reader) emitItems(n int) error {
	defer r.drop(n)
	return r.parseYAML(r.text[:n], func(batch *Document) error {
		items, _ := batch.Items()
		for _, item := range items {
			if err := r.counted(item); err != nil {
				return err
			}
		}
		return nil
	})
}
