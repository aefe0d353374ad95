package simulator

import (
	"context"
	"errors"
	"io"

	"github.com/quotamark/quotamark/builder"
	"github.com/quotamark/quotamark/internal/platforms/kueue"
	"github.com/quotamark/quotamark/simulator/internal/live"
	"github.com/quotamark/quotamark/simulator/internal/outdir"
	"github.com/quotamark/quotamark/simulator/internal/recorder"
	"github.com/quotamark/quotamark/simulator/internal/scenario"
)

// Up starts an empty cluster, and keeps it running until ctx ends. It can run hollow nodes and KWOK nodes, and has no
// provider and no autoscaler. out is the directory for its kubeconfig and its logs, as in Options.
func Up(ctx context.Context, out string, progress io.Writer) error {
	empty := &scenario.Scenario{
		Config: &builder.Config{APIVersion: builder.APIVersion, Kind: "Config"},
		Kueue:  kueue.DefaultConfiguration(),
	}
	cluster, err := live.New(live.Config{Scenario: empty, Empty: true, Keep: true, Progress: progress})
	if err != nil {
		return err
	}
	out, closeLog, err := prepareOutput(out, outdir.Run{Kubeconfig: true, ComponentLogs: true})
	if err != nil {
		return err
	}
	defer closeLog()
	events := recorder.New(progress, empty.Config, nil)
	err = cluster.Run(ctx, out, events, func(context.Context) error { return nil })
	if err == nil {
		err = cluster.Hold(ctx)
	}
	return errors.Join(err, cluster.Stop())
}
