// Package gate enforces the rules on a live cluster.
//
// Every change of a group's size is first written to the ledger, one ConfigMap that is updated by compare-and-swap,
// and carried out afterwards by the leader. So a crash loses nothing, and two providers cannot spend the same quota.
//
// A Guard is that transaction: it checks a request against the rules and records it. It does not know who creates
// the nodes. A Gate joins a Guard with the creation and deletion of simulated nodes.
package gate
