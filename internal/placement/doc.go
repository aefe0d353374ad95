// Package placement works out where pending pods could run, and how many new nodes they need. The quota guard, the
// plan command, and the simulator's autoscaler and virtual engine all use it, so they cannot disagree.
//
// # Terms
//
// A pod is "plain" if its resource requests, node selector, node affinity and tolerations alone decide where it can
// run. These depend only on the pod and the node, and this package checks them itself. A pod is not plain if it has a
// host port, required pod affinity or anti-affinity, a DoNotSchedule spread constraint, a volume claim or inline disk,
// a need for dynamically allocated devices, or another scheduler; or if another pod's required anti-affinity selects
// it. Such a pod also goes through kube-scheduler's own filter plugins and device allocator. For speed, those are shown
// only the pods that can change their answer, and replicas share that work.
//
// A "template" is a Node that stands for any new node of a node group. A "daemon" is a DaemonSet pod or a static pod.
//
// # Use
//
// A [Reader] converts API pods, and [DaemonSets] builds templates. [NewCluster] combines the nodes and templates with
// the pending pods, and [Cluster.Simulate] starts a [Simulation]. In that, a [Packer] places pods on given nodes,
// [Simulation.Estimate] places them on new nodes, and [Simulation.Fork] tries an alternative. A [Matcher] is separate:
// it filters and scores nodes for an engine that binds pods itself.
//
// A Reader is safe for concurrent use. Nothing else is.
package placement
