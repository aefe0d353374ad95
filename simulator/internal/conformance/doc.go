// Package conformance holds the virtual engine to the programs that it imitates. It has only tests.
//
// A suite generates small seeded examples. make conformance plays them on a real control plane with the real Kueue or
// cluster-autoscaler, compares each outcome with the virtual engine's, and shrinks an example that differs. The real
// programs' outcomes are recorded in testdata, so that every test run checks them without those programs.
package conformance
