package main

import (
	"fmt"
	"os"
	"path/filepath"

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
			return play(cmd, simulation)
		},
	}
	addRunFlags(cmd, &options)
	return cmd
}

// loadDemo writes the demo to a temporary directory, which is needed only until the files are read.
func loadDemo(cmd *cobra.Command, options simulator.Options) (*simulator.Simulation, error) {
	dir, err := os.MkdirTemp("", "quotamark-demo-")
	if err != nil {
		return nil, cli.Failed(err)
	}
	defer func() { _ = os.RemoveAll(dir) }()
	if err := examples.Write("demo", dir); err != nil {
		return nil, cli.Failed(err)
	}
	options.Scenario, options.Name, options.Progress = dir, "demo", cmd.OutOrStdout()
	return simulator.New(options)
}

func newInit() *cobra.Command {
	return &cobra.Command{
		Use:     "init DIR",
		Short:   "Write a scenario to start from",
		Example: "  quotamark-sim init mine\n  quotamark-sim run mine",
		Args:    cobra.ExactArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			if err := examples.Write("starter", args[0]); err != nil {
				return err
			}
			_, err := fmt.Fprintf(cmd.OutOrStdout(), "Wrote a scenario. Run it with:\n  %s run %s\n",
				cmd.Root().Name(), filepath.Join(args[0], "scenario.yaml"))
			return cli.Failed(err)
		},
	}
}
