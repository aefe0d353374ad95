package ledger

import (
	"encoding/json"
	"testing"

	corev1 "k8s.io/api/core/v1"

	"github.com/quotamark/quotamark/internal/testing/testcheck"
	"github.com/quotamark/quotamark/internal/testing/testfiles"
)

// Users' clusters hold this. Every later release must read it.
const version1 = `{"apiVersion":"quotamark/v1",` +
	`"grants":[{"group":"g","count":2,"names":["g-a"],"time":"2026-01-01T00:00:01Z","asOf":"2026-01-01T00:00:00Z"}],` +
	`"removals":[{"group":"g","name":"g-b","node":"g-b-x","done":"2026-01-01T00:00:02Z"},{"group":"g","name":"g-c"}]}`

func TestVersion1IsMigratedWithoutLoss(t *testing.T) {
	ledger, err := Parse(&corev1.ConfigMap{Data: map[string]string{dataKey: version1}})
	if err != nil {
		t.Fatal(err)
	}
	var stored Ledger
	testcheck.NoError(t, json.Unmarshal([]byte(version1), &stored))
	testcheck.Equal(t, "grants", stored.Grants, ledger.Grants)
	testcheck.Equal(t, "removals", stored.Removals, ledger.Removals)

	written, err := ledger.encode()
	testcheck.NoError(t, err)
	testcheck.Contains(t, "the next write", string(written), currentVersion)
	var migrated Ledger
	testcheck.NoError(t, migrated.decode(written))
	testcheck.Equal(t, "grants after the migration", stored.Grants, migrated.Grants)
	testcheck.Equal(t, "removals after the migration", stored.Removals, migrated.Removals)
}

func TestALaterVersionIsNotTakenForEmpty(t *testing.T) {
	_, err := Parse(&corev1.ConfigMap{Data: map[string]string{dataKey: `{"apiVersion":"quotamark/v3"}`}})
	testfiles.WantError(t, err, "ledger.json", "quotamark/v3")
}
