package autoscaler

import (
	"fmt"
	"testing"

	"github.com/quotamark/quotamark/internal/resources"
	"github.com/quotamark/quotamark/internal/testing/testcheck"
)

func TestWhichGroupAnExpanderPicks(t *testing.T) {
	priorities, err := ParsePriorities("{1: [.*], 5: [^medium$, ^large$]}")
	testcheck.NoError(t, err)
	for expanders, want := range map[string]string{
		"least-waste":          "small 4",
		"least-nodes":          "large 1",
		"most-pods":            "medium 3",
		"priority":             "medium 3",
		"priority,least-nodes": "large 1",
		"price":                "medium 3",
	} {
		w := newTestCluster(t, "--expander="+expanders)
		w.loop.settings.Priorities = priorities
		w.loop.settings.Prices = resources.Prices{}
		for _, g := range []struct {
			name  string
			cores int64
			price float64
		}{{"small", 2, 9}, {"medium", 5, 1}, {"large", 16, 99}} {
			size := resources.SizeOf(w.addGroup(g.name, g.cores).Template, "")
			w.loop.settings.Prices[g.name] = resources.PricedNode{NodeSize: size, Price: g.price}
		}
		// The last pod does not fit on a small node.
		for _, cores := range []int64{2, 2, 2, 2, 3} {
			w.addPod(cores, "")
		}
		testcheck.Equal(t, expanders, []string{"ScaleUp {" + want + "}"}, w.scan(0))
	}
}

func TestChainsThatClusterAutoscalerRefuses(t *testing.T) {
	for chain, want := range map[string]string{
		"cheapest": `got "cheapest"`, "price,price": "given twice", "random,price": "no expander can follow random",
	} {
		_, _, err := ParseFlags(false, []string{"--expander=" + chain})
		testcheck.Contains(t, chain, fmt.Sprint(err), want)
	}
}
