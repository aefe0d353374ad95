package recorder

import "time"

// SoFar holds figures of a run that is under way. None of them can fall before its end.
type SoFar struct {
	// Waits holds the wait in seconds of each job that counts, whether or not it has started.
	Waits []float64
	Cost  float64
}

// SoFar returns the figures of each namespace and, under "", of the whole run.
func (r *Recorder) SoFar(now time.Time) map[string]*SoFar {
	r.mu.Lock()
	defer r.mu.Unlock()
	all := map[string]*SoFar{"": {}}
	of := func(namespace string) *SoFar {
		if all[namespace] == nil {
			all[namespace] = &SoFar{}
		}
		return all[namespace]
	}
	for _, j := range r.countedJobs() {
		wait := j.waited(now).Seconds()
		of(j.Namespace).Waits = append(of(j.Namespace).Waits, wait)
		all[""].Waits = append(all[""].Waits, wait)
	}
	// No node is settled for this, since that would change the order of the sums, and so a report's last digits.
	for _, group := range r.costs.groups {
		all[""].Cost += group.Cost
		for who, a := range group.accounts {
			of(who.namespace).Cost += a.cost
		}
	}
	return all
}
