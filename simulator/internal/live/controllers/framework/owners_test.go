package framework

import (
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/quotamark/quotamark/internal/testing/testcheck"
)

func TestSameOwner(t *testing.T) {
	childOf := func(uid types.UID) *metav1.ObjectMeta {
		owner := widgetKind.New()
		owner.SetName("w")
		owner.SetUID(uid)
		return &metav1.ObjectMeta{OwnerReferences: OwnedBy(owner)}
	}
	for name, tc := range map[string]struct {
		present *metav1.ObjectMeta
		want    bool
	}{
		"the same owner":                    {childOf("1"), true},
		"an earlier owner of the same name": {childOf("0"), false},
		"no owner":                          {&metav1.ObjectMeta{}, false},
	} {
		t.Run(name, func(t *testing.T) {
			testcheck.Equal(t, "same owner", tc.want, SameOwner(tc.present, childOf("1")))
		})
	}
}
