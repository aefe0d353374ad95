// Package quotaguard decides how many nodes each group may add, as pure functions over a Snapshot of the cluster.
//
// The ceiling rule keeps a tenant's own nodes within its hard limits, and any nodes within their budgets. The demand
// rule adds other nodes only for pods that are within every limit. Package source reads the quotas, and package gate
// enforces the rules.
//
// Evaluate works in phases. Each takes the results of earlier ones and returns a value of its own:
//
//	parseInput       the flags, the pods and the devices, parsed and indexed
//	newTenancy       which quotas cover which namespaces, and which quotas and queues own which groups
//	listNodes        each group's nodes, and the Nodes of no group
//	chargeFootprints what each quota, queue and budget is charged for those nodes, and for its pods on other nodes
//	applyCeilings    how many more nodes each group's limits allow
//	pickSamples      what a new node of each group will be running, judging by the nodes that it has
//	findCapacity     the room on new, starting and running nodes
//	collectPending   the pods that have no node, prepared for the scheduler's filters
//	newDemand        which of those pods justify a node
//	divideShares     how groups that cluster-autoscaler balances share their headroom
//	newForecast      why each pod waits
//
// measure connects them. A State keeps the pods between snapshots, so that each evaluation costs only what has
// changed. A Tracker keeps the footprints too, for a simulation that is told of each change.
package quotaguard
