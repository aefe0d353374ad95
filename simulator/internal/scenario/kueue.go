package scenario

import (
	"cmp"

	"github.com/quotamark/quotamark/internal/platforms/kueue"
)

// readKueueConfiguration sets s.Kueue to the Configuration that any step applies, or else to that of kueueConfig, or
// else to the default. It also puts the first into s.Config, from which both engines build the guard.
func (s *Scenario) readKueueConfiguration() error {
	var applied *kueue.Configuration
	for i, objects := range s.Objects {
		if s.Steps[i].Apply == nil {
			continue
		}
		for _, o := range objects {
			next, err := o.KueueConfiguration()
			if err == nil {
				applied, err = kueue.OnlyConfiguration(applied, next)
			}
			if err != nil {
				return err
			}
		}
	}
	if applied != nil {
		s.Config.KueueConfig = ""
		s.Config.Kueue = applied
	}
	s.Kueue = cmp.Or(s.Config.Kueue, kueue.DefaultConfiguration())
	return nil
}
