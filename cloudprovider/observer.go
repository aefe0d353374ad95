package cloudprovider

import (
	"context"

	"k8s.io/klog/v2"

	"github.com/quotamark/quotamark/quotaguard"
	"github.com/quotamark/quotamark/quotaguard/gate"
)

// Observer is notified of what the provider does. Each function may be nil, and must not block.
type Observer struct {
	// Refreshed is called after each Refresh, with its result.
	Refreshed func(gate.Reading)
	// Decided is called after each scale-up request. err is nil if it was granted.
	Decided func(group string, count int, err error)
	// Withheld is called, in observe mode, for each granted request that the rules would have refused.
	Withheld func(*quotaguard.RefusalError)
}

// Observers notifies several observers, and logs what is decided.
type Observers []Observer

// Refreshed calls each observer's Refreshed.
func (all Observers) Refreshed(reading gate.Reading) {
	for _, observer := range all {
		if observer.Refreshed != nil {
			observer.Refreshed(reading)
		}
	}
}

// Decided calls each observer's Decided.
func (all Observers) Decided(ctx context.Context, group string, count int, err error) {
	if err != nil {
		klog.FromContext(ctx).Info("Refused a scale-up", "group", group, "nodes", count, "reason", err)
	} else {
		klog.FromContext(ctx).Info("Granted a scale-up", "group", group, "nodes", count)
	}
	for _, observer := range all {
		if observer.Decided != nil {
			observer.Decided(group, count, err)
		}
	}
}

// Withheld calls each observer's Withheld.
func (all Observers) Withheld(refusal *quotaguard.RefusalError) {
	klog.InfoS("Would have withheld nodes", "group", refusal.Group, "nodes", refusal.Withheld(), "reason", refusal)
	for _, observer := range all {
		if observer.Withheld != nil {
			observer.Withheld(refusal)
		}
	}
}
