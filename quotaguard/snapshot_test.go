package quotaguard

import (
	"fmt"
	"testing"

	"github.com/quotamark/quotamark/internal/testing/testcheck"
)

func TestUnlistedNodesAndTalliesCountAsListedOnesDo(t *testing.T) {
	for name, c := range map[string]struct {
		tenant groupOption
		limit  string
		want   int
	}{
		"a dedicated group pays for its nodes": {forNamespace("a"), "cpu=22", 2},
		"a shared group's pods hold quota":     {sized(0, 100), "cpu=16", 1},
		"the nodes count towards its maximum":  {sized(0, 4), "cpu=99", 1},
	} {
		listed := snapshot(quotaIn("a", c.limit), groupOf("g", "cpu=4", c.tenant, withNodes(3)),
			podsIn("a", 1, "cpu=3", on("g-0")), podsIn("a", 1, "cpu=3", on("g-1")), podsIn("a", 1, "cpu=3", on("g-2")),
			podsIn("a", 2, "cpu=4"))
		counted := *listed
		counted.Pods = listed.Pods[3:]
		counted.Groups = []Group{{Spec: listed.Groups[0].Spec, Unlisted: 3, Tallies: []Tally{{listed.Pods[0], 3}}}}
		want, got := Evaluate(listed), Evaluate(&counted)
		testcheck.Equal(t, name, map[string]int{"g": c.want}, headrooms(got))
		testcheck.Equal(t, name,
			fmt.Sprint(headrooms(want), want.Footprints()), fmt.Sprint(headrooms(got), got.Footprints()))
	}
}
