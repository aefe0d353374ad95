// Package events emits Kubernetes Events that tell tenants why their pods wait, since cluster-autoscaler says no more
// than "max node group size reached". It also logs the guard's warnings.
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

	"github.com/quotamark/quotamark/internal/kube/podevents"
	"github.com/quotamark/quotamark/internal/ledger"
	"github.com/quotamark/quotamark/quotaguard"
	"github.com/quotamark/quotamark/quotaguard/gate"
)

// The reasons of the Events.
const (
	quotaLimitsNodes = "QuotaLimitsNodes"
	podsOverQuota    = "PodsOverQuota"
	scaleUpRefused   = "ScaleUpRefused"
	wouldWithhold    = "WouldWithholdNodes"
)

const (
	// repeatInterval is the minimum time between two Events with the same object and reason.
	repeatInterval = 5 * time.Minute
	// podRepeatInterval is that minimum for Events on pods. It is longer, so that repeats for the first pods do not
	// starve the rest.
	podRepeatInterval = time.Hour
	// passInterval is the pause after each pass over a verdict.
	passInterval = 2 * time.Second
	// podsPerPass is the maximum number of pods that get an Event in one pass.
	podsPerPass = 20
)

// Announcer emits Events about what the provider finds and decides.
type Announcer struct {
	broadcaster record.EventBroadcaster
	recorder    record.EventRecorder
	client      kubernetes.Interface
	// ledger is the object that gets the Events of a budget, which has no object of its own.
	ledger corev1.ObjectReference
	// isObserving is set in observe mode, in which no pod waits because of the guard.
	isObserving bool
	// latest holds the newest reading that Run has not taken yet.
	latest chan gate.Reading
	// sent records when each recent Event was emitted.
	sent map[eventKey]time.Time
	// warned holds the previous verdict's warnings, which have been logged.
	warned sets.Set[string]
}

// eventKey identifies the Events that count as repeats of each other.
type eventKey struct {
	object corev1.ObjectReference
	reason string
}

// New returns an Announcer for a provider whose ledger is in the namespace. It emits Events only while Run is running.
func New(client kubernetes.Interface, namespace string, isObserving bool) *Announcer {
	broadcaster := record.NewBroadcaster()
	return &Announcer{
		broadcaster: broadcaster,
		recorder:    broadcaster.NewRecorder(scheme.Scheme, corev1.EventSource{Component: "quotamark"}),
		client:      client,
		ledger: corev1.ObjectReference{
			APIVersion: "v1", Kind: "ConfigMap", Namespace: namespace, Name: ledger.Name,
		},
		isObserving: isObserving,
		latest:      make(chan gate.Reading, 1),
		sent:        map[eventKey]time.Time{},
	}
}

// Refreshed hands a verdict to Run without blocking. It replaces any verdict that Run has not taken yet.
func (a *Announcer) Refreshed(reading gate.Reading) {
	select {
	case <-a.latest:
	default:
	}
	select {
	case a.latest <- reading:
	default:
	}
}

// Decided records a refused scale-up as an Event on the quota. The broadcaster limits repeats.
func (a *Announcer) Decided(_ string, _ int, err error) {
	if refusal, ok := errors.AsType[*quotaguard.RefusalError](err); ok && refusal.Limit.Quota != nil {
		a.recorder.Event(new(a.objectOf(refusal.Limit.Quota)), corev1.EventTypeWarning, scaleUpRefused, refusal.Error())
	}
}

// Withheld records a scale-up that observe mode has let through as an Event on the quota.
func (a *Announcer) Withheld(refusal *quotaguard.RefusalError) {
	a.recorder.Eventf(new(a.objectOf(refusal.Limit.Quota)), corev1.EventTypeWarning, wouldWithhold,
		"Would have withheld %d of the %d new nodes of group %s: %s",
		refusal.Withheld(), refusal.Requested, refusal.Group, refusal.Limit)
}

// objectOf returns the object for the Events about a quota, which may be a budget or nil.
func (a *Announcer) objectOf(quota *quotaguard.Quota) corev1.ObjectReference {
	if quota == nil {
		return a.ledger
	}
	if quota.IsBudget() {
		object := a.ledger
		object.FieldPath = "budgets{" + quota.Object.Name + "}"
		return object
	}
	return quota.Object
}

// Run emits Events until ctx ends.
func (a *Announcer) Run(ctx context.Context) {
	a.broadcaster.StartRecordingToSink(&coreclient.EventSinkImpl{Interface: a.client.CoreV1().Events("")})
	defer a.broadcaster.Shutdown()
	for {
		select {
		case <-ctx.Done():
			return
		case reading := <-a.latest:
			a.warn(klog.FromContext(ctx), append(reading.Warnings(), reading.Unmatched...))
			a.announce(reading.Verdict)
		}
		select {
		case <-ctx.Done():
		case <-time.After(passInterval):
		}
	}
}

// warn logs each warning when it appears, and not again while it lasts.
func (a *Announcer) warn(logger klog.Logger, warnings []string) {
	for _, warning := range warnings {
		if !a.warned.Has(warning) {
			logger.Info("The guard has a warning", "warning", warning)
		}
	}
	a.warned = sets.New(warnings...)
}

// announce emits the Events about waiting pods, and those on the quotas that pods exceed.
// It first forgets the Events that are old enough to be repeated.
func (a *Announcer) announce(verdict *quotaguard.Verdict) {
	maps.DeleteFunc(a.sent, func(s eventKey, at time.Time) bool {
		isOnPod := s.reason == podevents.WaitingForQuota
		return time.Since(at) > podRepeatInterval || (!isOnPod && time.Since(at) > repeatInterval)
	})
	if !a.isObserving {
		a.announceWaits(verdict)
	}
	for _, excess := range verdict.Excesses() {
		a.emit(excess.Limit.Quota.Object, podsOverQuota, excess.String())
	}
}

// announceWaits emits Events on the pods that a limit keeps waiting, and on the quotas that set those limits.
func (a *Announcer) announceWaits(verdict *quotaguard.Verdict) {
	waitsByQuota := map[*quotaguard.Quota][]quotaguard.Wait{}
	podEvents := 0
	for _, wait := range verdict.Waiting() {
		if wait.Limit == nil {
			continue
		}
		waitsByQuota[wait.Limit.Quota] = append(waitsByQuota[wait.Limit.Quota], wait)
		if podEvents >= podsPerPass {
			continue
		}
		if a.emit(wait.Pod.Reference(), podevents.WaitingForQuota, podevents.Message(wait)) {
			podEvents++
		}
	}
	for quota, waits := range waitsByQuota {
		message := fmt.Sprintf("Pods that get no node: %d; %s", len(waits), waits[0].Detail)
		a.emit(a.objectOf(quota), quotaLimitsNodes, message)
	}
}

// emit records a warning Event unless it repeats a recent one, and reports whether it did.
func (a *Announcer) emit(object corev1.ObjectReference, reason, message string) bool {
	if _, recent := a.sent[eventKey{object, reason}]; recent {
		return false
	}
	a.sent[eventKey{object, reason}] = time.Now()
	a.recorder.Event(&object, corev1.EventTypeWarning, reason, message)
	return true
}
