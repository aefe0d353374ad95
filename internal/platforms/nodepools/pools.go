// Package nodepools reads a node's pool, machine type, zone and spot status from the labels and annotations that clouds
// and provisioners put on it.
package nodepools

import (
	"cmp"
	"path"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"
)

// poolLabels lists the labels that name a node's pool, in order of precedence.
var poolLabels = []string{
	"cloud.google.com/gke-nodepool", "karpenter.sh/nodepool", "karpenter.sh/provisioner-name",
	"eks.amazonaws.com/nodegroup", "alpha.eksctl.io/nodegroup-name", "kubernetes.azure.com/agentpool", "agentpool",
}

// Of returns the name of a node's pool, from its labels or else from the annotations of OpenShift or Cluster API. It
// returns "" if none names one.
func Of(node *corev1.Node) string {
	if pool := FromLabels(node.Labels); pool != "" {
		return pool
	}
	// OpenShift names a machine after its set.
	if machine := path.Base(node.Annotations["machine.openshift.io/machine"]); strings.Contains(machine, "-") {
		return machine[:strings.LastIndex(machine, "-")]
	}
	if kind := node.Annotations["cluster.x-k8s.io/owner-kind"]; kind == "MachineSet" || kind == "MachinePool" {
		return node.Annotations["cluster.x-k8s.io/owner-name"]
	}
	return ""
}

// FromLabels returns the pool that a node's labels name, or "" if they name none.
func FromLabels(nodeLabels map[string]string) string { return FirstOf(nodeLabels, poolLabels...) }

// FirstOf returns the first value that is not empty among the labels with the given keys.
func FirstOf(nodeLabels map[string]string, keys ...string) (value string) {
	for _, key := range keys {
		value = cmp.Or(value, nodeLabels[key])
	}
	return value
}

// Type returns a node's machine type, or "" if it has no such label.
func Type(node *corev1.Node) string {
	return FirstOf(node.Labels, corev1.LabelInstanceTypeStable, corev1.LabelInstanceType)
}

// Zone returns a node's zone, or "" if it has none. AKS labels a node without a zone with 0.
func Zone(node *corev1.Node) string {
	if zone := FirstOf(node.Labels, corev1.LabelTopologyZone, corev1.LabelFailureDomainBetaZone); zone != "0" {
		return zone
	}
	return ""
}

// spotLabels holds the labels that mark a spot node, each with the value that does so. Case does not matter in the
// value.
var spotLabels = map[string]string{
	"cloud.google.com/gke-spot":             "true",
	"cloud.google.com/gke-preemptible":      "true",
	"cloud.google.com/gke-provisioning":     "spot",
	"eks.amazonaws.com/capacityType":        "spot",
	"karpenter.sh/capacity-type":            "spot",
	"kubernetes.azure.com/scalesetpriority": "spot",
	"kubernetes.azure.com/priority":         "spot",
}

// IsSpot reports whether a node is a spot or preemptible one, which its cloud may reclaim.
func IsSpot(node *corev1.Node) bool {
	for key, value := range spotLabels {
		if strings.EqualFold(node.Labels[key], value) {
			return true
		}
	}
	has := labels.Set(node.Labels).Has
	return has("machine.openshift.io/interruptible-instance") || has("cluster.x-k8s.io/interruptible")
}

// IsWorker reports whether a node is a machine for ordinary pods. Dedicated control plane nodes and serverless nodes
// (Fargate, virtual-kubelet) are not.
func IsWorker(node *corev1.Node) bool {
	const role = "node-role.kubernetes.io/"
	has := labels.Set(node.Labels).Has
	isControlPlane := (has(role+"control-plane") || has(role+"master")) && !has(role+"worker")
	isFargate := node.Labels["eks.amazonaws.com/compute-type"] == "fargate"
	return !isControlPlane && !isFargate && node.Labels["type"] != "virtual-kubelet"
}
