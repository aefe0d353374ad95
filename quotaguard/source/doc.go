// Package source reads quotas of every supported kind: the core ResourceQuota,
// KubeSphere's workspace quota and OpenShift's ClusterResourceQuota.
package source
