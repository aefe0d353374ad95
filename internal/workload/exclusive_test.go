package workload

import (
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/quotamark/quotamark/internal/testing/testcheck"
)

// describeTerms returns, for each term, its topology key and the names of the workload's pod sets that it selects.
func describeTerms(t *testing.T, w *Workload, terms []corev1.PodAffinityTerm) (described []string) {
	t.Helper()
	for _, term := range terms {
		selector, err := metav1.LabelSelectorAsSelector(term.LabelSelector)
		testcheck.NoError(t, err)
		text := term.TopologyKey + ":"
		for _, set := range w.PodSets {
			if selector.Matches(labels.Set(set.Template.Labels)) {
				text += " " + set.Name
			}
		}
		if term.NamespaceSelector != nil {
			text += " in any namespace"
		}
		described = append(described, text)
	}
	return described
}

func TestAnExclusiveGroupStaysTogetherAndAvoidsOthers(t *testing.T) {
	const (
		byRack = "annotations: {" + jobSetExclusiveAnnotation + ": rack}"
		byZone = "annotations: {" + jobSetExclusiveAnnotation + ": zone}"
		groups = "replicas: 2, leaderWorkerTemplate: {size: 3, workerTemplate: POD}"
	)
	// jobs returns the spec of a JobSet with two Jobs named a, which have the given metadata and pod, and one named b.
	jobs := func(metadata, pod string) string {
		return "replicatedJobs: [{name: a, replicas: 2, template: {metadata: {" + metadata + "}, " +
			"spec: {template: " + pod + "}}}, {name: b, template: {spec: {template: POD}}}]"
	}
	ownRule := podTemplate("",
		"affinity: {podAntiAffinity: {requiredDuringSchedulingIgnoredDuringExecution: [{topologyKey: own}]}}")
	for name, c := range map[string]struct {
		kind, metadata, spec string
		// together and apart describe the affinity and the anti-affinity of the second pod set.
		together, apart []string
	}{
		"a JobSet with no annotation": {kind: "JobSet", spec: jobs("", "POD")},
		"on the JobSet": {
			"JobSet", byRack, jobs("", "POD"), []string{"rack: w-a-1"}, []string{"rack: w-a-0 w-b-0 in any namespace"},
		},
		"a Job also avoids those that are not exclusive": {
			"JobSet", "", jobs(byZone, "POD"), []string{"zone: w-a-1"}, []string{"zone: w-a-0 w-b-0 in any namespace"},
		},
		"a replicated Job overrides its JobSet": {
			"JobSet", byRack, jobs(byZone, "POD"),
			[]string{"zone: w-a-1"}, []string{"zone: w-a-0 w-b-0 in any namespace"},
		},
		"another priority is not avoided": {
			"JobSet", byRack, jobs("", podTemplate("", "priorityClassName: high")),
			[]string{"rack: w-a-1"}, []string{"rack: w-a-0 in any namespace"},
		},
		"the pod keeps its own terms, and gets no other Job's": {
			"JobSet", byRack, jobs("", ownRule),
			[]string{"rack: w-a-1"}, []string{"own:", "rack: w-a-0 w-b-0 in any namespace"},
		},
		"a LeaderWorkerSet with no annotation": {kind: "LeaderWorkerSet", spec: groups},
		"workers stay with their leader": {
			"LeaderWorkerSet", "annotations: {" + groupExclusiveAnnotation + ": rack}", groups,
			[]string{"rack: w-0-leader w-0"}, []string{"rack: w-1-leader w-1"},
		},
	} {
		t.Run(name, func(t *testing.T) {
			w := mustParse(t, c.kind, c.metadata, c.spec)
			var together, apart []corev1.PodAffinityTerm
			if affinity := w.PodSets[1].Template.Spec.Affinity; affinity != nil {
				together = affinity.PodAffinity.RequiredDuringSchedulingIgnoredDuringExecution
				apart = affinity.PodAntiAffinity.RequiredDuringSchedulingIgnoredDuringExecution
			}
			testcheck.Equal(t, "affinity", c.together, describeTerms(t, w, together))
			testcheck.Equal(t, "anti-affinity", c.apart, describeTerms(t, w, apart))
		})
	}
}
