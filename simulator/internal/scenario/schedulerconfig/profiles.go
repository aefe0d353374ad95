package schedulerconfig

import (
	"errors"
	"fmt"
	"maps"
	"slices"

	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/runtime"
	utilerrors "k8s.io/apimachinery/pkg/util/errors"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apimachinery/pkg/util/validation/field"
	configv1 "k8s.io/kube-scheduler/config/v1"
	"k8s.io/kubernetes/pkg/scheduler/apis/config"
	"k8s.io/kubernetes/pkg/scheduler/apis/config/validation"
	"k8s.io/kubernetes/pkg/scheduler/framework/plugins/names"
	"k8s.io/utils/ptr"

	"github.com/quotamark/quotamark/internal/placement"
	"github.com/quotamark/quotamark/internal/support"
)

// newConfig builds the Config from a valid configuration, given both as it is written and with its defaults.
func newConfig(
	file string, written *configv1.KubeSchedulerConfiguration, defaulted *config.KubeSchedulerConfiguration,
) (Config, error) {
	defaults, err := decode(fmt.Appendf(nil, `{"apiVersion": %q, "kind": %q}`, written.APIVersion, kind))
	if err != nil {
		return Config{}, err
	}
	defaultProfile, err := newProfile(field.NewPath("defaults"), &defaults.Profiles[0])
	if err != nil {
		return Config{}, err
	}
	c := Config{Profiles: map[string]*placement.Profile{}, HasExtenders: len(defaulted.Extenders) > 0}
	c.Live.Profiles = written.Profiles
	c.Live.PercentageOfNodesToScore = written.PercentageOfNodesToScore
	add := func(name support.Case, where string) {
		c.cases = append(c.cases, occurrence{name, file + ": " + where})
	}

	for i := range defaulted.Profiles {
		given := &defaulted.Profiles[i]
		path := field.NewPath("profiles").Index(i)
		p, err := newProfile(path, given)
		if err != nil {
			return Config{}, err
		}
		c.Names = append(c.Names, given.SchedulerName)
		c.Profiles[given.SchedulerName] = p.simulated()
		for _, plugin := range p.unsimulatedPlugins(defaultProfile) {
			add(support.SchedulerPlugins, path.String()+", plugin "+plugin)
		}
		for _, plugin := range p.unsimulatedArgs(defaultProfile) {
			add(support.SchedulerArgs, path.String()+", plugin "+plugin)
		}
		percentage := ptr.Deref(given.PercentageOfNodesToScore, ptr.Deref(defaulted.PercentageOfNodesToScore, 0))
		if percentage != 0 && percentage != 100 {
			add(support.SchedulerSampling, path.String())
		}
	}
	for i := range defaulted.Extenders {
		add(support.SchedulerExtender, fmt.Sprintf("extenders[%d]", i))
	}
	if defaulted.PodInitialBackoffSeconds != defaults.PodInitialBackoffSeconds ||
		defaulted.PodMaxBackoffSeconds != defaults.PodMaxBackoffSeconds {
		c.Live.PodInitialBackoffSeconds = &defaulted.PodInitialBackoffSeconds
		c.Live.PodMaxBackoffSeconds = &defaulted.PodMaxBackoffSeconds
		add(support.SchedulerBackoff, "podInitialBackoffSeconds and podMaxBackoffSeconds")
	}
	return c, nil
}

// profile is the plugins that run in a profile, and their arguments by the plugin's name.
type profile struct {
	plugins enabledPlugins
	args    map[string]runtime.Object
}

func newProfile(path *field.Path, given *config.KubeSchedulerProfile) (*profile, error) {
	plugins, err := resolvePlugins(path.Child("plugins"), given.Plugins)
	if err != nil {
		return nil, err
	}
	p := &profile{plugins: plugins, args: map[string]runtime.Object{}}
	for i, plugin := range given.PluginConfig {
		if args, isFit := plugin.Args.(*config.NodeResourcesFitArgs); isFit {
			if err := checkFitArgs(path.Child("pluginConfig").Index(i).Child("args"), args); err != nil {
				return nil, err
			}
		}
		for _, weights := range plugins {
			if weights[plugin.Name] != 0 {
				p.args[plugin.Name] = plugin.Args
			}
		}
	}
	return p, nil
}

// checkFitArgs refuses what NodeResourcesFit refuses when it starts. The validation of the whole file skips this
// plugin.
func checkFitArgs(path *field.Path, args *config.NodeResourcesFitArgs) error {
	if errs, isInvalid := errors.AsType[utilerrors.Aggregate](validation.ValidateNodeResourcesFitArgs(path,
		args)); isInvalid {
		return errs.Errors()[0]
	}
	return nil
}

// simulated returns the part of the profile that the virtual engine follows.
func (p *profile) simulated() *placement.Profile {
	scores := p.plugins["score"]
	weights := placement.ScoreWeights{
		NodeResourcesFit:   scores[names.NodeResourcesFit],
		BalancedAllocation: scores[names.NodeResourcesBalancedAllocation],
		NodeAffinity:       scores[names.NodeAffinity],
		TaintToleration:    scores[names.TaintToleration],
	}
	if args, ok := p.args[names.PodTopologySpread].(*config.PodTopologySpreadArgs); ok &&
		args.DefaultingType == config.SystemDefaulting {
		weights.PodTopologySpread = scores[names.PodTopologySpread]
	}
	var strategy config.ScoringStrategy
	if args, ok := p.args[names.NodeResourcesFit].(*config.NodeResourcesFitArgs); ok {
		strategy = *args.ScoringStrategy
	}
	var balanced []config.ResourceSpec
	if args, ok := p.args[names.NodeResourcesBalancedAllocation].(*config.NodeResourcesBalancedAllocationArgs); ok {
		balanced = args.Resources
	}
	return &placement.Profile{
		Scoring:  placement.NewScoring(weights, strategy, balanced),
		Preempts: p.plugins["postFilter"][names.DefaultPreemption] != 0,
	}
}

// unsimulatedPlugins lists the plugins that differ from the default profile in a way that the virtual engine ignores.
func (p *profile) unsimulatedPlugins(defaults *profile) []string {
	changed := sets.New[string]()
	for point, weights := range p.plugins {
		for plugin := range pluginTypes {
			if p.isUnsimulatedChange(point, plugin, defaults.plugins[point][plugin], weights[plugin]) {
				changed.Insert(plugin)
			}
		}
	}
	return sets.List(changed)
}

// isUnsimulatedChange reports whether the virtual engine ignores a change of a plugin's weight at an extension point
// that could affect the result. A weight of 0 means that the plugin does not run there.
func (p *profile) isUnsimulatedChange(point, plugin string, from, to int64) bool {
	scoresWithoutPreScore := plugin == names.NodeResourcesFit || plugin == names.NodeResourcesBalancedAllocation ||
		plugin == names.NodeAffinity
	switch point {
	case "score":
		// The virtual engine has no other scores than these, so it is exact for a profile that disables the others.
		isSimulated := scoresWithoutPreScore || plugin == names.TaintToleration || plugin == names.PodTopologySpread
		return !isSimulated && to != from && to != 0
	case "preScore":
		// The other plugins' Score fails without their PreScore.
		return !scoresWithoutPreScore && from != 0 && to == 0 && p.plugins["score"][plugin] != 0
	case "postFilter", "placementGenerate", "placementScore":
		// Apart from preemption, these act only on resource claims and pod groups, which have rows of their own.
		return false
	default:
		return plugin != names.DefaultPreemption && (from == 0) != (to == 0)
	}
}

// unsimulatedArgs lists the plugins that have arguments which the virtual engine ignores, and which are not defaults.
func (p *profile) unsimulatedArgs(defaults *profile) (plugins []string) {
	for _, plugin := range slices.Sorted(maps.Keys(p.args)) {
		var isIgnored bool
		switch args := p.args[plugin].(type) {
		case *config.NodeResourcesFitArgs:
			isIgnored = len(args.IgnoredResources)+len(args.IgnoredResourceGroups) > 0
		case *config.NodeResourcesBalancedAllocationArgs:
			// All its arguments are simulated.
		default:
			isIgnored = defaults.args[plugin] != nil && !equality.Semantic.DeepEqual(args, defaults.args[plugin])
		}
		if isIgnored {
			plugins = append(plugins, plugin)
		}
	}
	return plugins
}
