package scenario

import (
	corev1 "k8s.io/api/core/v1"

	"github.com/quotamark/quotamark/simulator/internal/scenario/schedulerconfig"
)

// readSchedulerConfig loads the file that schedulerConfig names, if the scenario has that field.
func (s *Scenario) readSchedulerConfig(vars map[string]string) error {
	if s.SchedulerConfig == "" {
		return nil
	}
	path, err := s.locate("schedulerConfig", s.SchedulerConfig)
	if err != nil {
		return err
	}
	s.Scheduler, err = schedulerconfig.Load(path, vars)
	if err != nil {
		return err
	}
	if s.Scheduler.Profiles[corev1.DefaultSchedulerName] == nil {
		s.Notes = append(s.Notes, path+": no profile is default-scheduler, so a pod that names no profile is not bound")
	}
	return nil
}
