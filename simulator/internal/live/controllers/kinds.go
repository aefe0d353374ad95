package controllers

import (
	"context"
	"slices"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/sets"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/quotamark/quotamark/internal/caoptions"
	"github.com/quotamark/quotamark/internal/dra"
	"github.com/quotamark/quotamark/internal/manifest"
	"github.com/quotamark/quotamark/internal/platforms"
	"github.com/quotamark/quotamark/internal/platforms/profile"
	"github.com/quotamark/quotamark/internal/platforms/provisioning"
	"github.com/quotamark/quotamark/internal/workload"
	"github.com/quotamark/quotamark/simulator/internal/live/controllers/clusterquota"
	"github.com/quotamark/quotamark/simulator/internal/live/controllers/crds"
	"github.com/quotamark/quotamark/simulator/internal/live/controllers/katib"
	"github.com/quotamark/quotamark/simulator/internal/scenario"
)

// KindsFor lists the custom kinds that a run defines, unless its cluster has them. That is those of the API groups
// which the scenario uses, and those which the autoscaler's flags need. If all is set, it is every kind.
func KindsFor(s *scenario.Scenario, all bool) []platforms.Kind {
	kinds := slices.Concat(crds.Sources(), []platforms.Kind{
		clusterquota.Workspace, profile.Kind, katib.Experiment, katib.Suggestion, katib.Trial,
		provisioning.RequestKind, provisioning.BufferKind,
	})
	for _, kind := range workload.Custom() {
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

// MakesPods reports whether Kubernetes, or a controller here, gives an object of this kind its pods.
func MakesPods(kind schema.GroupVersionKind) bool {
	return workload.KindOf(kind) != nil || kind == appsv1.SchemeGroupVersion.WithKind("DaemonSet") ||
		katib.Experiment.Is(kind) || katib.Trial.Is(kind)
}

// addDriverClasses creates the DeviceClass that each group's driver comes with, unless the scenario has it.
func (p *Platform) addDriverClasses(ctx context.Context) error {
	for _, group := range p.config.Scenario.Config.Specs() {
		driver := group.Devices.Driver
		isItsClass := func(o *manifest.Object) bool { return o.Kind == "DeviceClass" && o.Name == driver }
		if driver == "" || slices.ContainsFunc(p.uses.objects, isItsClass) {
			continue
		}
		if err := client.IgnoreAlreadyExists(p.config.Client.Create(ctx, dra.DefaultClass(driver))); err != nil {
			return err
		}
	}
	return nil
}
