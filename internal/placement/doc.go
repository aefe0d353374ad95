// Package placement works out where pending pods could run. The guard, plan, the
// simulator's loop and its virtual engine all ask it, so they cannot disagree.
//
// Resources, node selectors, node affinity and taints depend only on the pod and
// the node, and are checked here. That is all there is to a plain pod. Any other
// pod also goes through kube-scheduler's own filter plugins and device allocator. They are shown only
// the pods that can change their answer, and replicas share that work.
//
// A Reader is safe for concurrent use. Nothing else is.
package placement
