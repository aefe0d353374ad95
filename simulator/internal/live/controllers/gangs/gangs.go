// Package gangs is the live engine's gang scheduler. The jobs of a trace are created suspended, and it resumes each
// once it can have all its quota and all its nodes. Package gang decides on the nodes, as in the virtual engine.
package gangs

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync/atomic"
	"time"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/quotamark/quotamark/internal/caoptions"
	"github.com/quotamark/quotamark/internal/queues"
	"github.com/quotamark/quotamark/internal/workload"
	"github.com/quotamark/quotamark/quotaguard"
	"github.com/quotamark/quotamark/simulator/internal/gang"
	"github.com/quotamark/quotamark/simulator/internal/live/controllers/framework"
	"github.com/quotamark/quotamark/simulator/internal/live/controllers/podmutation"
	"github.com/quotamark/quotamark/simulator/internal/live/controllers/quotalister"
	"github.com/quotamark/quotamark/simulator/internal/live/controllers/workloads"
	"github.com/quotamark/quotamark/simulator/internal/recorder"
	"github.com/quotamark/quotamark/simulator/internal/report"
	"github.com/quotamark/quotamark/simulator/internal/scenario"
)

const (
	// batchDelay batches a burst of changes into one pass.
	batchDelay = 100 * time.Millisecond
	// pollPeriod is how often a pass follows while jobs wait, since no event says that a group may grow.
	pollPeriod = time.Second
)

// Config is what a Controller needs.
type Config struct {
	framework.Env
	Scenario *scenario.Scenario
	Quotas   *quotalister.Lister
	Mutator  *podmutation.Mutator
	// Options says which pods the autoscaler adds no node for.
	Options *caoptions.Options
	// Peek returns the guard's present verdict.
	Peek func(context.Context) (*quotaguard.Verdict, error)
	// IsOutOfStock reports whether the new nodes of a group would fail.
	IsOutOfStock func(group string) bool
}

// Controller resumes and suspends the Jobs of traces. Waiting may be called concurrently with Reconcile.
type Controller struct {
	Config
	waiting atomic.Pointer[[]report.Waiting]

	// resumed holds the resource version that each Job had before it was resumed, for as long as the cache shows that.
	resumed map[types.UID]string
	// retries holds the jobs that have given their nodes back.
	retries map[types.UID]retry
}

// retry is when a job may ask for its nodes again, and why one of its pods got none.
type retry struct {
	at     time.Time
	reason quotaguard.Reason
}

// Setup adds the controller.
func Setup(config Config) (*Controller, error) {
	c := &Controller{Config: config, resumed: map[types.UID]string{}, retries: map[types.UID]retry{}}
	anyChange := framework.Batched(batchDelay, func(client.Object) []reconcile.Request {
		return []reconcile.Request{framework.RequestFor("gangs")}
	})
	return c, config.Controller("gangs").Watches(&batchv1.Job{},
		anyChange).Watches(&corev1.Pod{}, anyChange).Complete(c)
}

// Waiting lists the jobs that the last pass has left suspended. A nil Controller has none.
func (c *Controller) Waiting() []report.Waiting {
	if c == nil {
		return nil
	}
	return ptr.Deref(c.waiting.Load(), nil)
}

// job is one job of a trace.
type job struct {
	name string
	uid  types.UID
	// parts holds its Jobs, one for each shape of pod.
	parts []*batchv1.Job
}

// size returns the number of pods that the job must have.
func (j *job) size() int {
	return workload.GangSize(&corev1.Pod{ObjectMeta: j.parts[0].Spec.Template.ObjectMeta})
}

// compareTurns puts the higher priority first, and then the job that was submitted earlier.
func compareTurns(a, b *job) int {
	x, y := a.parts[0], b.parts[0]
	submitted := func(part *batchv1.Job) time.Duration {
		offset, _ := time.ParseDuration(part.Spec.Template.Annotations[workload.GangScheduledAnnotation])
		return offset
	}
	return cmp.Or(
		cmp.Compare(ptr.Deref(y.Spec.Template.Spec.Priority, 0), ptr.Deref(x.Spec.Template.Spec.Priority, 0)),
		x.CreationTimestamp.Compare(y.CreationTimestamp.Time), cmp.Compare(submitted(x), submitted(y)),
		cmp.Compare(a.name, b.name))
}

// listJobs returns the unfinished jobs that have been resumed and those that wait their turn, in order. It leaves out
// those that wait for Kueue, or whose Jobs do not all exist yet.
func (c *Controller) listJobs(ctx context.Context) (started, waiting []*job, _ error) {
	all, err := framework.List[*batchv1.Job](ctx, c.Client, &batchv1.JobList{})
	byUID := map[types.UID]*job{}
	for _, part := range all {
		if c.Manages(part) && workloads.IsGangScheduled(part) && workloads.OutcomeOf(part) == framework.Running {
			name, uid := workloads.Describe(part)
			byUID[uid] = cmp.Or(byUID[uid], &job{name: name, uid: uid})
			byUID[uid].parts = append(byUID[uid].parts, part)
		}
	}
	resumed := map[types.UID]string{}
	for _, j := range slices.SortedFunc(maps.Values(byUID), compareTurns) {
		isStarted, isAdmitted, pods := false, true, 0
		for _, part := range j.parts {
			if c.resumed[part.UID] == part.ResourceVersion {
				resumed[part.UID] = part.ResourceVersion
			}
			isStarted = isStarted || !ptr.Deref(part.Spec.Suspend, false) || resumed[part.UID] != ""
			isAdmitted = isAdmitted &&
				(part.Labels[queues.QueueLabel] == "" || part.Annotations[workloads.AdmittedAnnotation] != "")
			pods += int(workload.PodsAtOnce(&part.Spec))
		}
		if isStarted {
			started = append(started, j)
		} else if isAdmitted && pods >= j.size() {
			waiting = append(waiting, j)
		}
	}
	c.resumed = resumed
	return started, waiting, err
}

// Reconcile makes one pass over the jobs.
func (c *Controller) Reconcile(ctx context.Context, _ reconcile.Request) (result reconcile.Result, _ error) {
	started, waiting, err := c.listJobs(ctx)
	var rows []report.Waiting
	defer func() { c.waiting.Store(&rows) }()
	if err != nil || len(started)+len(waiting) == 0 {
		return result, err
	}
	room, err := c.readRoom(ctx, started)
	if err != nil {
		return result, err
	}
	var errs []error
	for _, j := range started {
		if reason := room.stuck[j.uid]; j.size() > 1 && reason != "" {
			errs = append(errs, c.giveUp(ctx, j, reason))
		}
	}
	for _, j := range waiting {
		wait := &quotaguard.Wait{Reason: c.retries[j.uid].reason, Detail: gang.GaveUp}
		if !c.Clock.Now().Before(c.retries[j.uid].at) {
			delete(c.retries, j.uid)
			wait = room.take(ctx, j)
		}
		if wait == nil {
			errs = append(errs, c.setSuspended(ctx, j, false))
			continue
		}
		rows = append(rows, report.Waiting{
			Namespace: j.parts[0].Namespace, Pod: j.name, Job: j.uid,
			Count: j.size(), Reason: wait.Reason, Detail: wait.Detail,
		})
	}
	if err := errors.Join(errs...); err != nil {
		return result, err
	}
	return reconcile.Result{RequeueAfter: pollPeriod}, nil
}

// giveUp suspends a job of which a pod can get no node, so that it holds none.
func (c *Controller) giveUp(ctx context.Context, j *job, reason quotaguard.Reason) error {
	if c.Clock.Now().Before(c.retries[j.uid].at) {
		return nil
	}
	for _, part := range j.parts {
		workloads.RecordEviction(ctx, c.Env, "Job", part, recorder.JobEvicted{Cause: gang.GaveUp, IsTimeout: true})
	}
	err := c.setSuspended(ctx, j, true)
	if err == nil {
		c.retries[j.uid] = retry{c.Clock.Now().Add(gang.Retry), reason}
	}
	return err
}

func (c *Controller) setSuspended(ctx context.Context, j *job, isSuspended bool) (errs error) {
	patch := client.RawPatch(types.MergePatchType, fmt.Appendf(nil, `{"spec":{"suspend":%t}}`, isSuspended))
	for _, part := range j.parts {
		err := c.Client.Patch(ctx, part.DeepCopy(), patch)
		if err == nil && !isSuspended {
			c.resumed[part.UID] = part.ResourceVersion
		}
		errs = errors.Join(errs, client.IgnoreNotFound(err))
	}
	return errs
}
