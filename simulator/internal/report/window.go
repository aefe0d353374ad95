package report

// Window is a part of a run, in seconds since its start. A nil Window is the whole run.
type Window struct {
	From float64 `json:"from"`
	// To is 0 for the end of the run.
	To float64 `json:"to,omitempty"`
}

// Contains reports whether a time is within the window, which includes its start and not its end.
func (w *Window) Contains(at float64) bool {
	return w == nil || (at >= w.From && (w.To == 0 || at < w.To))
}

// Overlap returns how much of the time between from and to is within the window.
func (w *Window) Overlap(from, to float64) float64 {
	if w != nil {
		from = max(from, w.From)
		if w.To != 0 {
			to = min(to, w.To)
		}
	}
	return max(to-from, 0)
}

func (w *Window) String() string {
	if w.To == 0 {
		return "from " + Duration(w.From) + " on"
	}
	return "from " + Duration(w.From) + " to " + Duration(w.To)
}
