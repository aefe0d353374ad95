// Package events tells tenants why their pods wait. cluster-autoscaler says no
// more than "max node group size reached". It also logs the guard's warnings.
package events

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/kubernetes/scheme"
	coreclient "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/client-go/tools/record"
	"k8s.io/klog/v2"

	"github.com/quotamark/quotamark/quotaguard"
	"github.com/quotamark/quotamark/quotaguard/gate"
)

// The reasons of the Events.
const (
	quotaLimitsNodes = "QuotaLimitsNodes"
	waitingForQuota  = "WaitingForQuota"
	podsOverQuota    = "PodsOverQuota"
	scaleUpRefused   = "ScaleUpRefused"
)

const (
	// repeatInterval is the least time between two Events with the same object and reason.
	repeatInterval = 5 * time.Minute
	// podRepeatInterval is longer, so that repeats for the first pods do not starve the rest.
	podRepeatInterval = time.Hour
	// A pass runs at most once per period, and emits Events for at most podsPerPass pods.
	period      = 2 * time.Second
	podsPerPass = 20
)

// Announcer emits Events about what the provider finds and decides.
type Announcer struct {
	broadcaster record.EventBroadcaster
	recorder    record.EventRecorder
	client      kubernetes.Interface
	latest      chan *quotaguard.Verdict
	sent        map[subject]time.Time
	warned      sets.Set[string]
}

type subject struct {
	object corev1.ObjectReference
	reason string
}

// New returns an Announcer that works while Run does.
func New(client kubernetes.Interface) *Announcer {
	broadcaster := record.NewBroadcaster()
	return &Announcer{
		broadcaster: broadcaster,
		recorder:    broadcaster.NewRecorder(scheme.Scheme, corev1.EventSource{Component: "quotamark"}),
		client:      client,
		latest:      make(chan *quotaguard.Verdict, 1),
		sent:        map[subject]time.Time{},
	}
}

// Refreshed hands a verdict to Run, in place of one that it has not taken yet.
func (a *Announcer) Refreshed(reading gate.Reading) {
	select {
	case <-a.latest:
	default:
	}
	select {
	case a.latest <- reading.Verdict:
	default:
	}
}

// Decided records a refused scale-up as an Event on the quota. The broadcaster limits repeats.
func (a *Announcer) Decided(_ string, _ int, err error) {
	if refusal, ok := errors.AsType[*quotaguard.RefusalError](err); ok && refusal.Limit.Quota != nil {
		a.recorder.Event(&refusal.Limit.Quota.Object, corev1.EventTypeWarning, scaleUpRefused, refusal.Error())
	}
}

// Run emits Events until ctx ends.
func (a *Announcer) Run(ctx context.Context) {
	a.broadcaster.StartRecordingToSink(&coreclient.EventSinkImpl{Interface: a.client.CoreV1().Events("")})
	defer a.broadcaster.Shutdown()
	for {
		select {
		case <-ctx.Done():
			return
		case verdict := <-a.latest:
			a.warn(klog.FromContext(ctx), verdict)
			a.announce(verdict)
		}
		select {
		case <-ctx.Done():
		case <-time.After(period):
		}
	}
}

// warn logs each warning when it appears, and not again while it lasts.
func (a *Announcer) warn(logger klog.Logger, verdict *quotaguard.Verdict) {
	warnings := verdict.Warnings()
	for _, warning := range warnings {
		if !a.warned.Has(warning) {
			logger.Info("The guard has a warning", "warning", warning)
		}
	}
	a.warned = sets.New(warnings...)
}

func (a *Announcer) announce(verdict *quotaguard.Verdict) {
	maps.DeleteFunc(a.sent, func(s subject, at time.Time) bool {
		return time.Since(at) > podRepeatInterval || (s.reason != waitingForQuota && time.Since(at) > repeatInterval)
	})
	held, told := map[*quotaguard.Quota][]quotaguard.Wait{}, 0
	for _, wait := range verdict.Waiting() {
		if wait.Limit == nil {
			continue
		}
		held[wait.Limit.Quota] = append(held[wait.Limit.Quota], wait)
		if told >= podsPerPass {
			continue
		}
		message := fmt.Sprintf("No node is added for this pod (%s): %s", wait.Reason, wait.Detail)
		if a.emit(wait.Pod.Reference(), waitingForQuota, message) {
			told++
		}
	}
	for quota, waits := range held {
		message := fmt.Sprintf("Pods that get no node: %d; %s", len(waits), waits[0].Detail)
		a.emit(quota.Object, quotaLimitsNodes, message)
	}
	for _, excess := range verdict.Excesses() {
		a.emit(excess.Limit.Quota.Object, podsOverQuota, excess.String())
	}
}

func (a *Announcer) emit(object corev1.ObjectReference, reason, message string) bool {
	if _, recent := a.sent[subject{object, reason}]; recent {
		return false
	}
	a.sent[subject{object, reason}] = time.Now()
	a.recorder.Event(&object, corev1.EventTypeWarning, reason, message)
	return true
}
