package live

import (
	"maps"
	"testing"

	"k8s.io/apimachinery/pkg/types"

	"github.com/quotamark/quotamark/internal/ledger"
	"github.com/quotamark/quotamark/internal/testing/testcheck"
	"github.com/quotamark/quotamark/simulator/internal/recorder"
)

func TestLedgerChanges(t *testing.T) {
	granting := func(names ...string) *ledger.Ledger {
		return &ledger.Ledger{Grants: []ledger.Grant{{Group: "gpu", Names: names}}}
	}
	removing := func(name string) *ledger.Ledger {
		return &ledger.Ledger{Removals: []ledger.Removal{{Group: "gpu", Name: name}}}
	}
	for name, tc := range map[string]struct {
		// baseline is the result of the first list, and later holds the versions that follow it.
		baseline     *ledger.Ledger
		later        []*ledger.Ledger
		wantGrants   []recorder.Granted
		wantRemovals []recorder.Removed
	}{
		"a grant is reported once while its nodes are created": {
			later:      []*ledger.Ledger{granting("a", "b"), granting("a", "b"), granting("b"), {}},
			wantGrants: []recorder.Granted{{Group: "gpu", Nodes: []string{"a", "b"}}},
		},
		"a second grant of the group is reported too": {
			later: []*ledger.Ledger{granting("a"), granting("b")},
			wantGrants: []recorder.Granted{
				{Group: "gpu", Nodes: []string{"a"}}, {Group: "gpu", Nodes: []string{"b"}},
			},
		},
		"a grant during a stock-out says so": {
			later: []*ledger.Ledger{
				{Grants: []ledger.Grant{{Group: "gpu", Names: []string{"a"}, OutOfStock: true}}},
			},
			wantGrants: []recorder.Granted{{Group: "gpu", Nodes: []string{"a"}, OutOfStock: true}},
		},
		"a grant without names is ignored": {later: []*ledger.Ledger{granting()}},
		"a grant from before the run is ignored": {
			baseline: granting("a", "b"),
			later:    []*ledger.Ledger{granting("b")},
		},
		"a removal is reported once": {
			later:        []*ledger.Ledger{removing("a"), removing("a")},
			wantRemovals: []recorder.Removed{{Node: "a"}},
		},
		"a removal from before the run is ignored": {
			baseline:     removing("a"),
			later:        []*ledger.Ledger{removing("a"), removing("b")},
			wantRemovals: []recorder.Removed{{Node: "b"}},
		},
	} {
		for _, via := range []string{"watch", "relist"} {
			t.Run(name+"/"+via, func(t *testing.T) {
				var grants []recorder.Granted
				var removals []recorder.Removed
				changes := newLedgerChanges(
					func(grant recorder.Granted) { grants = append(grants, grant) },
					func(removal recorder.Removed) { removals = append(removals, removal) },
				)
				key := types.NamespacedName{Name: ledger.Name}
				listed := map[types.NamespacedName]*ledger.Ledger{}
				if tc.baseline != nil {
					listed[key] = tc.baseline
				}
				changes.Replace(maps.All(listed))
				for _, version := range tc.later {
					if via == "watch" {
						changes.Update(key, version)
					} else {
						listed[key] = version
						changes.Replace(maps.All(listed))
					}
				}
				testcheck.Equal(t, "grants", tc.wantGrants, grants)
				testcheck.Equal(t, "removals", tc.wantRemovals, removals)
			})
		}
	}
}
