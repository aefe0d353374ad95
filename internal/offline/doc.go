// Package offline turns manifests into the objects that a cluster would hold, with no API server.
//
// It has two layers. NewPolicy builds what decides about pods: namespaces, quotas, queues, classes and storage,
// including the objects that Kubeflow's and Capsule's controllers would add. plan and the virtual engine share it.
// Load goes on from there to the whole cluster at one moment, with its nodes and its admitted pods, for plan.
package offline
