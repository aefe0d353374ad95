package plan

import (
	"encoding/json"
	"strings"
	"testing"

	"github.com/quotamark/quotamark/internal/display"
	"github.com/quotamark/quotamark/internal/testing/testcheck"
)

func TestTheJSONIsTheSameAsInOnePiece(t *testing.T) {
	for _, rows := range []int{0, 1, 2001} {
		p := &Plan{Warnings: []string{"\n  \"waiting\": []"}, Waiting: make([]display.Waiting, rows)}
		p.Skipped = map[string]int{"a": 1}
		want, err := json.MarshalIndent(p, "", "  ")
		testcheck.NoError(t, err)
		var got strings.Builder
		testcheck.NoError(t, p.WriteJSON(&got))
		testcheck.Equal(t, "the JSON", string(want)+"\n", got.String())
	}
}
