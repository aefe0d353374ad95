package builder

import (
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/quotamark/quotamark/internal/platforms/profile"
)

// Profiles describes a quota that the platform gives every Kubeflow Profile.
type Profiles = profile.Settings

// checkProfiles adds the invalid settings under profiles to errs, after applying the preset.
func checkProfiles(p *Profiles, errs *fieldErrors) {
	errs.oneOf("profiles.preset", p.Preset, profile.StatCan)
	resolved := p.Resolved()
	if p.Preset == "" && len(p.Defaults) == 0 {
		errs.add("profiles", "give a preset, or the quota's defaults")
	}
	errs.check("profiles.quotaName", resolved.QuotaName, validation.IsDNS1123Subdomain(resolved.QuotaName))
	if resolved.QuotaName == profile.StockQuota {
		errs.add("profiles.quotaName", "Kubeflow's own quota has that name; choose another")
	}
	if resolved.LabelPrefix != "" {
		errs.check("profiles.labelPrefix", p.LabelPrefix, validation.IsDNS1123Subdomain(resolved.LabelPrefix))
	}
}
