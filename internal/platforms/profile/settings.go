package profile

import (
	"cmp"
	"maps"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
)

// StatCan is the preset for Statistics Canada's Kubeflow platform.
const StatCan = "statcan"

// Settings describes a quota that the platform gives every Kubeflow Profile. The
// provider does not use it: plan and the simulator do.
type Settings struct {
	// Preset supplies the other fields, which override it.
	Preset string `json:"preset,omitempty" jsonschema:"enum=statcan"`
	// QuotaName defaults to quotas.
	QuotaName string `json:"quotaName,omitempty"`
	// LabelPrefix makes the Profile label PREFIX/KEY override a key of the quota.
	LabelPrefix string `json:"labelPrefix,omitempty"`
	// Defaults is the quota's hard limits.
	Defaults corev1.ResourceList `json:"defaults,omitempty"`
}

// Resolved returns the settings with the preset and the defaults filled in.
func (p Settings) Resolved() Settings {
	defaults := corev1.ResourceList{}
	if p.Preset == StatCan {
		p.LabelPrefix = cmp.Or(p.LabelPrefix, "quotas.statcan.gc.ca")
		for key, limit := range map[corev1.ResourceName]string{
			"requests.cpu":            "70",
			"limits.cpu":              "70",
			"requests.memory":         "368G",
			"limits.memory":           "368G",
			"requests.storage":        "100T",
			"requests.nvidia.com/gpu": "2",
			"pods":                    "100",
			"services.nodeports":      "0",
			"services.loadbalancers":  "0",
		} {
			defaults[key] = resource.MustParse(limit)
		}
	}
	maps.Copy(defaults, p.Defaults)
	return Settings{p.Preset, cmp.Or(p.QuotaName, "quotas"), strings.TrimSuffix(p.LabelPrefix, "/"), defaults}
}
