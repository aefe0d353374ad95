package gang

import (
	"fmt"
	"testing"

	"github.com/quotamark/quotamark/internal/placement"
	"github.com/quotamark/quotamark/internal/testing/fake"
	"github.com/quotamark/quotamark/internal/testing/testcheck"
	"github.com/quotamark/quotamark/nodegroup"
)

func podsOf(count int, cores int64) Pods {
	pod := new(new(placement.Reader).Read(fake.PendingPod("a", "p", cores)))
	return Pods{Pod: pod, Matcher: placement.NewMatcher(pod), Count: count}
}

func TestAGangFitsOnlyIfAllItsPodsDo(t *testing.T) {
	spec := nodegroup.Spec{Name: "g", Resources: fake.Cores(8)}
	nodes := []Nodes{{Node: &placement.Node{NodeFacts: placement.FactsOf(spec.Template("n"))}, Count: 3}}
	for i, c := range []struct {
		gang []Pods
		want bool
	}{
		{[]Pods{podsOf(6, 4)}, true},
		{[]Pods{podsOf(7, 4)}, false},
		{[]Pods{podsOf(4, 5)}, false},
		{[]Pods{podsOf(3, 5), podsOf(3, 3)}, true},
		{[]Pods{podsOf(3, 5), podsOf(1, 4)}, false},
	} {
		testcheck.Equal(t, fmt.Sprint("gang ", i), c.want, Fits(c.gang, nodes))
	}
}
