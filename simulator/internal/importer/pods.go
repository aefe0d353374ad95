package importer

import (
	"maps"
	"slices"
	"strings"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/sets"
	resourcehelper "k8s.io/component-helpers/resource"
	coredefaults "k8s.io/kubernetes/pkg/apis/core/v1"
	"k8s.io/utils/ptr"

	"github.com/quotamark/quotamark/internal/resources"
)

// copyTemplate reduces a pod or a pod template, in place, to what the scheduler and the quotas read. It also records
// the pod's requests in of, which is the object that contains it.
func (c *copier) copyTemplate(of *copied, fields map[string]any) error {
	var template corev1.PodTemplateSpec
	if err := runtime.DefaultUnstructuredConverter.FromUnstructured(fields, &template); err != nil {
		return err
	}
	template.ObjectMeta = c.cleanMeta(template.ObjectMeta)
	if of.kind == "Job" {
		delete(template.Labels, "job-name")
		delete(template.Labels, batchv1.JobNameLabel)
	}
	c.keepQueue(of.item, &template)
	if name := template.Spec.SchedulerName; name != "" && name != corev1.DefaultSchedulerName {
		c.countLeftOut("other schedulers, in pods that the default one now places")
	}
	template.Spec = schedulingFields(&template.Spec)
	c.dropMissing(of.namespace, &template.Spec)
	c.unpin(&template.Spec)

	pod := &corev1.Pod{Spec: *template.Spec.DeepCopy()}
	coredefaults.SetDefaults_Pod(pod)
	for name, amount := range resourcehelper.PodRequests(pod, resourcehelper.PodResourcesOptions{}) {
		if resources.IsGPU(name) {
			of.maxGPUs = max(of.maxGPUs, amount.Value())
		} else if name == corev1.ResourceCPU {
			of.maxMilliCPU = max(of.maxMilliCPU, amount.MilliValue())
		}
	}
	converted, err := runtime.DefaultUnstructuredConverter.ToUnstructured(&template)
	maps.Copy(fields, converted)
	return err
}

// schedulingFields returns a pod spec with only the fields that affect scheduling, quota or run time. It lists the
// fields to keep, so that no environment, command or secret is copied. It modifies from.Volumes.
func schedulingFields(from *corev1.PodSpec) corev1.PodSpec {
	containers := func(all []corev1.Container) (kept []corev1.Container) {
		for _, c := range all {
			kept = append(kept, corev1.Container{
				Name: c.Name, Image: c.Image, Resources: c.Resources, Ports: c.Ports, RestartPolicy: c.RestartPolicy,
			})
		}
		return kept
	}
	// A claim ties a pod to a zone, and local storage keeps its node from being removed.
	affectsNothing := func(v corev1.Volume) bool {
		return v.PersistentVolumeClaim == nil && v.Ephemeral == nil && v.EmptyDir == nil && v.HostPath == nil
	}
	for _, volume := range from.Volumes {
		if volume.HostPath != nil {
			// A path may reveal a site's layout, and hollow nodes mount nothing.
			*volume.HostPath = corev1.HostPathVolumeSource{Path: "/tmp"}
		}
	}
	return corev1.PodSpec{
		Containers:                    containers(from.Containers),
		InitContainers:                containers(from.InitContainers),
		Resources:                     from.Resources,
		ResourceClaims:                from.ResourceClaims,
		Volumes:                       slices.DeleteFunc(from.Volumes, affectsNothing),
		NodeSelector:                  from.NodeSelector,
		Affinity:                      from.Affinity,
		Tolerations:                   from.Tolerations,
		TopologySpreadConstraints:     from.TopologySpreadConstraints,
		SchedulingGates:               from.SchedulingGates,
		HostNetwork:                   from.HostNetwork,
		PriorityClassName:             from.PriorityClassName,
		RuntimeClassName:              from.RuntimeClassName,
		RestartPolicy:                 from.RestartPolicy,
		ActiveDeadlineSeconds:         from.ActiveDeadlineSeconds,
		TerminationGracePeriodSeconds: from.TerminationGracePeriodSeconds,
	}
}

// dropMissing removes a pod's references to classes and claims that the dump lacks, any of which would keep the pod
// from running.
func (c *copier) dropMissing(namespace string, pod *corev1.PodSpec) {
	lacks := func(kind, namespace, name string) bool {
		missing := name != "" && !c.has(kind, namespace, name)
		if missing {
			c.countLeftOut("references to a " + kind + " that is not in the dump")
		}
		return missing
	}
	if !strings.HasPrefix(pod.PriorityClassName, "system-") && lacks("PriorityClass", "", pod.PriorityClassName) {
		pod.PriorityClassName = ""
	}
	if lacks("RuntimeClass", "", ptr.Deref(pod.RuntimeClassName, "")) {
		pod.RuntimeClassName = nil
	}
	pod.Volumes = slices.DeleteFunc(pod.Volumes, func(v corev1.Volume) bool {
		claim := v.PersistentVolumeClaim
		return claim != nil && lacks("PersistentVolumeClaim", namespace, claim.ClaimName)
	})
	dropped := sets.New[string]()
	pod.ResourceClaims = slices.DeleteFunc(pod.ResourceClaims, func(claim corev1.PodResourceClaim) bool {
		if lacks("ResourceClaim", namespace, ptr.Deref(claim.ResourceClaimName, "")) ||
			lacks("ResourceClaimTemplate", namespace, ptr.Deref(claim.ResourceClaimTemplateName, "")) {
			dropped.Insert(claim.Name)
		}
		return dropped.Has(claim.Name)
	})
	for _, containers := range [][]corev1.Container{pod.Containers, pod.InitContainers} {
		for i := range containers {
			claims := &containers[i].Resources.Claims
			*claims = slices.DeleteFunc(*claims, func(c corev1.ResourceClaim) bool { return dropped.Has(c.Name) })
		}
	}
}

// unpin removes the selectors and affinity terms that tie a pod to named nodes, since new nodes have other names. It
// also records the node labels that the pod selects on.
func (c *copier) unpin(pod *corev1.PodSpec) {
	// visitKey records a label that the pod selects on, and reports whether that label names a node.
	visitKey := func(key string) (isPin bool) {
		if key == corev1.LabelHostname {
			c.countLeftOut("selectors that name a node")
		}
		c.selected.Insert(key)
		return key == corev1.LabelHostname
	}
	maps.DeleteFunc(pod.NodeSelector, func(key, _ string) bool { return visitKey(key) })
	for _, constraint := range pod.TopologySpreadConstraints {
		c.selected.Insert(constraint.TopologyKey)
	}
	affinity := ptr.Deref(pod.Affinity, corev1.Affinity{})
	for _, term := range slices.Concat(
		ptr.Deref(affinity.PodAffinity, corev1.PodAffinity{}).RequiredDuringSchedulingIgnoredDuringExecution,
		ptr.Deref(affinity.PodAntiAffinity, corev1.PodAntiAffinity{}).RequiredDuringSchedulingIgnoredDuringExecution,
	) {
		c.selected.Insert(term.TopologyKey)
	}
	if affinity.NodeAffinity == nil {
		return
	}
	required := &pod.Affinity.NodeAffinity.RequiredDuringSchedulingIgnoredDuringExecution
	terms := ptr.Deref(*required, corev1.NodeSelector{}).NodeSelectorTerms
	for i := range terms {
		term := &terms[i]
		// The only field that a term can match is the node's name.
		if len(term.MatchFields) > 0 {
			visitKey(corev1.LabelHostname)
			term.MatchFields = nil
		}
		term.MatchExpressions = slices.DeleteFunc(term.MatchExpressions, func(r corev1.NodeSelectorRequirement) bool {
			return r.Operator == corev1.NodeSelectorOpIn && visitKey(r.Key)
		})
		for _, requirement := range term.MatchExpressions {
			c.selected.Insert(requirement.Key)
		}
		// An empty term would match no node.
		if len(term.MatchExpressions) == 0 {
			*required = nil
		}
	}
}
