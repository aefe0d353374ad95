package live

import (
	"testing"

	"github.com/quotamark/quotamark/builder"
	"github.com/quotamark/quotamark/internal/testing/testcheck"
	"github.com/quotamark/quotamark/nodegroup"
	"github.com/quotamark/quotamark/simulator/internal/scenario"
)

func TestKubeletsForAStep(t *testing.T) {
	mixed := []*nodegroup.Spec{
		{Name: "cpu", Backend: builder.Kubemark, MinSize: 2, MaxSize: 10},
		{Name: "gpu", Backend: builder.Kubemark, MinSize: 1, MaxSize: 20},
		{Name: "fake", Backend: builder.Kwok, MinSize: 4, MaxSize: 5},
	}
	scale := func(group string, to int) scenario.Step {
		return scenario.Step{Scale: &scenario.Scale{Group: group, To: &to}}
	}
	expect := func(group string, nodes int) scenario.Step {
		return scenario.Step{Expect: &scenario.Expect{Group: group, Nodes: &scenario.Count{Min: nodes}}}
	}
	for name, tc := range map[string]struct {
		groups []*nodegroup.Spec
		step   scenario.Step
		want   int
	}{
		"scaling adds the other hollow groups' minimum": {mixed, scale("cpu", 7), 8},
		"scaling stops at maxSize":                      {mixed, scale("cpu", 50), 11},
		"scaling a kwok group adds none":                {mixed, scale("fake", 5), 3},
		"nodes expected of one group":                   {mixed, expect("gpu", 6), 8},
		"nodes expected of all use kwok first":          {mixed, expect("", 12), 7},
		"nodes expected of all that kwok can supply":    {mixed, expect("", 4), 0},
		"no hollow group":                               {mixed[2:], expect("", 12), 0},
		"an expectation without nodes":                  {mixed, scenario.Step{Expect: &scenario.Expect{}}, 0},
		"another kind of step":                          {mixed, scenario.Step{}, 0},
	} {
		t.Run(name, func(t *testing.T) {
			testcheck.Equal(t, "kubelets", tc.want, newGroupSizes(tc.groups).kubeletsFor(&tc.step))
		})
	}
}
