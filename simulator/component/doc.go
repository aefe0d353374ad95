// Package component holds the programs that the simulator starts as child
// processes: etcd, the Kubernetes control plane, the hollow kubelet and KWOK. A program
// that calls Simulation.Run must call Main first thing, since it is its own child.
//
// Importing this package links all of Kubernetes.
package component
