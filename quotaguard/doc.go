// Package quotaguard decides how many nodes each group may add, as pure
// functions over a Snapshot of the cluster.
//
// The ceiling rule keeps a tenant's own nodes within its hard limits. The
// demand rule adds other nodes only for pods that are within every limit.
// Package source reads the quotas, and package gate enforces the rules.
package quotaguard
