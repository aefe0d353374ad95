package virtual

import (
	"context"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/quotamark/quotamark/internal/caoptions"
	"github.com/quotamark/quotamark/quotaguard"
	"github.com/quotamark/quotamark/simulator/internal/recorder"
	"github.com/quotamark/quotamark/simulator/internal/report"
)

// publish tells the recorder of the pods that are left pending, why jobs wait, and the quotas' use.
func (c *Cluster) publish() {
	for _, p := range c.created {
		if p.node == nil && c.pods[p.UID] == p {
			c.markPending(p)
		}
	}
	c.created = slices.Delete(c.created, 0, len(c.created))
	// Under a gang scheduler, any pod that comes or goes may complete a gang, or leave its queue to a pod that
	// waits for another group.
	if c.anyPodChanged && c.hasGangScheduler {
		for k := range c.pending {
			c.doubt(k)
		}
	}
	c.anyPodChanged = false

	if owners := c.waitsChanged.take(); len(owners) > 0 {
		changed := recorder.WaitsChanged{}
		for _, w := range owners {
			if rows := w.waiting(); len(rows) > 0 || w.waited {
				changed[w.uid], w.waited = rows, len(rows) > 0
			}
		}
		if len(changed) > 0 {
			c.record(changed)
		}
	}
	if accounts := c.usedChanged.take(); len(accounts) > 0 {
		uses := make([]recorder.QuotaUse, len(accounts))
		for i, a := range accounts {
			uses[i], a.untold = recorder.QuotaUse{Quota: a.Quota, Namespaces: a.untold, Used: a.used}, nil
		}
		c.record(recorder.LimitsChanged{Quotas: uses})
	}
}

var unschedulable = corev1.PodCondition{
	Type: corev1.PodScheduled, Status: corev1.ConditionFalse, Reason: corev1.PodReasonUnschedulable,
}

func (c *Cluster) markPending(p *pod) {
	k := p.class
	if k.isSchedulable() && p.Status.Conditions == nil {
		p.Status.Conditions = []corev1.PodCondition{unschedulable}
	}
	c.announce(p, false)
	if delay := max(caoptions.FactsOf(&p.Pod).ScaleUpDelay, c.Settings.Options.NewPodScaleUpDelay); delay > 0 {
		c.after(delay, arriving, func() { c.doubt(k) })
	} else if k.wait != nil && !k.mayGetNodes() && k.wait.Reason != quotaguard.OverQuota {
		// No scan could do anything for it, so it waits for what the others of its class do.
		p.wait = k.wait
		c.waitsChanged.add(p.set.owner)
		return
	}
	c.doubt(k)
}

// waiting has a row for each pending pod whose reason is known, and for each set whose pods do not exist.
func (w *owner) waiting() (rows []report.Waiting) {
	add := func(name string, count int, reason quotaguard.Reason, detail string) {
		rows = append(rows, report.Waiting{
			Namespace: w.key.namespace, Pod: name, Count: count, Reason: reason, Detail: detail, Job: w.uid,
		})
	}
	if w.refusal != "" {
		add(w.key.name, 1, quotaguard.RejectedAtAdmission, w.refusal)
	}
	for _, s := range w.sets {
		switch {
		case s.submission != nil && s.admitted == nil:
			add(w.key.kind+" "+w.key.name, s.wanted(), quotaguard.Queued, s.submission.whyQueued())
		case s.shortOf != nil && s.shortOf.refusal != nil:
			add(w.key.kind+" "+w.key.name, s.missing(), quotaguard.RejectedAtAdmission, s.shortOf.refusal.Error())
		}
	}
	for p := range w.allPods {
		if p.wait != nil {
			add(p.Name, 1, p.wait.Reason, p.wait.Detail)
		}
	}
	return rows
}

// warningDelay keeps out the warnings about a tenant that the next step sets up.
const warningDelay = 3 * time.Second

// StartSampling has nothing to start, since the recorder is told of each change.
func (c *Cluster) StartSampling(context.Context) {}

// sampleSoon looks for the guard's warnings after a change of the policy, and ever less often from then on.
func (c *Cluster) sampleSoon() {
	var sampleAfter func(time.Duration)
	sampleAfter = func(d time.Duration) {
		c.nextSample = c.after(d, scanning, func() {
			c.record(recorder.Findings{All: quotaguard.Evaluate(c.wholeSnapshot()).Findings()})
			sampleAfter(2 * min(d, 365*24*time.Hour))
		})
	}
	c.cancel(&c.nextSample)
	sampleAfter(warningDelay)
}

// TakeLastSample gives all that still waits its own, present reason.
func (c *Cluster) TakeLastSample(ctx context.Context) error {
	if err := c.Sleep(ctx, 0); err != nil {
		return err
	}
	c.auditor.Judge(c.Now().Add(time.Second))
	verdict := quotaguard.Evaluate(c.wholeSnapshot())
	c.record(recorder.Findings{All: verdict.Findings(), Last: true})
	c.record(recorder.LimitsOf(verdict))
	c.noteWaits(verdict)
	for _, w := range c.allOwners() {
		c.waitsChanged.add(w)
	}
	c.publish()
	return nil
}
