package proportional

import (
	"testing"

	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/quotamark/quotamark/internal/testing/testcheck"
)

func TestAMaxOfZeroIsNoCap(t *testing.T) {
	for maxValue, want := range map[string]string{"0": "5", "4": "4", "9": "5"} {
		r := rule{Max: new(resource.MustParse(maxValue)), NodesPerStep: 1}
		r.Base, r.Step = resource.MustParse("2"), resource.MustParse("1")
		testcheck.Equal(t, "with a max of "+maxValue, want, new(r.valueAt(Size{nodes: 3})).String())
	}
}
