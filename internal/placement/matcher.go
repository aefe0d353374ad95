package placement

import (
	"crypto/sha256"
	"encoding/binary"
	"fmt"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/component-helpers/scheduling/corev1/nodeaffinity"
	fwk "k8s.io/kube-scheduler/framework"

	"github.com/quotamark/quotamark/internal/resources"
)

// Matcher filters and scores nodes for one pod as kube-scheduler does, for an engine that binds pods itself. It covers
// the filters that apply to a plain pod, host ports, and the scores that depend only on the pod and the node.
type Matcher struct {
	spec     *Spec
	requests resources.Packed
	rules    *nodeRules
	// ports holds the pod's host ports, or is nil if it has none.
	ports fwk.HostPortInfo
	// preferred holds the pod's preferred node affinity, or nil if it has none.
	preferred *nodeaffinity.PreferredSchedulingTerms
}

// NewMatcher returns the Matcher of an unbound pod. A Reader drops the selectors and tolerations of a bound one.
func NewMatcher(pod *Pod) *Matcher {
	m := &Matcher{spec: pod.Spec, requests: pod.Spec.packedRequests, rules: newNodeRules(pod.Spec.Pod)}
	if len(pod.Spec.hostPorts) > 0 {
		m.ports = fwk.HostPortInfo{}
		pod.Spec.addHostPortsTo(m.ports)
	}
	if affinity := pod.Spec.Pod.Spec.Affinity; affinity != nil && affinity.NodeAffinity != nil {
		terms := affinity.NodeAffinity.PreferredDuringSchedulingIgnoredDuringExecution
		m.preferred, _ = nodeaffinity.NewPreferredSchedulingTerms(terms) // invalid terms match no node
	}
	return m
}

// Fingerprint returns a hash of the pod's host ports and its requests, both as they are filtered and as they are
// scored.
func (m *Matcher) Fingerprint() uint64 {
	digest := sha256.Sum256(fmt.Append(nil, m.spec.Requests, m.spec.scoringRequests, m.spec.hostPorts))
	return binary.BigEndian.Uint64(digest[:])
}

// Admits reports whether the pod tolerates a node's taints, and its selector and affinity match the node.
func (m *Matcher) Admits(node *corev1.Node) bool { return m.rules.check(node) }

// Tolerates reports whether the pod tolerates all of a node's NoSchedule and NoExecute taints.
func (m *Matcher) Tolerates(node *corev1.Node) bool { return m.rules.untolerated(node) == nil }

// RoomFor returns how many such pods a node has free resources and host ports for.
func (m *Matcher) RoomFor(node *Node) int {
	slots := node.allocatable.Get(corev1.ResourcePods) - int64(len(node.Pods.All()))
	switch {
	case m.conflictsWithPortsOn(node):
		return 0
	case m.ports != nil:
		slots = min(slots, 1)
	}
	return int(m.requests.CountBeside(node.Pods.Requests(), &node.allocatable, slots))
}

// HasRoom reports whether a node has enough free resources for the pod, is below its pod limit, and has the pod's host
// ports free.
func (m *Matcher) HasRoom(node *Node) bool {
	return int64(len(node.Pods.All())) < node.allocatable.Get(corev1.ResourcePods) &&
		m.requests.FitsBeside(node.Pods.Requests(), &node.allocatable) && !m.conflictsWithPortsOn(node)
}

// conflictsWithPortsOn reports whether one of a node's pods uses a host port that the pod needs.
func (m *Matcher) conflictsWithPortsOn(node *Node) bool {
	if m.ports == nil {
		return false
	}
	for _, other := range node.Pods.All() {
		for _, port := range other.Spec.hostPorts {
			if m.ports.CheckConflict(port.HostIP, string(port.Protocol), port.HostPort) {
				return true
			}
		}
	}
	return false
}
