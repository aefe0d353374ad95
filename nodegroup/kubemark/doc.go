// Package kubemark is the backend for hollow nodes. Each node is a one-replica ReplicationController in the host
// cluster, as with the controller in k8s.io/kubernetes/pkg/kubemark, so the hollow nodes that it created are adopted
// unchanged.
package kubemark
