package live

// checkSchedulerConfig refuses a schedulerConfig that a live run cannot follow.
func checkSchedulerConfig(config Config) error {
	s := config.Scenario
	switch {
	case s.SchedulerConfig != "" && config.Kubeconfig != "":
		return s.Errorf("schedulerConfig", "cannot be used with --kubeconfig, since an existing cluster has its own "+
			"scheduler; remove one of the two")
	case s.Scheduler.HasExtenders:
		return s.Errorf("schedulerConfig", "%s has extenders, which would make a live run call other hosts; "+
			"remove them, or use --engine virtual, which ignores them", s.SchedulerConfig)
	}
	return nil
}
