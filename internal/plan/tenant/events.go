package tenant

import (
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
)

// events holds the latest Event of each object and reason.
type events struct {
	latest map[eventKey]*corev1.Event
	// queued holds Kueue's latest word on a Workload, by the Workload's name without its hash, as in job-NAME.
	queued map[string]string
}

type eventKey struct {
	object types.UID
	reason string
}

func indexEvents(list []corev1.Event) events {
	all := events{latest: map[eventKey]*corev1.Event{}, queued: map[string]string{}}
	byTime := func(a, b corev1.Event) int { return lastSeen(&a).Compare(lastSeen(&b)) }
	for _, event := range slices.SortedStableFunc(slices.Values(list), byTime) {
		object := event.InvolvedObject
		all.latest[eventKey{object.UID, event.Reason}] = &event
		if object.Kind == "Workload" && event.Reason == "Pending" {
			all.queued[object.Name[:max(strings.LastIndex(object.Name, "-"), 0)]] = event.Message
		}
	}
	return all
}

// lastSeen returns when an Event last happened, whichever of the two Event APIs wrote it. It is zero for nil.
func lastSeen(event *corev1.Event) time.Time {
	switch {
	case event == nil:
		return time.Time{}
	case event.Series != nil:
		return event.Series.LastObservedTime.Time
	case event.LastTimestamp.IsZero():
		return event.EventTime.Time
	}
	return event.LastTimestamp.Time
}

// of returns an object's latest Event with a reason, or nil.
func (e events) of(object types.UID, reason string) *corev1.Event {
	return e.latest[eventKey{object, reason}]
}
