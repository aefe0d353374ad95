package offline

import (
	"fmt"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/klog/v2"

	"github.com/quotamark/quotamark/internal/admission"
	"github.com/quotamark/quotamark/internal/manifest"
	"github.com/quotamark/quotamark/internal/platforms/proportional"
	"github.com/quotamark/quotamark/internal/workload"
)

// proportionalCandidates is the objects that may be a cluster-proportional-vertical-autoscaler, or may configure one.
type proportionalCandidates struct {
	deployments []*appsv1.Deployment
	configMaps  map[configMapKey]string
}

type configMapKey struct{ namespace, name, key string }

// maxAddonConfig is the size of the largest ConfigMap entry that is kept.
const maxAddonConfig = 64 << 10

// noteDeployment keeps a Deployment, any of which may turn out to be the autoscaler once all ConfigMaps are read.
func (a *proportionalCandidates) noteDeployment(w *workload.Workload) {
	deployment := &appsv1.Deployment{ObjectMeta: w.ObjectMeta}
	deployment.Spec.Template = w.PodSets[0].Template
	a.deployments = append(a.deployments, deployment)
}

// addConfigMap keeps a ConfigMap's entries that look like JSON, as the add-on's configuration does.
func (a *proportionalCandidates) addConfigMap(o *manifest.Object) {
	for key, text := range o.Strings("data") {
		if strings.HasPrefix(strings.TrimSpace(text), "{") && len(text) < maxAddonConfig {
			a.configMaps[configMapKey{o.Namespace, o.Name, key}] = text
		}
	}
}

func (a *proportionalCandidates) configMapsIn(namespace string) proportional.ConfigMaps {
	return func(name, key string) (string, error) {
		if text, found := a.configMaps[configMapKey{namespace, name, key}]; found {
			return text, nil
		}
		return "", fmt.Errorf("the files have no ConfigMap %s with the key %s", name, key)
	}
}

// resizeAddonTargets changes the requests of each proportional autoscaler's target, for the nodes in the files.
func resizeAddonTargets(files *fileContents, report *Diagnostics) {
	for _, deployment := range files.addons.deployments {
		addon, err := proportional.Recognize(deployment, files.addons.configMapsIn(deployment.Namespace))
		if err != nil {
			report.warnf("the proportional autoscaler %s is left out: %v", klog.KObj(deployment), err)
			continue
		}
		if addon == nil || addon.DryRun {
			continue
		}
		for _, pod := range targetsOf(addon, files) {
			resized := pod.DeepCopy()
			addon.Resize(resized, files.nodes.size)
			if err := admission.CheckRequests(resized); err != nil {
				report.warnf("%s %s/%s keeps its size, since its proportional autoscaler's patch would be refused: %v",
					addon.Kind, addon.Namespace, addon.Name, err)
				continue
			}
			*pod = *resized
		}
	}
}

// targetsOf returns the pod specs of the workload that an add-on resizes.
func targetsOf(addon *proportional.Addon, files *fileContents) (targets []*corev1.PodSpec) {
	for _, d := range files.daemonSets {
		if addon.Kind == workload.DaemonSet.Name && d.Namespace == addon.Namespace && d.Name == addon.Name {
			targets = append(targets, &d.Spec.Template.Spec)
		}
	}
	for _, pods := range files.pods.proposed {
		if addon.Kind == pods.kind && pods.pod.Namespace == addon.Namespace && pods.pod.Name == addon.Name {
			targets = append(targets, &pods.pod.Spec)
		}
	}
	return targets
}
