// Package profile works out the namespace and the quotas that a Kubeflow Profile stands for.
package profile

import (
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/quotamark/quotamark/internal/platforms"
	"github.com/quotamark/quotamark/internal/resources"
)

// StockQuota is the name of the quota that Kubeflow creates from spec.resourceQuotaSpec.
const StockQuota = "kf-resource-quota"

// Profile is a Kubeflow Profile.
type Profile struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata"`
	Spec              struct {
		Owner             json.RawMessage          `json:"owner"`
		Plugins           json.RawMessage          `json:"plugins"`
		ResourceQuotaSpec corev1.ResourceQuotaSpec `json:"resourceQuotaSpec"`
	} `json:"spec"`
	Status json.RawMessage `json:"status"`
}

// Kind identifies a Profile, in both of its versions.
var Kind = platforms.Kind{
	Group: "kubeflow.org", Name: "Profile", Plural: "profiles", Versions: []string{"v1", "v1beta1"},
}

// Expansion holds the namespace and the quotas that a Profile stands for, and what is wrong with its labels.
type Expansion struct {
	Namespace *corev1.Namespace
	Quotas    []*corev1.ResourceQuota
	// Platform is the hard limits of the platform's quota, if there is one.
	Platform  corev1.ResourceList
	BadLabels []BadLabel
	// Warnings describes the labels that look like overrides, but have no effect.
	Warnings []string
}

// BadLabel is a label that overrides a quota key with a value that is not valid.
type BadLabel struct {
	Label string
	Err   error
}

// Expand returns a Profile's namespace and quotas. With settings, these include the platform's quota, whose keys the
// Profile's labels may override. If a label's value is bad, its key keeps the value from lastGood, or else its default.
func (p *Profile) Expand(settings *Settings, lastGood corev1.ResourceList) Expansion {
	e := Expansion{Namespace: &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{
		Name: p.Name, Labels: map[string]string{"app.kubernetes.io/part-of": "kubeflow-profile"},
	}}}
	addQuota := func(name string, spec corev1.ResourceQuotaSpec) {
		meta := metav1.ObjectMeta{Namespace: p.Name, Name: name}
		e.Quotas = append(e.Quotas, &corev1.ResourceQuota{ObjectMeta: meta, Spec: spec})
	}
	if len(p.Spec.ResourceQuotaSpec.Hard) > 0 {
		addQuota(StockQuota, p.Spec.ResourceQuotaSpec)
	}
	var platform Settings
	if settings != nil {
		platform = settings.Resolved()
		e.Platform = platform.Defaults
		addQuota(platform.QuotaName, corev1.ResourceQuotaSpec{Hard: e.Platform})
	}

	statCan := Settings{Preset: StatCan}.Resolved().LabelPrefix
	for _, label := range slices.Sorted(maps.Keys(p.Labels)) {
		prefix, name, _ := strings.Cut(label, "/")
		key := corev1.ResourceName(name)
		if name == "gpu" {
			key = "requests.nvidia.com/gpu"
		}
		_, known := e.Platform[key]
		switch {
		case prefix != platform.LabelPrefix && prefix == statCan:
			e.warn(p, label, "set profiles: {preset: statcan} in the configuration")
		case prefix != platform.LabelPrefix:
			// The label is not an override.
		case !known:
			e.warn(p, label, fmt.Sprintf("quota %s has no key %s", platform.QuotaName, key))
		default:
			e.override(label, p.Labels[label], key, lastGood)
		}
	}
	return e
}

// warn records that a label has no effect.
func (e *Expansion) warn(p *Profile, label, why string) {
	e.Warnings = append(e.Warnings, fmt.Sprintf("Profile %s: the label %s has no effect: %s", p.Name, label, why))
}

// override sets a key of the platform's quota to a label's value. If the value is not valid, it records a BadLabel, and
// sets the key from lastGood if that has it.
func (e *Expansion) override(label, value string, key corev1.ResourceName, lastGood corev1.ResourceList) {
	limit, err := resources.Parse(value)
	mustBeWhole := key == corev1.ResourcePods || strings.Contains(string(key), "/") ||
		strings.HasPrefix(string(key), "services")
	switch {
	case err != nil:
		// The error is recorded below.
	case limit.Sign() < 0:
		err = fmt.Errorf("%q is negative", value)
	case mustBeWhole && limit.MilliValue()%1000 != 0:
		err = fmt.Errorf("%q is not a whole number", value)
	default:
		e.Platform[key] = limit
		return
	}
	e.BadLabels = append(e.BadLabels, BadLabel{label, err})
	if old, ok := lastGood[key]; ok {
		e.Platform[key] = old
	}
}
