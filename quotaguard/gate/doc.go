// Package gate enforces the rules on a live cluster.
//
// Every change of a group's size is first written to the ledger, one ConfigMap
// updated by compare-and-swap, and carried out afterwards by the leader. So a
// crash loses nothing, and two providers cannot spend one budget.
package gate
