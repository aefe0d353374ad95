// Package guarded puts the guard in front of another provider, whose nodes are real.
//
// A front end, such as the gRPC proxy or a compiled-in adapter, passes every call of cluster-autoscaler on to that
// upstream provider, and involves the Guard in three places: it refreshes the provider through Refresh, takes each
// group's MinSize and MaxSize from Bounds, and makes each scale-up through IncreaseSize.
//
// A provider's IncreaseSize cannot safely be repeated, and its target size may lag. So an approved scale-up is first
// written to the ledger as a hold on the new size, and the provider is then called once. A group is charged the larger
// of its observed and its held size.
//
// The Guard reads the provider only during the autoscaler's own calls, since providers are not written for another
// caller. While there is no quota, queue, budget or rule, it does not read the provider at all.
package guarded
