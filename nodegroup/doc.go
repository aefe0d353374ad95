// Package nodegroup describes groups of identical simulated nodes: what a
// group's node looks like, which nodes it has, and the Backend that creates them.
package nodegroup
