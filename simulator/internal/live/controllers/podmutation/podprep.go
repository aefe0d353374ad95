// Package podmutation readies pods for the simulated cluster: it gives a tenant's
// pods the toleration for its nodes, and keeps hollow-node pods from the scheduler.
package podmutation

import (
	"context"
	"encoding/json"
	"net/http"
	"slices"

	"gomodules.xyz/jsonpatch/v2"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/webhook/admission"

	podadmission "github.com/quotamark/quotamark/internal/admission"
	"github.com/quotamark/quotamark/nodegroup"
	"github.com/quotamark/quotamark/simulator/internal/live/controllers/quotalister"
	"github.com/quotamark/quotamark/simulator/internal/live/process/hollowhost"
)

// Preparer changes pods on their way in.
type Preparer struct {
	Directory *quotalister.Directory
	// Tenants are those whose pods get a toleration.
	Tenants []nodegroup.Tenant
	// Marks are the run's labels, which in an existing cluster its nodes have as taints.
	Marks map[string]string
}

// Tolerate lets a pod onto the nodes of each tenant that its namespace is part of.
func (p *Preparer) Tolerate(ctx context.Context, namespace string, pod *corev1.PodSpec) error {
	for key, value := range p.Marks {
		toleration := corev1.Toleration{Key: key, Value: value, Effect: corev1.TaintEffectNoSchedule}
		pod.Tolerations = append(pod.Tolerations, toleration)
	}
	if len(p.Tenants) == 0 {
		return nil
	}
	quotas, err := p.Directory.ClusterQuotasOf(ctx, namespace)
	if err != nil {
		return err
	}
	candidates := []nodegroup.Tenant{{Namespace: namespace}}
	for _, quota := range quotas {
		candidates = append(candidates, nodegroup.Tenant{ClusterQuota: quota.Object.Name})
	}
	for _, tenant := range candidates {
		if slices.Contains(p.Tenants, tenant) {
			podadmission.TolerateTenant(pod, tenant)
		}
	}
	return nil
}

// Handle is the mutating webhook.
func (p *Preparer) Handle(ctx context.Context, request admission.Request) admission.Response {
	var pod corev1.Pod
	if err := json.Unmarshal(request.Object.Raw, &pod); err != nil {
		return admission.Errored(http.StatusBadRequest, err)
	}
	if err := p.Tolerate(ctx, request.Namespace, &pod.Spec); err != nil {
		return admission.Denied(err.Error())
	}
	if hollowhost.IsHollow(&pod) && len(pod.Spec.SchedulingGates) == 0 && pod.Spec.NodeName == "" {
		pod.Spec.SchedulingGates = []corev1.PodSchedulingGate{{Name: hollowhost.Gate}}
	}
	// A hollow kubelet would really send a lifecycle hook's request, to an address that is not the pod's.
	for _, containers := range [][]corev1.Container{pod.Spec.InitContainers, pod.Spec.Containers} {
		for i := range containers {
			containers[i].Lifecycle = nil
		}
	}
	return admission.Patched("", jsonpatch.NewOperation("replace", "/spec", &pod.Spec))
}
