package workload

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/utils/ptr"

	"github.com/quotamark/quotamark/internal/resources"
)

// rayClusterSpec holds the fields of a KubeRay RayCluster that determine its pods.
type rayClusterSpec struct {
	Suspend bool `json:"suspend"`
	Head    struct {
		Template corev1.PodTemplateSpec `json:"template"`
	} `json:"headGroupSpec"`
	Workers []struct {
		GroupName   string                 `json:"groupName"`
		Replicas    int                    `json:"replicas"`
		MinReplicas int                    `json:"minReplicas"`
		MaxReplicas *int                   `json:"maxReplicas"`
		NumOfHosts  int                    `json:"numOfHosts"`
		Suspend     bool                   `json:"suspend"`
		Template    corev1.PodTemplateSpec `json:"template"`
	} `json:"workerGroupSpecs"`
	Autoscaling bool `json:"enableInTreeAutoscaling"`
	Autoscaler  struct {
		Resources *corev1.ResourceRequirements `json:"resources"`
	} `json:"autoscalerOptions"`
}

func (s rayClusterSpec) fill(w *Workload) error {
	w.Suspended = s.Suspend
	return s.addTo(w, "spec")
}

// addTo adds a pod set for the head and one for each worker group. field is the path of this spec, for errors.
func (s rayClusterSpec) addTo(w *Workload, field string) error {
	rayLabels := func(nodeType, group string) labels.Set {
		return labels.Set{"ray.io/cluster": w.Name, "ray.io/node-type": nodeType, "ray.io/group": group}
	}
	head := PodSet{Name: w.Name + "-head", Count: 1, hasCustomController: true}
	head.Template = withLabels(s.Head.Template, rayLabels("head", "headgroup"))
	if s.Autoscaling {
		// KubeRay runs Ray's autoscaler as a sidecar of the head, with these resources by default.
		size := resources.CPUAndMemory("500m", "512Mi")
		sidecar := corev1.Container{Name: "autoscaler", Image: "autoscaler"}
		sidecar.Resources = ptr.Deref(s.Autoscaler.Resources, corev1.ResourceRequirements{Requests: size, Limits: size})
		head.Template.Spec.Containers = append(head.Template.Spec.Containers, sidecar)
	}
	if err := w.addPodSet(field+".headGroupSpec", head); err != nil {
		return err
	}
	for i, group := range s.Workers {
		replicas := min(max(group.Replicas, group.MinReplicas), ptr.Deref(group.MaxReplicas, math.MaxInt32))
		if group.Suspend {
			replicas = 0
		}
		err := w.addPodSet(fmt.Sprintf("%s.workerGroupSpecs[%d]", field, i), PodSet{
			Name:     strings.ToLower(fmt.Sprintf("%s-%s-worker", w.Name, cmp.Or(group.GroupName, strconv.Itoa(i)))),
			Count:    replicas * min(max(group.NumOfHosts, 1), math.MaxInt32),
			Template: withLabels(group.Template, rayLabels("worker", group.GroupName)),

			hasCustomController: true,
		})
		if err != nil {
			return err
		}
	}
	return nil
}

// rayJobSpec holds the fields of a KubeRay RayJob that determine its pods.
type rayJobSpec struct {
	Suspend        bool                    `json:"suspend"`
	Deadline       *int64                  `json:"activeDeadlineSeconds"`
	Cluster        *rayClusterSpec         `json:"rayClusterSpec"`
	SubmissionMode string                  `json:"submissionMode"`
	Submitter      *corev1.PodTemplateSpec `json:"submitterPodTemplate"`
}

// fill adds the pods of the job's own cluster, if it has one, and whatever submits the job to the cluster: a pod in
// K8sJobMode, which is the default, or a container of the head in SidecarMode.
func (s rayJobSpec) fill(w *Workload) error {
	w.Suspended = s.Suspend
	w.deadline = s.Deadline
	if s.Cluster != nil {
		if err := s.Cluster.addTo(w, "spec.rayClusterSpec"); err != nil {
			return err
		}
	}
	submitter := corev1.Container{Name: "ray-job-submitter", Image: "ray", Resources: corev1.ResourceRequirements{
		Requests: resources.CPUAndMemory("500m", "200Mi"), Limits: resources.CPUAndMemory("1", "1Gi"),
	}}
	switch mode := cmp.Or(s.SubmissionMode, "K8sJobMode"); {
	case mode == "K8sJobMode":
		byDefault := corev1.PodTemplateSpec{Spec: corev1.PodSpec{Containers: []corev1.Container{submitter}}}
		set := PodSet{Name: w.Name + "-submitter", Count: 1, Template: ptr.Deref(s.Submitter, byDefault)}
		return w.addPodSet("spec.submitterPodTemplate", set)
	case mode == "SidecarMode" && s.Cluster != nil:
		head := &w.PodSets[0].Template.Spec
		head.Containers = append(slices.Clip(head.Containers), submitter)
		head.RestartPolicy = corev1.RestartPolicyNever
	}
	return nil
}
