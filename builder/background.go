package builder

import (
	"context"
	"slices"
	"sync"

	"k8s.io/client-go/kubernetes"
	"k8s.io/klog/v2"

	"github.com/quotamark/quotamark/builder/internal/events"
	"github.com/quotamark/quotamark/cloudprovider"
	"github.com/quotamark/quotamark/internal/platforms/kueue"
)

// background is what a provider of simulated nodes and a guard of real ones both run on: their connections, their
// observers, and the goroutines that end with them.
type background struct {
	cluster, host Endpoint
	kueue         *kueue.Configuration
	// observers are the caller's and, unless it is passive, the one that emits Events.
	observers cloudprovider.Observers

	// ctx ends with stop, which then waits for running.
	ctx     context.Context
	cancel  context.CancelFunc
	running sync.WaitGroup
}

// newBackground checks a configuration, loads the files that it names, and starts to emit Events.
func newBackground(ctx context.Context, config *Config, options Options) (_ *background, err error) {
	if err := config.Validate(); err != nil {
		return nil, err
	}
	b := &background{kueue: config.Kueue, observers: slices.Clone(options.Observers)}
	if b.kueue == nil && config.KueueConfig != "" {
		b.kueue, err = kueue.LoadConfiguration(config.KueueConfig, nil)
		if err != nil {
			return nil, err
		}
	}
	b.cluster, b.host, err = config.Endpoints()
	if err != nil {
		return nil, err
	}
	client, err := kubernetes.NewForConfig(b.cluster.Config)
	if err != nil {
		return nil, err
	}
	b.ctx, b.cancel = context.WithCancel(ctx)
	if options.Passive {
		return b, nil
	}
	for _, warning := range config.Warnings() {
		klog.FromContext(ctx).Info("The configuration has a warning", "warning", warning)
	}
	announcer := events.New(client, b.cluster.Namespace, config.Mode == Observe)
	b.observers = append(b.observers, cloudprovider.Observer{
		Refreshed: announcer.Refreshed, Decided: announcer.Decided, Withheld: announcer.Withheld,
	})
	b.running.Go(func() { announcer.Run(b.ctx) })
	return b, nil
}

func (b *background) stop() {
	b.cancel()
	b.running.Wait()
}

// stopOnError stops if *err is set. It is meant to be deferred.
func (b *background) stopOnError(err *error) {
	if *err != nil {
		b.stop()
	}
}
