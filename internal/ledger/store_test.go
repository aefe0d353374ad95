package ledger

import (
	"testing"

	corev1 "k8s.io/api/core/v1"

	"github.com/quotamark/quotamark/internal/testfiles"
)

// Users' clusters hold this. Every later release must read it.
const version1 = `{"apiVersion":"quotamark/v1",` +
	`"grants":[{"group":"g","count":2,"names":["g-a"],"time":"2026-01-01T00:00:01Z","asOf":"2026-01-01T00:00:00Z"}],` +
	`"removals":[{"group":"g","name":"g-b","node":"g-b-x","done":"2026-01-01T00:00:02Z"},{"group":"g","name":"g-c"}]}`

func TestVersion1OpensWhole(t *testing.T) {
	book, err := decode(&corev1.ConfigMap{Data: map[string]string{key: version1}})
	if err != nil {
		t.Fatal(err)
	}
	if got, _ := book.encode(); string(got) != version1 {
		t.Errorf("encoded again: got\n%s\nwant\n%s", got, version1)
	}
}

func TestALaterVersionIsNotTakenForEmpty(t *testing.T) {
	_, err := decode(&corev1.ConfigMap{Data: map[string]string{key: `{"apiVersion":"quotamark/v3"}`}})
	testfiles.WantError(t, err, "ledger.json", "quotamark/v3")
}
