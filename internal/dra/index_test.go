package dra

import (
	"testing"

	corev1 "k8s.io/api/core/v1"
	resourceapi "k8s.io/api/resource/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/quotamark/quotamark/internal/testing/testcheck"
)

func TestRefsOf(t *testing.T) {
	pod := &corev1.Pod{
		Spec: corev1.PodSpec{ResourceClaims: []corev1.PodResourceClaim{
			{Name: "a", ResourceClaimName: new("shared")},
			{Name: "b", ResourceClaimTemplateName: new("template")},
			{Name: "c", ResourceClaimTemplateName: new("template")},
		}},
		Status: corev1.PodStatus{
			ResourceClaimStatuses:       []corev1.PodResourceClaimStatus{{Name: "c", ResourceClaimName: new("pod-c")}},
			ExtendedResourceClaimStatus: &corev1.PodExtendedResourceClaimStatus{ResourceClaimName: "extended"},
		},
	}
	testcheck.Equal(t, "references", []Ref{
		{Claim: "shared"},
		{Template: "template"},
		{Claim: "pod-c", Template: "template"},
		{Claim: "extended", Implied: true},
	}, RefsOf(pod))
}

func TestResolve(t *testing.T) {
	const notCreated = "(not created)"
	for name, c := range map[string]struct {
		refs            []Ref
		mayBeIncomplete bool
		want            []string
		wantErr         string
	}{
		"a claim counts once": {refs: []Ref{{Claim: "claim"}, {Claim: "claim"}}, want: []string{"claim"}},
		"a template counts each time": {
			refs: []Ref{{Template: "template"}, {Template: "template"}}, want: []string{notCreated, notCreated},
		},
		"a created claim replaces its template": {
			refs: []Ref{{Claim: "claim", Template: "template"}}, want: []string{"claim"},
		},
		"a missing claim": {refs: []Ref{{Claim: "gone"}}, wantErr: "its ResourceClaim gone does not exist"},
		"a missing template": {
			refs: []Ref{{Template: "gone"}}, wantErr: "its ResourceClaimTemplate gone does not exist",
		},
		"the scheduler's claim may be missing": {refs: []Ref{{Claim: "gone", Implied: true}}},
		"an incomplete list may lack a claim":  {refs: []Ref{{Claim: "gone"}}, mayBeIncomplete: true},
	} {
		t.Run(name, func(t *testing.T) {
			index := NewIndex(Objects{
				Claims: []*resourceapi.ResourceClaim{{ObjectMeta: metav1.ObjectMeta{Namespace: "team", Name: "claim"}}},
				Templates: []*resourceapi.ResourceClaimTemplate{
					{ObjectMeta: metav1.ObjectMeta{Namespace: "team", Name: "template"}},
				},
				AllClaims: !c.mayBeIncomplete,
			}, nil)
			claims, err := index.Resolve("team", c.refs)
			var got []string
			for _, claim := range claims {
				if claim.Object == nil {
					got = append(got, notCreated)
				} else {
					got = append(got, claim.Object.Name)
				}
			}
			var gotErr string
			if err != nil {
				gotErr = err.Error()
			}
			testcheck.Equal(t, "claims", c.want, got)
			testcheck.Equal(t, "error", c.wantErr, gotErr)
		})
	}
}

func TestAnIndexKeepsTheNewestGenerationOfEachPool(t *testing.T) {
	newSlice := func(name, pool string, generation int64, node *string) *resourceapi.ResourceSlice {
		return &resourceapi.ResourceSlice{
			ObjectMeta: metav1.ObjectMeta{Name: name},
			Spec: resourceapi.ResourceSliceSpec{
				Driver: nvidia, NodeName: node, Pool: resourceapi.ResourcePool{Name: pool, Generation: generation},
			},
		}
	}
	namesOf := func(list []*resourceapi.ResourceSlice) (names []string) {
		for _, slice := range list {
			names = append(names, slice.Name)
		}
		return names
	}
	index := NewIndex(Objects{Slices: []*resourceapi.ResourceSlice{
		newSlice("old", "local", 1, new("node")),
		newSlice("new", "local", 2, new("node")),
		newSlice("network", "fabric", 1, nil),
	}}, nil)
	testcheck.Equal(t, "the node's slices", []string{"new"}, namesOf(index.SlicesOf("node")))
	testcheck.Equal(t, "shared slices", []string{"network"}, namesOf(index.Shared))
}
