package testpods

import (
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// constraints holds functions that each add one scheduling constraint to the newest app's pod spec.
var constraints = []func(*World, *corev1.PodSpec){
	func(w *World, spec *corev1.PodSpec) { spec.NodeSelector[corev1.LabelTopologyZone] = w.anyZone() },
	func(w *World, spec *corev1.PodSpec) {
		spec.Affinity.NodeAffinity = &corev1.NodeAffinity{
			RequiredDuringSchedulingIgnoredDuringExecution: zoneSelector(corev1.NodeSelectorOpNotIn, w.anyZone()),
		}
	},
	func(w *World, spec *corev1.PodSpec) {
		spec.Tolerations = []corev1.Toleration{{Key: "special", Operator: corev1.TolerationOpExists}}
		if w.rng.IntN(2) == 0 {
			spec.NodeSelector["special"] = "true"
		}
	},
	func(w *World, spec *corev1.PodSpec) {
		spec.Containers[0].Ports = []corev1.ContainerPort{{ContainerPort: 80, HostPort: 8000 + w.rng.Int32N(2)}}
	},
	func(w *World, spec *corev1.PodSpec) { w.addAntiAffinity(spec, w.newestApp()) },
	func(w *World, spec *corev1.PodSpec) { w.addAntiAffinity(spec, w.anyApp()) },
	func(w *World, spec *corev1.PodSpec) {
		spec.Affinity.PodAffinity = &corev1.PodAffinity{
			RequiredDuringSchedulingIgnoredDuringExecution: w.affinityTerms(w.anyApp()),
		}
	},
	func(w *World, spec *corev1.PodSpec) { w.addSpread(spec, corev1.LabelHostname) },
	func(w *World, spec *corev1.PodSpec) { w.addSpread(spec, corev1.LabelTopologyZone) },
}

func (w *World) newestApp() string { return w.apps[len(w.apps)-1] }

func (w *World) anyApp() string { return w.apps[w.rng.IntN(len(w.apps))] }

func selectorOf(apps ...string) *metav1.LabelSelector {
	return &metav1.LabelSelector{MatchExpressions: []metav1.LabelSelectorRequirement{
		{Key: "app", Operator: metav1.LabelSelectorOpIn, Values: apps},
	}}
}

func zoneSelector(operator corev1.NodeSelectorOperator, zone string) *corev1.NodeSelector {
	return &corev1.NodeSelector{NodeSelectorTerms: []corev1.NodeSelectorTerm{{
		MatchExpressions: []corev1.NodeSelectorRequirement{
			{Key: corev1.LabelTopologyZone, Operator: operator, Values: []string{zone}},
		},
	}}}
}

// affinityTerms returns one term that selects an app's pods, by host or by zone at random.
func (w *World) affinityTerms(app string) []corev1.PodAffinityTerm {
	key := []string{corev1.LabelHostname, corev1.LabelTopologyZone}[w.rng.IntN(2)]
	return []corev1.PodAffinityTerm{{LabelSelector: selectorOf(app), TopologyKey: key}}
}

// addAntiAffinity keeps a pod away from the pods of an app.
func (w *World) addAntiAffinity(spec *corev1.PodSpec, app string) {
	spec.Affinity.PodAntiAffinity = &corev1.PodAntiAffinity{
		RequiredDuringSchedulingIgnoredDuringExecution: w.affinityTerms(app),
	}
}

// addSpread adds a topology spread constraint with random options, unless the pod already has one for that key.
func (w *World) addSpread(spec *corev1.PodSpec, key string) {
	if len(spec.TopologySpreadConstraints) > 0 && spec.TopologySpreadConstraints[0].TopologyKey == key {
		return
	}
	constraint := corev1.TopologySpreadConstraint{
		TopologyKey: key, MaxSkew: 1 + w.rng.Int32N(2), WhenUnsatisfiable: corev1.DoNotSchedule,
		LabelSelector: selectorOf(w.newestApp()),
	}
	switch w.rng.IntN(5) {
	case 0:
		constraint.MinDomains = new(int32(3))
	case 1:
		constraint.NodeTaintsPolicy = new(corev1.NodeInclusionPolicyHonor)
	case 2:
		constraint.LabelSelector = selectorOf(w.newestApp(), w.anyApp())
	}
	spec.TopologySpreadConstraints = append(spec.TopologySpreadConstraints, constraint)
}
