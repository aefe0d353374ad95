package schedulerconfig

import (
	"cmp"
	"maps"
	"reflect"
	"slices"

	"k8s.io/apimachinery/pkg/util/validation/field"
	fwk "k8s.io/kube-scheduler/framework"
	"k8s.io/kubernetes/pkg/scheduler/apis/config"
	"k8s.io/kubernetes/pkg/scheduler/framework/plugins/defaultbinder"
	"k8s.io/kubernetes/pkg/scheduler/framework/plugins/defaultpreemption"
	"k8s.io/kubernetes/pkg/scheduler/framework/plugins/dynamicresources"
	"k8s.io/kubernetes/pkg/scheduler/framework/plugins/gangscheduling"
	"k8s.io/kubernetes/pkg/scheduler/framework/plugins/imagelocality"
	"k8s.io/kubernetes/pkg/scheduler/framework/plugins/interpodaffinity"
	"k8s.io/kubernetes/pkg/scheduler/framework/plugins/names"
	"k8s.io/kubernetes/pkg/scheduler/framework/plugins/nodeaffinity"
	"k8s.io/kubernetes/pkg/scheduler/framework/plugins/nodedeclaredfeatures"
	"k8s.io/kubernetes/pkg/scheduler/framework/plugins/nodename"
	"k8s.io/kubernetes/pkg/scheduler/framework/plugins/nodeports"
	"k8s.io/kubernetes/pkg/scheduler/framework/plugins/noderesources"
	"k8s.io/kubernetes/pkg/scheduler/framework/plugins/nodeunschedulable"
	"k8s.io/kubernetes/pkg/scheduler/framework/plugins/nodevolumelimits"
	"k8s.io/kubernetes/pkg/scheduler/framework/plugins/podgrouppodscount"
	"k8s.io/kubernetes/pkg/scheduler/framework/plugins/podtopologyspread"
	"k8s.io/kubernetes/pkg/scheduler/framework/plugins/queuesort"
	"k8s.io/kubernetes/pkg/scheduler/framework/plugins/schedulinggates"
	"k8s.io/kubernetes/pkg/scheduler/framework/plugins/tainttoleration"
	"k8s.io/kubernetes/pkg/scheduler/framework/plugins/topologyaware"
	"k8s.io/kubernetes/pkg/scheduler/framework/plugins/volumebinding"
	"k8s.io/kubernetes/pkg/scheduler/framework/plugins/volumerestrictions"
	"k8s.io/kubernetes/pkg/scheduler/framework/plugins/volumezone"
)

// pluginTypes holds the Go type of each of kube-scheduler's plugins, whose methods say which extension points it has.
// kube-scheduler finds that out by creating the plugins, which takes a client and informers.
var pluginTypes = map[string]reflect.Type{
	names.DefaultBinder:                   reflect.TypeFor[*defaultbinder.DefaultBinder](),
	names.DefaultPreemption:               reflect.TypeFor[*defaultpreemption.DefaultPreemption](),
	names.DynamicResources:                reflect.TypeFor[*dynamicresources.DynamicResources](),
	names.GangScheduling:                  reflect.TypeFor[*gangscheduling.GangScheduling](),
	names.ImageLocality:                   reflect.TypeFor[*imagelocality.ImageLocality](),
	names.InterPodAffinity:                reflect.TypeFor[*interpodaffinity.InterPodAffinity](),
	names.NodeAffinity:                    reflect.TypeFor[*nodeaffinity.NodeAffinity](),
	names.NodeDeclaredFeatures:            reflect.TypeFor[*nodedeclaredfeatures.NodeDeclaredFeatures](),
	names.NodeName:                        reflect.TypeFor[*nodename.NodeName](),
	names.NodePorts:                       reflect.TypeFor[*nodeports.NodePorts](),
	names.NodeResourcesBalancedAllocation: reflect.TypeFor[*noderesources.BalancedAllocation](),
	names.NodeResourcesFit:                reflect.TypeFor[*noderesources.Fit](),
	names.NodeUnschedulable:               reflect.TypeFor[*nodeunschedulable.NodeUnschedulable](),
	names.NodeVolumeLimits:                reflect.TypeFor[*nodevolumelimits.CSILimits](),
	names.PodGroupPodsCount:               reflect.TypeFor[*podgrouppodscount.PodGroupPodsCount](),
	names.PodTopologySpread:               reflect.TypeFor[*podtopologyspread.PodTopologySpread](),
	names.PrioritySort:                    reflect.TypeFor[*queuesort.PrioritySort](),
	names.SchedulingGates:                 reflect.TypeFor[*schedulinggates.SchedulingGates](),
	names.TaintToleration:                 reflect.TypeFor[*tainttoleration.TaintToleration](),
	names.TopologyPlacementGenerator:      reflect.TypeFor[*topologyaware.TopologyPlacement](),
	names.VolumeBinding:                   reflect.TypeFor[*volumebinding.VolumeBinding](),
	names.VolumeRestrictions:              reflect.TypeFor[*volumerestrictions.VolumeRestrictions](),
	names.VolumeZone:                      reflect.TypeFor[*volumezone.VolumeZone](),
}

// extensionPoint is a step of the scheduling cycle, with what a profile says about it.
type extensionPoint struct {
	name string
	set  config.PluginSet
	// required is the interface that its plugins implement.
	required reflect.Type
}

func extensionPointsOf(p *config.Plugins) []extensionPoint {
	return []extensionPoint{
		{"preEnqueue", p.PreEnqueue, reflect.TypeFor[fwk.PreEnqueuePlugin]()},
		{"queueSort", p.QueueSort, reflect.TypeFor[fwk.QueueSortPlugin]()},
		{"preFilter", p.PreFilter, reflect.TypeFor[fwk.PreFilterPlugin]()},
		{"filter", p.Filter, reflect.TypeFor[fwk.FilterPlugin]()},
		{"postFilter", p.PostFilter, reflect.TypeFor[fwk.PostFilterPlugin]()},
		{"preScore", p.PreScore, reflect.TypeFor[fwk.PreScorePlugin]()},
		{"score", p.Score, reflect.TypeFor[fwk.ScorePlugin]()},
		{"reserve", p.Reserve, reflect.TypeFor[fwk.ReservePlugin]()},
		{"permit", p.Permit, reflect.TypeFor[fwk.PermitPlugin]()},
		{"preBind", p.PreBind, reflect.TypeFor[fwk.PreBindPlugin]()},
		{"bind", p.Bind, reflect.TypeFor[fwk.BindPlugin]()},
		{"postBind", p.PostBind, reflect.TypeFor[fwk.PostBindPlugin]()},
		{"placementGenerate", p.PlacementGenerate, reflect.TypeFor[fwk.PlacementGeneratePlugin]()},
		{"placementScore", p.PlacementScore, reflect.TypeFor[fwk.PlacementScorePlugin]()},
	}
}

// pluginWeights maps the plugins that run at an extension point to their weights, which are never 0.
type pluginWeights map[string]int64

// enabledPlugins holds a profile's plugins by the name of the extension point.
type enabledPlugins map[string]pluginWeights

// resolvePlugins expands a defaulted profile's multiPoint. It returns the errors that kube-scheduler finds only when it
// builds the profile, after validation.
func resolvePlugins(path *field.Path, plugins *config.Plugins) (enabledPlugins, error) {
	multiPoint := plugins.MultiPoint.Enabled
	// Defaulting has merged this list with the default plugins, so its indexes are not the file's.
	if err := checkNames(path.Child("multiPoint", "enabled"), multiPoint); err != nil {
		return nil, err
	}
	enabled := enabledPlugins{}
	for _, point := range extensionPointsOf(plugins) {
		weights, err := point.resolve(path.Child(point.name, "enabled"), multiPoint)
		if err != nil {
			return nil, err
		}
		enabled[point.name] = weights
	}
	for _, point := range []string{"queueSort", "bind"} {
		if len(enabled[point]) == 0 {
			return nil, field.Required(path.Child(point), "a profile needs a plugin at this extension point")
		}
	}
	return enabled, checkWeights(path, slices.Concat(plugins.Score.Enabled, multiPoint))
}

// checkNames returns an error for a plugin that kube-scheduler lacks, or that is in the list twice.
func checkNames(path *field.Path, plugins []config.Plugin) error {
	for i, plugin := range plugins {
		if pluginTypes[plugin.Name] == nil {
			return field.NotSupported(path, plugin.Name, slices.Sorted(maps.Keys(pluginTypes)))
		}
		if hasPlugin(plugins[:i], plugin.Name) {
			return field.Duplicate(path, plugin.Name)
		}
	}
	return nil
}

// checkWeights returns an error where the score plugins' weights so far add up to less than 0, and another follows.
// kube-scheduler takes that for an overflow. It accepts any other negative weight.
func checkWeights(path *field.Path, plugins []config.Plugin) error {
	var total int64
	var last config.Plugin
	for i, plugin := range plugins {
		isScorePlugin := pluginTypes[plugin.Name].Implements(reflect.TypeFor[fwk.ScorePlugin]())
		if !isScorePlugin || hasPlugin(plugins[:i], plugin.Name) {
			continue
		}
		if total < 0 {
			return field.Invalid(path, last.Weight, "the weight of "+last.Name+" must not be negative")
		}
		total += weightOf(plugin)
		last = plugin
	}
	return nil
}

// resolve returns the plugins that run at the extension point. Its own list overrides multiPoint, weights included.
func (p extensionPoint) resolve(path *field.Path, multiPoint []config.Plugin) (pluginWeights, error) {
	if err := checkNames(path, p.set.Enabled); err != nil {
		return nil, err
	}
	weights := pluginWeights{}
	for _, plugin := range multiPoint {
		isDisabled := hasPlugin(p.set.Disabled, "*") || hasPlugin(p.set.Disabled, plugin.Name)
		if !isDisabled && pluginTypes[plugin.Name].Implements(p.required) {
			weights[plugin.Name] = weightOf(plugin)
		}
	}
	for i, plugin := range p.set.Enabled {
		if !pluginTypes[plugin.Name].Implements(p.required) {
			return nil, field.Invalid(path.Index(i), plugin.Name, "this plugin has no extension point "+p.name)
		}
		weights[plugin.Name] = weightOf(plugin)
	}
	return weights, nil
}

// weightOf returns a listed plugin's weight. If the list gives none it is 1, and not that of the default profile.
func weightOf(plugin config.Plugin) int64 { return int64(cmp.Or(plugin.Weight, 1)) }

func hasPlugin(plugins []config.Plugin, name string) bool {
	return slices.ContainsFunc(plugins, func(p config.Plugin) bool { return p.Name == name })
}
