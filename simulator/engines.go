package simulator

import (
	"context"
	"errors"
	"fmt"

	"k8s.io/utils/clock"

	"github.com/quotamark/quotamark/simulator/internal/live"
	"github.com/quotamark/quotamark/simulator/internal/live/process"
	"github.com/quotamark/quotamark/simulator/internal/recorder"
	"github.com/quotamark/quotamark/simulator/internal/report"
	"github.com/quotamark/quotamark/simulator/internal/runner"
	"github.com/quotamark/quotamark/simulator/internal/virtual"
)

// engine provides the cluster for one run: a real control plane, or a simulation in virtual time.
type engine interface {
	runner.Cluster
	// Run starts the cluster, and then calls steps. Any logs go into the directory out.
	Run(ctx context.Context, out string, to *recorder.Recorder, steps func(context.Context) error) error
	// Describe adds what only the engine knows to the report.
	Describe(*report.Report)
	// Hold keeps the cluster up until ctx ends.
	Hold(ctx context.Context) error
	// Stop shuts the cluster down, and leaves nothing of it behind.
	Stop() error
}

// checkEngine rejects an unknown engine, and options that the chosen engine does not support.
func (o *Options) checkEngine() error {
	switch o.Engine {
	case "", report.Live:
		switch {
		case o.CompiledIn && o.Autoscaler == "":
			return errors.New("--compiled-in needs --autoscaler")
		case (o.Kueue == "") != (o.KueueCRDs == ""):
			return errors.New("--kueue and --kueue-crds need each other")
		case o.Kueue != "" && o.Kubeconfig != "":
			return errors.New("--kueue needs the embedded cluster; with --kubeconfig, the cluster's own Kueue is used")
		}
		return nil
	case report.Virtual:
	default:
		return fmt.Errorf("--engine: want live or virtual, got %q", o.Engine)
	}
	for _, flag := range []struct {
		name    string
		isGiven bool
	}{
		{"autoscaler", o.Autoscaler != ""}, {"compiled-in", o.CompiledIn}, {"keep", o.Keep},
		{"kubeconfig", o.Kubeconfig != ""}, {"kueue", o.Kueue != ""}, {"kueue-crds", o.KueueCRDs != ""},
	} {
		if flag.isGiven {
			return fmt.Errorf("--%s needs a real control plane, which the virtual engine does not have; "+
				"leave it out, or use --engine live", flag.name)
		}
	}
	return nil
}

// newEngine creates the engine that the options select, without starting it.
func (s *Simulation) newEngine() (_ engine, err error) {
	o := s.options
	if o.Engine == report.Virtual {
		return virtual.New(virtual.Config{Scenario: s.scenario, Settings: s.settings, WallClock: clock.RealClock{}})
	}
	if o.Autoscaler != "" {
		o.Autoscaler, err = process.Find(o.Autoscaler)
		if err != nil {
			return nil, fmt.Errorf("--autoscaler: %w", err)
		}
	}
	if o.Kueue != "" {
		o.Kueue, err = process.Find(o.Kueue)
		if err != nil {
			return nil, fmt.Errorf("--kueue: %w", err)
		}
	}
	return live.New(live.Config{
		Scenario:   s.scenario,
		Settings:   s.settings,
		Autoscaler: o.Autoscaler,
		CompiledIn: o.CompiledIn,
		Kueue:      o.Kueue,
		KueueCRDs:  o.KueueCRDs,
		Kubeconfig: o.Kubeconfig,
		Keep:       o.Keep,
		Progress:   o.Progress,
	})
}
