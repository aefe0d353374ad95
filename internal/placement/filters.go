package placement

import (
	"slices"

	fwk "k8s.io/kube-scheduler/framework"
	"k8s.io/kubernetes/pkg/scheduler/framework"
)

// filter runs all the filter plugins for a pod that is not plain. Like each filter method, it returns nil if the node
// passes, and otherwise the first rejection.
func (s *Simulation) filter(pod *PendingPod, node *nodeState) *fwk.Status {
	if status := s.filterTopology(pod, node); status != nil {
		return status
	}
	return s.filterLocal(pod, node)
}

// filterNew runs the filter plugins on a node that has not been added yet. If the template's daemons affect the pod's
// topology rules, it adds the node in a temporary fork, so that they are counted.
func (s *Simulation) filterNew(pod *PendingPod, template *nodeState) *fwk.Status {
	if pod.IsPlain() {
		return nil
	}
	if status := s.filterLocal(pod, template); status != nil {
		return status
	}
	affectsPod := func(daemon *class) bool { return slices.Contains(daemon.affects, pod.class) }
	if slices.ContainsFunc(s.cluster.constraints.daemonsOf[template.Node], affectsPod) {
		trial := s.Fork()
		return trial.filterTopology(pod, trial.addNode(template))
	}
	return s.filterTopology(pod, template)
}

// filterLocal runs the filters that read only the node and its own pods: host ports, devices and volumes.
func (s *Simulation) filterLocal(pod *PendingPod, node *nodeState) *fwk.Status {
	if status := s.filterClass(pod, node); status != nil {
		return status
	}
	return s.filterVolumes(pod, node)
}

// filterClass runs the local filters whose answer is the same for every pod of a class: host ports and devices.
func (s *Simulation) filterClass(pod *PendingPod, node *nodeState) *fwk.Status {
	if status := s.filterPorts(pod, node); status != nil {
		return status
	}
	return s.filterDevices(pod, node)
}

// filterPorts rejects a node on which one of the pod's host ports is in use.
func (s *Simulation) filterPorts(pod *PendingPod, node *nodeState) *fwk.Status {
	if len(pod.Spec.hostPorts) == 0 {
		return nil
	}
	// The very same port is sure to conflict, which saves describing the node to the plugin.
	hasSamePort := func(other *Pod) bool {
		return len(other.Spec.hostPorts) > 0 && slices.Contains(pod.Spec.hostPorts, other.Spec.hostPorts[0])
	}
	if slices.ContainsFunc(node.Pods.All(), hasSamePort) {
		return portsTaken
	}
	p := s.cluster.constraints.plugins
	if pod.class.ports == nil {
		pod.class.ports = framework.NewCycleState()
		p.preFilter(p.ports, pod.class.ports, pod.Spec.Pod, nil) // succeeds for any pod that has ports
	}
	return rejection(p.ports.Filter(background, pod.class.ports, pod.Spec.Pod, s.infoOf(node)))
}

// infoOf returns the NodeInfo for the local filters, which has only the node's used host ports and its pods with
// volumes. It is cached until such a pod is placed on the node.
func (s *Simulation) infoOf(node *nodeState) fwk.NodeInfo {
	if node.info != nil {
		return node.info
	}
	c := s.cluster.constraints
	info := *c.plugins.emptyNodeInfo(node.Node)
	info.UsedPorts = fwk.HostPortInfo{}
	for _, pod := range slices.Concat(node.Pods.All(), node.placed) {
		pod.Spec.addHostPortsTo(info.UsedPorts)
		if len(pod.volumes) > 0 {
			info.Pods = append(info.Pods, &framework.PodInfo{Pod: c.storage.load(pod)})
		}
	}
	node.info = &info
	return node.info
}
