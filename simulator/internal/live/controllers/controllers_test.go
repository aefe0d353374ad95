package controllers

import (
	"slices"
	"testing"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/quotamark/quotamark/builder"
	"github.com/quotamark/quotamark/internal/manifest"
	"github.com/quotamark/quotamark/internal/platforms"
	"github.com/quotamark/quotamark/internal/testing/testcheck"
	"github.com/quotamark/quotamark/simulator/internal/live/controllers/katib"
	"github.com/quotamark/quotamark/simulator/internal/live/controllers/kueue"
	"github.com/quotamark/quotamark/simulator/internal/scenario"
)

var (
	podKind        = corev1.SchemeGroupVersion.WithKind("Pod")
	localQueueKind = schema.GroupVersionKind{Group: "kueue.x-k8s.io", Version: "v1beta2", Kind: "LocalQueue"}
	pyTorchJobKind = schema.GroupVersionKind{Group: "kubeflow.org", Version: "v1", Kind: "PyTorchJob"}
	rayJobKind     = schema.GroupVersionKind{Group: "ray.io", Version: "v1", Kind: "RayJob"}
	rayClusterKind = schema.GroupVersionKind{Group: "ray.io", Version: "v1", Kind: "RayCluster"}
)

// oneObject returns the objects of a scenario that has only one, of the given kind.
func oneObject(kind schema.GroupVersionKind) []*manifest.Object {
	return []*manifest.Object{{GroupVersionKind: kind}}
}

func allKinds() []platforms.Kind {
	return KindsFor(&scenario.Scenario{Config: &builder.Config{}}, true)
}

func TestKindsFor(t *testing.T) {
	autoscaling := []string{"autoscaling.x-k8s.io"}
	for name, tc := range map[string]struct {
		object     schema.GroupVersionKind
		flags      []string
		wantGroups []string
	}{
		"only built-in kinds":   {podKind, nil, nil},
		"a queue":               {localQueueKind, nil, []string{"kueue.x-k8s.io"}},
		"a custom workload":     {rayJobKind, nil, []string{"ray.io"}},
		"provisioning requests": {podKind, []string{"--enable-provisioning-requests"}, autoscaling},
		"the buffer controller": {podKind, []string{"--capacity-buffer-controller-enabled=true"}, autoscaling},
	} {
		t.Run(name, func(t *testing.T) {
			s := &scenario.Scenario{
				Config:  &builder.Config{AutoscalerFlags: tc.flags},
				Objects: [][]*manifest.Object{oneObject(tc.object)},
			}
			groups := sets.New[string]()
			for _, kind := range KindsFor(s, false) {
				groups.Insert(kind.Group)
			}
			testcheck.Equal(t, "API groups", tc.wantGroups, sets.List(groups))
		})
	}
}

func TestCreatesPods(t *testing.T) {
	for kind, want := range map[schema.GroupVersionKind]bool{
		appsv1.SchemeGroupVersion.WithKind("Deployment"): true,
		appsv1.SchemeGroupVersion.WithKind("DaemonSet"):  true,
		katib.Experiment.GroupVersionKind():              true,
		katib.Suggestion.GroupVersionKind():              false,
		pyTorchJobKind:                                   true,
		localQueueKind:                                   false,
		podKind:                                          false,
	} {
		t.Run(kind.Kind, func(t *testing.T) { testcheck.Equal(t, "creates pods", want, CreatesPods(kind)) })
	}
}

func TestUsage(t *testing.T) {
	for name, tc := range map[string]struct {
		uses                   usage
		wantQuotas, wantClaims bool
	}{
		"a pod":         {usage{objects: oneObject(podKind)}, false, false},
		"a core quota":  {usage{objects: oneObject(corev1.SchemeGroupVersion.WithKind("ResourceQuota"))}, true, false},
		"a queue":       {usage{objects: oneObject(localQueueKind)}, true, false},
		"an Experiment": {usage{objects: oneObject(katib.Experiment.GroupVersionKind())}, false, true},
		"a claim template": {
			usage{objects: []*manifest.Object{{JSON: []byte(`{"spec": {"volumeClaimTemplates": []}}`)}}}, false, true,
		},
		"everything": {usage{everything: true}, true, true},
	} {
		t.Run(name, func(t *testing.T) {
			testcheck.Equal(t, "uses quotas", tc.wantQuotas, tc.uses.quotas())
			testcheck.Equal(t, "uses claims", tc.wantClaims, tc.uses.claims())
		})
	}
}

func TestSimulatesAll(t *testing.T) {
	for name, tc := range map[string]struct {
		object    schema.GroupVersionKind
		installed []platforms.Kind
		want      bool
	}{
		"the scenario uses one of the kinds":      {localQueueKind, kueue.Kinds, true},
		"the scenario uses none":                  {podKind, kueue.Kinds, false},
		"the cluster already had one of the CRDs": {localQueueKind, kueue.Kinds[1:], false},
	} {
		t.Run(name, func(t *testing.T) {
			s := &Set{config: Config{Installed: tc.installed}, uses: usage{objects: oneObject(tc.object)}}
			testcheck.Equal(t, "simulates Kueue", tc.want, s.simulatesAll(kueue.Kinds))
		})
	}
}

func TestJobKinds(t *testing.T) {
	withKatib := []string{"Experiment", "JAXJob", "MPIJob", "MXJob", "PaddleJob", "PyTorchJob", "TFJob", "XGBoostJob"}
	for name, tc := range map[string]struct {
		object schema.GroupVersionKind
		want   []string
	}{
		"a training job":                         {pyTorchJobKind, []string{"PyTorchJob"}},
		"a workload that never ends":             {rayClusterKind, nil},
		"an Experiment may run any training job": {katib.Experiment.GroupVersionKind(), withKatib},
		"so may a Trial":                         {katib.Trial.GroupVersionKind(), withKatib},
	} {
		t.Run(name, func(t *testing.T) {
			s := &Set{config: Config{Installed: allKinds()}, uses: usage{objects: oneObject(tc.object)}}
			var got []string
			for _, kind := range s.JobKinds() {
				got = append(got, kind.Name)
			}
			slices.Sort(got)
			testcheck.Equal(t, "job kinds", tc.want, got)
		})
	}
}
