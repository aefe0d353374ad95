// Package kubemark is the backend for hollow nodes. Each node is a one-replica
// ReplicationController in the host cluster, as with the controller in
// k8s.io/kubernetes/pkg/kubemark, so a fleet made by that one is adopted as it
// stands.
package kubemark
