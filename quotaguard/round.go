package quotaguard

import (
	"fmt"
	"time"
)

// Round decides the requests between one published Verdict and the next. It is
// not safe for concurrent use.
type Round struct{}

// NewRound starts a round. With no verdict, every request is worked out anew.
func NewRound(published *Verdict) *Round { return &Round{} }

// Approval is a request that fits.
type Approval struct {
	// AsOf is the time of the snapshot whose pods justify it.
	AsOf time.Time
}

// Check decides on count more nodes for a group, all or nothing. A request that
// does not fit gives a *RefusalError.
func (r *Round) Check(s *Snapshot, name string, count int) (Approval, error) {
	g := measure(s).group(name)
	if g == nil {
		return Approval{}, fmt.Errorf("no node group is named %q", name)
	}
	if room := g.room(); count > room.nodes {
		return Approval{}, &RefusalError{Group: name, Requested: count, Fit: room.nodes, Limit: room.limit}
	}
	return Approval{AsOf: s.Now}, nil
}

// Granted tells the round that an approved request has been recorded.
func (r *Round) Granted(Approval) {}
