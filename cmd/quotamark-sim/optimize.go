package main

import (
	"github.com/spf13/cobra"

	"github.com/quotamark/quotamark/internal/cli"
	"github.com/quotamark/quotamark/simulator"
)

func newOptimize() *cobra.Command {
	var output cli.Output
	var options simulator.OptimizeOptions
	cmd := &cobra.Command{
		Use:   "optimize SCENARIO --minimize NAME=LOW:HIGH:STEP",
		Short: "Find the lowest values of some variables that meet a scenario's goals",
		Long: `Search on the virtual engine for values that meet a scenario's goals, none of which can go one
step lower. It exits 1 if even the highest values miss a goal.`,
		Example: "  quotamark-sim optimize examples/week --minimize GPUS=8:512:4 --minimize SPEECH=8:512:4",
		Args:    cobra.ExactArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			if err := checkSeeds(options.Seeds); err != nil {
				return err
			}
			cli.UseMemory(4)
			options.Scenario = args[0]
			options.JSON = output.IsJSON
			options.Progress = cmd.ErrOrStderr()
			optimization, err := simulator.NewOptimization(cmd.Context(), options)
			if err != nil {
				return err
			}
			return classifyRunError(optimization.Run(cmd.Context(), cmd.OutOrStdout()))
		},
	}
	cmd.Flags().StringArrayVar(&options.Minimize, "minimize", nil,
		"search for the lowest ${NAME} in `NAME=LOW:HIGH:STEP` (repeatable)")
	addTrialFlags(cmd, &options.Seeds, &options.Over)
	addScenarioFlags(cmd, &options.Options)
	output.AddTo(cmd)
	return cmd
}
