// Package source reads limits of every supported kind: the core ResourceQuota, the cluster
// quotas of KubeSphere, OpenShift and Capsule, and the queues of Kueue and Volcano.
package source
