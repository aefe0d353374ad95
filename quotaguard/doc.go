// Package quotaguard decides how many nodes each group may add, as pure
// functions over a Snapshot of the cluster.
//
// The ceiling rule keeps a tenant's own nodes within its hard limits. The
// demand rule adds other nodes only for pods that are within every limit.
// A State keeps the pods between snapshots, so that each costs what has changed.
// Package source reads the quotas, and package gate enforces the rules.
package quotaguard
