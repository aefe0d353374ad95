// Package simulator runs a scenario against the provider, an autoscaler and an auditor, and writes a report. It also
// sweeps a scenario's variables, compares reports, and imports a cluster as a scenario.
//
// There are two engines. The virtual engine simulates the cluster in memory, in virtual time. The live engine runs a
// real Kubernetes control plane with simulated nodes, on Linux. That control plane runs as child processes of the
// calling program, whose main function must therefore begin with component.Main.
package simulator
