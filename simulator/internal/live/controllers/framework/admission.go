package framework

import (
	"context"

	corev1 "k8s.io/api/core/v1"
	nodev1 "k8s.io/api/node/v1"
	schedulingv1 "k8s.io/api/scheduling/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/quotamark/quotamark/internal/admission"
)

// AdmissionChain returns the admission chain for the cluster's present LimitRanges and classes, and those objects.
func (e Env) AdmissionChain(ctx context.Context) (_ *admission.Chain, objects []metav1.Object, _ error) {
	for _, list := range []client.ObjectList{
		&corev1.LimitRangeList{}, &schedulingv1.PriorityClassList{}, &nodev1.RuntimeClassList{},
	} {
		items, err := List[client.Object](ctx, e.Client, list)
		if err != nil {
			return nil, nil, err
		}
		for _, item := range items {
			objects = append(objects, item)
		}
	}
	return admission.NewChain(objects), objects, nil
}
