package controlplane

import (
	"testing"

	configv1 "k8s.io/kube-scheduler/config/v1"
	"k8s.io/kubernetes/pkg/scheduler/apis/config"
	"k8s.io/kubernetes/pkg/scheduler/apis/config/scheme"
	"k8s.io/kubernetes/pkg/scheduler/apis/config/validation"

	"github.com/quotamark/quotamark/internal/testing/testcheck"
)

func TestTheSchedulerAcceptsItsConfiguration(t *testing.T) {
	for name, profiles := range map[string][]configv1.KubeSchedulerProfile{
		"default-scheduler": nil,
		"packer":            {{SchedulerName: new("packer")}},
	} {
		c := &ControlPlane{Kubeconfig: "ours", Scheduler: configv1.KubeSchedulerConfiguration{Profiles: profiles}}
		data, err := c.schedulerConfig()
		testcheck.NoError(t, err)
		object, _, err := scheme.Codecs.UniversalDecoder().Decode(data, nil, nil)
		testcheck.NoError(t, err)
		got := object.(*config.KubeSchedulerConfiguration)
		testcheck.NoError(t, validation.ValidateKubeSchedulerConfiguration(got))
		testcheck.Equal(t, "profile", name, got.Profiles[0].SchedulerName)
		testcheck.Equal(t, "kubeconfig", "ours", got.ClientConnection.Kubeconfig)
		testcheck.Equal(t, "leader election", false, got.LeaderElection.LeaderElect)
	}
}
