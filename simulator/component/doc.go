// Package component holds the programs that the simulator starts as child processes: etcd, the Kubernetes control
// plane, the hollow kubelet and KWOK. The simulator starts them by running its own executable again, so a program that
// calls Simulation.Run must call Main before anything else.
//
// Importing this package links all of Kubernetes.
package component
