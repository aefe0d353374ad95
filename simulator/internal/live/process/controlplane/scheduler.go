package controlplane

import (
	"cmp"
	"encoding/json"

	configv1 "k8s.io/kube-scheduler/config/v1"
)

// schedulerConfig returns the content of kube-scheduler's configuration file.
func (c *ControlPlane) schedulerConfig() ([]byte, error) {
	config := configv1.KubeSchedulerConfiguration{
		Profiles:                 c.Scheduler.Profiles,
		PercentageOfNodesToScore: c.Scheduler.PercentageOfNodesToScore,
		PodInitialBackoffSeconds: c.Scheduler.PodInitialBackoffSeconds,
		// The backoff is short by default. In a cluster with no node, which a real one never is, the scheduler treats
		// each attempt as an error, so a pod would wait up to 10 s after the first node arrives.
		PodMaxBackoffSeconds: cmp.Or(c.Scheduler.PodMaxBackoffSeconds, new(int64(1))),
	}
	config.APIVersion = configv1.SchemeGroupVersion.String()
	config.Kind = "KubeSchedulerConfiguration"
	config.ClientConnection.Kubeconfig = c.Kubeconfig
	config.ClientConnection.QPS = 1000
	config.ClientConnection.Burst = 2000
	config.LeaderElection.LeaderElect = new(false)
	return json.Marshal(config)
}
