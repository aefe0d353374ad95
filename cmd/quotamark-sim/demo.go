package main

import (
	"os"

	"github.com/spf13/cobra"

	"github.com/quotamark/quotamark/examples"
	"github.com/quotamark/quotamark/internal/cli"
	"github.com/quotamark/quotamark/simulator"
)

func newDemo() *cobra.Command {
	var options simulator.Options
	cmd := &cobra.Command{
		Use:     "demo",
		Short:   "Watch a GPU quota cap real hollow nodes",
		Example: "  quotamark-sim demo\n  quotamark-sim demo --no-guard",
		Args:    cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			simulation, err := loadDemo(cmd, options)
			if err != nil {
				return err
			}
			return simulate(cmd, simulation)
		},
	}
	addRunFlags(cmd, &options)
	return cmd
}

// loadDemo loads the embedded demo scenario through a temporary directory, which it removes once the files are read.
func loadDemo(cmd *cobra.Command, options simulator.Options) (*simulator.Simulation, error) {
	dir, err := os.MkdirTemp("", "quotamark-demo-")
	if err != nil {
		return nil, cli.Failed(err)
	}
	defer func() { _ = os.RemoveAll(dir) }()
	if err := examples.Write("demo", dir); err != nil {
		return nil, cli.Failed(err)
	}
	options.Scenario = dir
	options.Name = "demo"
	options.Progress = cmd.OutOrStdout()
	return simulator.New(options)
}
