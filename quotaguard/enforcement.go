package quotaguard

import "errors"

// Enforcement says how strictly the rules are applied. The zero value enforces them all.
type Enforcement struct {
	// Observe only counts what the rules would refuse. A Verdict still shows the rules' answer; see InEffect.
	Observe bool
	// IgnoreFailures lets groups grow while a source cannot be read, as far as the ceilings that are known allow.
	IgnoreFailures bool
}

// InEffect returns the verdict by which the groups really grow. That is v, unless the rules are only observed: it is
// then the verdict with the guard off, which still has v's findings.
func (v *Verdict) InEffect() *Verdict {
	s := v.measured.input.Snapshot
	if !s.Observe || s.Unguarded {
		return v
	}
	inEffect := Evaluate(s.withoutGuard())
	inEffect.observed = v
	return inEffect
}

// withoutGuard returns a copy of the snapshot in which only maxSize limits the groups.
func (s *Snapshot) withoutGuard() *Snapshot {
	unguarded := *s
	unguarded.Unguarded = true
	return &unguarded
}

// observe decides on a request that the rules are not to refuse. If they would have, it says so in the approval.
func (r *Round) observe(s *Snapshot, name string, count int) (Approval, error) {
	approval, err := r.enforce(s, name, count)
	if refusal, isRefused := errors.AsType[*RefusalError](err); isRefused {
		approval, err = r.enforce(s.withoutGuard(), name, count)
		approval.Withheld = refusal
	}
	approval.Reserve = false
	return approval, err
}
