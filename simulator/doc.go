// Package simulator runs a scenario on a real Kubernetes control plane, with
// simulated nodes, the provider, an autoscaler and an auditor. It runs on Linux.
//
// The control plane runs as child processes of the calling program, whose main
// function must therefore begin with component.Main.
package simulator
