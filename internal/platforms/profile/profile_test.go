package profile

import (
	"fmt"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
)

func TestOverrideLabels(t *testing.T) {
	const gpu, label = "requests.nvidia.com/gpu", "quotas.statcan.gc.ca/gpu"
	statCan, seven := &Settings{Preset: StatCan}, corev1.ResourceList{gpu: resource.MustParse("7")}
	for name, c := range map[string]struct {
		settings     *Settings
		label, value string
		lastGood     corev1.ResourceList
		want         string
	}{
		"a label overrides its key":      {statCan, label, "4", seven, "quotas=4"},
		"zero is a value":                {statCan, label, "0", seven, "quotas=0"},
		"a bad one keeps the last good":  {statCan, label, "four", seven, "quotas=7 bad"},
		"or else the default":            {statCan, label, "four", nil, "quotas=2 bad"},
		"an empty one is not zero":       {statCan, label, "", nil, "quotas=2 bad"},
		"nor is a bare unit":             {statCan, label, "G", nil, "quotas=2 bad"},
		"half a GPU is bad":              {statCan, label, "0.5", nil, "quotas=2 bad"},
		"an unknown key gets a warning":  {statCan, "quotas.statcan.gc.ca/gpus", "4", nil, "quotas=2 warned"},
		"so does a label with no preset": {nil, label, "4", nil, "warned"},
		"another platform names its own way": {
			&Settings{QuotaName: "own", LabelPrefix: "example.com/", Defaults: seven},
			"example.com/gpu", "1", nil, "own=1",
		},
	} {
		t.Run(name, func(t *testing.T) {
			var p Profile
			p.Name, p.Labels = "team", map[string]string{c.label: c.value}
			e := p.Expand(c.settings, c.lastGood)
			var got []string
			for _, quota := range e.Quotas {
				got = append(got, fmt.Sprint(quota.Name, "=", quota.Spec.Hard.Name(gpu, resource.DecimalSI)))
			}
			got = append(got, strings.Repeat("bad", len(e.BadLabels))+strings.Repeat("warned", len(e.Warnings)))
			if got := strings.TrimSpace(strings.Join(got, " ")); got != c.want {
				t.Errorf("got %q, want %q", got, c.want)
			}
		})
	}
}
