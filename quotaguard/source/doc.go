// Package source reads a cluster's limits, from the API server or from manifests: the core ResourceQuota, the cluster
// quotas of KubeSphere, OpenShift and Capsule, and the queues of Kueue, Volcano and KAI. It also reads the
// DeviceClasses that those limits refer to.
package source
