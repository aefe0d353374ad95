package plan

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/quotamark/quotamark/internal/admission"
	"github.com/quotamark/quotamark/internal/manifest"
	"github.com/quotamark/quotamark/internal/platforms/katib"
	"github.com/quotamark/quotamark/internal/platforms/profile"
	"github.com/quotamark/quotamark/internal/platforms/proportional"
	"github.com/quotamark/quotamark/internal/workload"
	"github.com/quotamark/quotamark/quotaguard"
	"github.com/quotamark/quotamark/quotaguard/source"
)

// platformHandler handles the kinds that a platform's controller would turn into others.
func (w *world) platformHandler(kind schema.GroupVersionKind) handler {
	switch name := kind.GroupVersion().String() + " " + kind.Kind; {
	case profile.Kind.Is(kind):
		return checked(w.addProfile)
	case name == "kubeflow.org/v1beta1 Experiment":
		return checked(w.addExperiment)
	}
	return nil
}

func (w *world) addProfile(o *manifest.Object, p *profile.Profile) error {
	expansion := p.Expand(w.config.Profiles, nil)
	for _, bad := range expansion.BadLabels {
		return o.Errorf("metadata.labels["+bad.Label+"]", "%v", bad.Err)
	}
	w.warnings = append(w.warnings, expansion.Warnings...)
	maps.Copy(w.namespace(p.Name).Labels, expansion.Namespace.Labels)
	w.declared.Insert(p.Name)
	for _, quota := range expansion.Quotas {
		if err := w.checkScopes(o, "spec.resourceQuotaSpec", quota.Spec); err != nil {
			return err
		}
		w.profileQuotas = append(w.profileQuotas, source.Core(quota))
	}
	return nil
}

// addProfileQuotas puts a Profile's quota in place of a dumped copy, as its controller would.
func (w *world) addProfileQuotas() {
	owned := map[string]corev1.ResourceQuotaSpec{}
	for _, quota := range w.profileQuotas {
		owned[quota.String()] = quota.Spec
	}
	w.snapshot.Quotas = append(slices.DeleteFunc(w.snapshot.Quotas, func(q quotaguard.Quota) bool {
		spec, replaced := owned[q.String()]
		if replaced && !equality.Semantic.DeepEqual(spec, q.Spec) {
			w.warnf("%s differs from what its Profile says, and the Profile's limits are used", &q)
		}
		return replaced
	}), w.profileQuotas...)
}

// addExperiment proposes the pods that an Experiment has while all of its parallel trials run.
func (w *world) addExperiment(o *manifest.Object, e *katib.Experiment) error {
	if o.HasStatus() {
		return nil
	}
	for i := range min(e.Parallel(), maxTrials) {
		var run *katib.Run
		var trial *workload.Workload
		assignments, err := e.Draw(i)
		if err == nil {
			run, err = e.Trial(fmt.Sprintf("%s-%d", e.Name, i), assignments)
		}
		if err == nil {
			trial, err = run.Workload()
		}
		if err != nil {
			w.warnf("%s: %s would run no trial: %v", o.Place(), o, err)
			return nil
		}
		if i == 0 {
			template := e.SuggestionDeployment().Spec.Template
			w.propose(o, workload.PodSet{Name: e.SuggestionName(), Count: 1, Template: template})
		}
		if err := w.proposeAll(o, trial); err != nil {
			return err
		}
	}
	return nil
}

const maxTrials = 10_000

// applyAddons resizes the targets of proportional autoscalers for the nodes in the files.
func (w *world) applyAddons() {
	for _, deployment := range w.deployments {
		addon, err := proportional.Recognize(deployment, w.configMapsIn(deployment))
		if err != nil {
			w.warnf("the proportional autoscaler %s/%s is left out: %v", deployment.Namespace, deployment.Name, err)
		}
		if err != nil || addon == nil || addon.DryRun {
			continue
		}
		for _, d := range w.snapshot.DaemonSets {
			if addon.Kind == "DaemonSet" && d.Namespace == addon.Namespace && d.Name == addon.Name {
				w.resize(addon, &d.Spec.Template.Spec)
			}
		}
		for _, load := range w.workloads {
			if addon.Kind == load.kind && load.pod.Namespace == addon.Namespace && load.pod.Name == addon.Name {
				w.resize(addon, &load.pod.Spec)
			}
		}
	}
}

// resize leaves a target as it is if the API server would refuse the patch.
func (w *world) resize(addon *proportional.Addon, pod *corev1.PodSpec) {
	resized := pod.DeepCopy()
	addon.Resize(resized, w.size)
	if err := admission.CheckRequests(resized); err != nil {
		w.warnf("%s %s/%s keeps its size, since its proportional autoscaler's patch would be refused: %v",
			addon.Kind, addon.Namespace, addon.Name, err)
		return
	}
	*pod = *resized
}

func (w *world) configMapsIn(deployment *appsv1.Deployment) proportional.ConfigMaps {
	return func(name, key string) (string, error) {
		if text, ok := w.configMaps[[3]string{deployment.Namespace, name, key}]; ok {
			return text, nil
		}
		return "", fmt.Errorf("the files have no ConfigMap %s with the key %s", name, key)
	}
}

// noteConfigMap keeps the entries that may configure an add-on.
func (w *world) noteConfigMap(o *manifest.Object) {
	for key, text := range o.Strings("data") {
		if strings.HasPrefix(strings.TrimSpace(text), "{") && len(text) < 64<<10 {
			w.configMaps[[3]string{o.Namespace, o.Name, key}] = text
		}
	}
}
