// Package nodepools reads what the clouds' labels say about a node.
package nodepools

import (
	"cmp"
	"path"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"
)

// poolLabels are in order of precedence.
var poolLabels = []string{
	"cloud.google.com/gke-nodepool", "karpenter.sh/nodepool", "karpenter.sh/provisioner-name",
	"eks.amazonaws.com/nodegroup", "alpha.eksctl.io/nodegroup-name", "kubernetes.azure.com/agentpool", "agentpool",
}

// Of names a node's pool, or is empty.
func Of(node *corev1.Node) string {
	if pool := Named(node.Labels); pool != "" {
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

// Named is the pool that some labels name, or is empty.
func Named(nodeLabels map[string]string) string { return FirstOf(nodeLabels, poolLabels...) }

// FirstOf is the value of the first of some labels that has one.
func FirstOf(nodeLabels map[string]string, keys ...string) (value string) {
	for _, key := range keys {
		value = cmp.Or(value, nodeLabels[key])
	}
	return value
}

// Type is a node's machine type, or is empty.
func Type(node *corev1.Node) string {
	return FirstOf(node.Labels, corev1.LabelInstanceTypeStable, corev1.LabelInstanceType)
}

// Zone is a node's zone, or is empty. AKS writes 0 for none.
func Zone(node *corev1.Node) string {
	if zone := FirstOf(node.Labels, corev1.LabelTopologyZone, corev1.LabelFailureDomainBetaZone); zone != "0" {
		return zone
	}
	return ""
}

// spotLabels holds the value by which each says so, in lower case.
var spotLabels = map[string]string{
	"cloud.google.com/gke-spot":             "true",
	"cloud.google.com/gke-preemptible":      "true",
	"cloud.google.com/gke-provisioning":     "spot",
	"eks.amazonaws.com/capacityType":        "spot",
	"karpenter.sh/capacity-type":            "spot",
	"kubernetes.azure.com/scalesetpriority": "spot",
	"kubernetes.azure.com/priority":         "spot",
}

// IsSpot reports whether its cloud may take a node back.
func IsSpot(node *corev1.Node) bool {
	for key, value := range spotLabels {
		if strings.EqualFold(node.Labels[key], value) {
			return true
		}
	}
	has := labels.Set(node.Labels).Has
	return has("machine.openshift.io/interruptible-instance") || has("cluster.x-k8s.io/interruptible")
}

// IsWorker is false for a node of the control plane that is not a worker too, and for a serverless one.
func IsWorker(node *corev1.Node) bool {
	const role = "node-role.kubernetes.io/"
	has := labels.Set(node.Labels).Has
	isControlPlane := (has(role+"control-plane") || has(role+"master")) && !has(role+"worker")
	isFargate := node.Labels["eks.amazonaws.com/compute-type"] == "fargate"
	return !isControlPlane && !isFargate && node.Labels["type"] != "virtual-kubelet"
}
