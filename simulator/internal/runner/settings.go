package runner

import (
	"fmt"
	"slices"

	"github.com/quotamark/quotamark/internal/caoptions"
	"github.com/quotamark/quotamark/internal/manifest"
	"github.com/quotamark/quotamark/internal/resources"
	"github.com/quotamark/quotamark/simulator/internal/autoscaler"
	"github.com/quotamark/quotamark/simulator/internal/scenario"
	"github.com/quotamark/quotamark/simulator/internal/trace/replay"
)

// SettingsOf returns the autoscaler's settings for a scenario, and the flags that the built-in loop does not implement.
//
// It replaces the configuration's autoscalerFlags, since the autoscaler and the guard must get the same ones: those of
// the configuration that either of them reads, and then the scenario's. The configuration's others are meant for a real
// cluster, and are dropped.
func SettingsOf(s *scenario.Scenario) (settings autoscaler.Settings, ignored []string, err error) {
	config := s.Config
	guardOptions, _ := caoptions.Parse(config.AutoscalerFlags) // checked when it was loaded
	flags := guardOptions.Flags()
	for _, flag := range caoptions.Settings(config.AutoscalerFlags) {
		if autoscaler.Implements(flag) {
			flags = append(flags, "--"+flag.Name+"="+flag.Value)
		}
	}
	if _, _, err := autoscaler.ParseFlags(true, flags); err != nil {
		return settings, nil, fmt.Errorf("%s: autoscalerFlags: %w", s.File.Config, err)
	}
	config.AutoscalerFlags = slices.Concat(flags, s.AutoscalerFlags)
	settings, ignored, err = autoscaler.ParseFlags(s.HasStockTimers(), config.AutoscalerFlags)
	if err != nil {
		return settings, nil, s.Errorf("autoscalerFlags", "%v", err)
	}

	settings.Prices = resources.Prices{}
	hasPrice := false
	for _, spec := range config.Specs() {
		size := resources.SizeOf(spec.Template(""), replay.GPULabel(config))
		settings.Prices[spec.Name] = resources.PricedNode{NodeSize: size, Price: spec.Price}
		hasPrice = hasPrice || spec.Price > 0
		if spec.BootTime > 0 && spec.BootTime >= settings.ProvisionTime {
			return settings, nil, s.Errorf("autoscalerFlags", "the autoscaler gives a node up after %s, and group %s "+
				"boots in %s; raise --max-node-provision-time in the scenario",
				settings.ProvisionTime, spec.Name, spec.BootTime)
		}
	}
	if !hasPrice && slices.Contains(settings.Expanders, autoscaler.PriceExpander) {
		s.Warnings = append(s.Warnings,
			s.Errorf("autoscalerFlags", "the price expander needs prices, and no group has one").Error())
	}
	if all := PrioritiesObjects(s); len(all) > 0 {
		o := all[0]
		settings.Priorities, err = autoscaler.ParsePriorities(o.Strings("data")[autoscaler.PrioritiesKey])
		if err != nil {
			return settings, nil, o.Errorf("data."+autoscaler.PrioritiesKey, "%v", err)
		}
	}
	if len(settings.Priorities) == 0 && slices.Contains(settings.Expanders, "priority") {
		s.Warnings = append(s.Warnings, s.Errorf("autoscalerFlags", "the priority expander takes all groups to be "+
			"alike, since no step applies a ConfigMap %s that has priorities", autoscaler.PrioritiesConfigMap).Error())
	}
	return settings, ignored, nil
}

// PrioritiesObjects returns the ConfigMaps of the priority expander among a scenario's objects. The first holds for the
// whole run, whatever its namespace.
func PrioritiesObjects(s *scenario.Scenario) (found []*manifest.Object) {
	for _, o := range s.AllObjects() {
		if o.Kind == "ConfigMap" && o.Name == autoscaler.PrioritiesConfigMap {
			found = append(found, o)
		}
	}
	return found
}
