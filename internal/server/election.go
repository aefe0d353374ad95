package server

import (
	"context"
	"os"
	"sync/atomic"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/tools/leaderelection"
	"k8s.io/client-go/tools/leaderelection/resourcelock"

	"github.com/quotamark/quotamark/builder"
)

// leaseName is the name of the Lease that the replicas compete for.
const leaseName = "quotamark"

// election campaigns for the lease until it resigns. It wraps the lease lock, so that
// it knows when the lease was last written.
type election struct {
	resourcelock.Interface
	// term is how long each successful write of the lease makes this replica the leader. It is shorter than the lease's
	// duration, so it ends before another replica may take over.
	term time.Duration
	// leaderUntil is when the current term ends. It is nil before the first term, and after the lease is released.
	leaderUntil atomic.Pointer[time.Time]

	// cancel stops the campaign, and done is closed once it has stopped.
	cancel context.CancelFunc
	done   chan struct{}
}

// elect starts to campaign in the background for a lease of the given duration. It returns once some replica leads, or
// after a third of that duration. address, with the host name, identifies this replica.
func elect(ctx context.Context, config *builder.Config, address string, duration time.Duration) (*election, error) {
	cluster, _, err := config.Endpoints()
	if err != nil {
		return nil, err
	}
	cluster.Config.Timeout = duration / 3
	client, err := kubernetes.NewForConfig(cluster.Config)
	if err != nil {
		return nil, err
	}
	host, err := os.Hostname()
	if err != nil {
		return nil, err
	}
	e := &election{term: duration * 2 / 3, done: make(chan struct{}), Interface: &resourcelock.LeaseLock{
		LeaseMeta: metav1.ObjectMeta{Namespace: cluster.Namespace, Name: leaseName},
		Client:    client.CoordinationV1(),
		// No two live processes share a host and an address, and a restarted one resumes at once.
		LockConfig: resourcelock.ResourceLockConfig{Identity: host + "_" + address},
	}}
	elector, err := leaderelection.NewLeaderElector(leaderelection.LeaderElectionConfig{
		Lock:            e,
		LeaseDuration:   duration,
		RenewDeadline:   e.term,
		RetryPeriod:     duration * 2 / 15,
		ReleaseOnCancel: true,
		Callbacks: leaderelection.LeaderCallbacks{
			OnStartedLeading: func(context.Context) {},
			OnStoppedLeading: func() {},
		},
	})
	if err != nil {
		return nil, err
	}
	ctx, e.cancel = context.WithCancel(ctx)
	go func() {
		defer close(e.done)
		for ctx.Err() == nil {
			elector.Run(ctx)
		}
	}()
	// If this times out, the elector has logged why and keeps trying.
	_ = wait.PollUntilContextTimeout(ctx, 20*time.Millisecond, duration/3, true, func(context.Context) (bool, error) {
		return elector.GetLeader() != "", nil
	})
	return e, nil
}

// leading reports whether this replica's term is still running. It reads the clock instead of waiting for the elector's
// callback, so a process that was suspended knows at once that its term is over.
func (e *election) leading() bool {
	leaderUntil := e.leaderUntil.Load()
	return leaderUntil != nil && time.Now().Before(*leaderUntil)
}

// resign stops the campaign, and waits until the elector has released the lease.
func (e *election) resign() {
	e.cancel()
	<-e.done
}

func (e *election) Create(ctx context.Context, record resourcelock.LeaderElectionRecord) error {
	return e.write(ctx, record, e.Interface.Create)
}

func (e *election) Update(ctx context.Context, record resourcelock.LeaderElectionRecord) error {
	return e.write(ctx, record, e.Interface.Update)
}

// write stores a lease record and updates the term. A successful write of this replica's identity starts a new term,
// counted from before the request. Any other record releases the lease, so the term ends first.
func (e *election) write(
	ctx context.Context, record resourcelock.LeaderElectionRecord,
	write func(context.Context, resourcelock.LeaderElectionRecord) error,
) error {
	if record.HolderIdentity != e.Identity() {
		e.leaderUntil.Store(nil)
		return write(ctx, record)
	}
	leaderUntil := time.Now().Add(e.term)
	err := write(ctx, record)
	if err == nil {
		e.leaderUntil.Store(&leaderUntil)
	}
	return err
}
