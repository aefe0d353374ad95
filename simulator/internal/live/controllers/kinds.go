package controllers

import (
	"slices"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/quotamark/quotamark/internal/caoptions"
	"github.com/quotamark/quotamark/internal/platforms"
	"github.com/quotamark/quotamark/internal/platforms/profile"
	"github.com/quotamark/quotamark/internal/platforms/provisioning"
	"github.com/quotamark/quotamark/internal/platforms/scaling"
	"github.com/quotamark/quotamark/internal/workload"
	"github.com/quotamark/quotamark/simulator/internal/live/controllers/clusterquota"
	"github.com/quotamark/quotamark/simulator/internal/live/controllers/crds"
	"github.com/quotamark/quotamark/simulator/internal/live/controllers/katib"
	"github.com/quotamark/quotamark/simulator/internal/scenario"
)

// KindsFor lists the custom kinds whose CRDs a run installs if the cluster lacks them: those of the API groups that the
// scenario uses, and those that the autoscaler's flags need. If all is set, it lists every kind.
func KindsFor(s *scenario.Scenario, all bool) []platforms.Kind {
	kinds := slices.Concat(crds.Sources(), []platforms.Kind{
		clusterquota.Workspace, profile.Kind, katib.Experiment, katib.Suggestion, katib.Trial,
		provisioning.RequestKind, provisioning.BufferKind, scaling.ScaledObjectKind,
	})
	for _, kind := range workload.CustomKinds() {
		kinds = append(kinds, kind.Kind)
	}
	groups := sets.New[string]()
	for _, object := range s.AllObjects() {
		groups.Insert(object.Group)
	}
	options, _ := caoptions.Parse(s.Config.AutoscalerFlags) // the scenario has been validated
	runsBuffers := func(flag string) bool { return strings.HasPrefix(flag, "--capacity-buffer-controller-enabled") }
	if options.ProvisioningRequests || options.CapacityBuffers ||
		slices.ContainsFunc(caoptions.Split(s.Config.AutoscalerFlags), runsBuffers) {
		groups.Insert(provisioning.RequestKind.Group)
	}
	return slices.DeleteFunc(kinds, func(kind platforms.Kind) bool { return !all && !groups.Has(kind.Group) })
}

// CreatesPods reports whether Kubernetes, or a simulated controller, creates pods for an object of this kind.
func CreatesPods(kind schema.GroupVersionKind) bool {
	return workload.KindOf(kind) != nil || kind == appsv1.SchemeGroupVersion.WithKind("DaemonSet") ||
		katib.Experiment.Is(kind) || katib.Trial.Is(kind)
}
