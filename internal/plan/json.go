package plan

import (
	"bytes"
	"encoding/json"
	"io"
	"slices"

	"github.com/quotamark/quotamark/internal/display"
)

// WriteJSON writes the plan as indented JSON. It encodes a few waiting pods at a time, since there may be millions.
func (p *Plan) WriteJSON(out io.Writer) error {
	const start, end, rowsAtATime = "\n  \"waiting\": [", "\n  ]", 1000
	rest := *p
	rest.Waiting = []display.Waiting{}
	data, err := json.MarshalIndent(rest, "", "  ")
	if err != nil {
		return err
	}
	// No text in the plan can hold start, whose line break would be escaped.
	head, tail, _ := bytes.Cut(data, []byte(start+"]"))
	pending, closing := slices.Concat(head, []byte(start)), "]"
	for rows := range slices.Chunk(p.Waiting, rowsAtATime) {
		list, err := json.MarshalIndent(rows, "  ", "  ")
		if err != nil {
			return err
		}
		if closing == end {
			pending = append(pending, ',')
		}
		if _, err := out.Write(append(pending, list[len("["):len(list)-len(end)]...)); err != nil {
			return err
		}
		pending, closing = nil, end
	}
	_, err = out.Write(slices.Concat(pending, []byte(closing), tail, []byte("\n")))
	return err
}
