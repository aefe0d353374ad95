package server

import (
	"context"
	"errors"
	"testing"
	"time"

	"k8s.io/client-go/tools/leaderelection/resourcelock"

	"github.com/quotamark/quotamark/internal/testing/testcheck"
)

const thisReplica = "this-replica"

// stubLock is a lease lock whose writes return err.
type stubLock struct {
	resourcelock.Interface
	err error
}

func (*stubLock) Identity() string { return thisReplica }

func (l *stubLock) Create(context.Context, resourcelock.LeaderElectionRecord) error { return l.err }

func (l *stubLock) Update(context.Context, resourcelock.LeaderElectionRecord) error { return l.err }

func TestLeadershipDependsOnTheLastWriteOfTheLease(t *testing.T) {
	// write is one write of the lease. The first creates it, and the rest update it.
	type write struct {
		holder string
		err    error
	}
	errWrite := errors.New("the write failed")
	acquire := write{holder: thisReplica}
	for name, c := range map[string]struct {
		term   time.Duration
		writes []write
		want   bool
	}{
		"before any write":                        {time.Hour, nil, false},
		"after acquiring the lease":               {time.Hour, []write{acquire}, true},
		"after failing to acquire it":             {time.Hour, []write{{thisReplica, errWrite}}, false},
		"after acquiring it at the second try":    {time.Hour, []write{{thisReplica, errWrite}, acquire}, true},
		"after a failed renewal, within the term": {time.Hour, []write{acquire, {thisReplica, errWrite}}, true},
		"after the term":                          {-time.Second, []write{acquire}, false},
		"after releasing the lease":               {time.Hour, []write{acquire, {"", nil}}, false},
		"after failing to release it":             {time.Hour, []write{acquire, {"", errWrite}}, false},
	} {
		t.Run(name, func(t *testing.T) {
			lock := &stubLock{}
			e := &election{Interface: lock, term: c.term}
			for i, w := range c.writes {
				lock.err = w.err
				store := e.Update
				if i == 0 {
					store = e.Create
				}
				record := resourcelock.LeaderElectionRecord{HolderIdentity: w.holder}
				testcheck.Is(t, "the write", w.err, store(t.Context(), record))
			}
			testcheck.Equal(t, "leading", c.want, e.leading())
		})
	}
}
