package main

import (
	"fmt"

	"github.com/spf13/cobra"

	"github.com/quotamark/quotamark/internal/cli"
	"github.com/quotamark/quotamark/simulator"
)

func newSweep() *cobra.Command {
	var output cli.Output
	var options simulator.SweepOptions
	cmd := &cobra.Command{
		Use:   "sweep SCENARIO --vary NAME=A,B,C",
		Short: "Find the cheapest values of some variables that meet a scenario's goals",
		Long: `Run a scenario on the virtual engine with every combination of some variables' values. Show
the cost, the waits and the goals of each, and name the cheapest that meets the goals, with
those that are tied with it. The leading ones are run on several seeds.`,
		Example: "  quotamark-sim sweep examples/week --vary GPUS=96,128,160 --vary FLOOR=0,24",
		Args:    cobra.ExactArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			if err := checkSeeds(options.Seeds); err != nil {
				return err
			}
			cli.UseMemory(4)
			options.Scenario = args[0]
			options.JSON = output.IsJSON
			options.Progress = cmd.ErrOrStderr()
			sweep, err := simulator.NewSweep(cmd.Context(), options)
			if err != nil {
				return err
			}
			return classifyRunError(sweep.Run(cmd.Context(), cmd.OutOrStdout()))
		},
	}
	cmd.Flags().StringArrayVar(&options.Vary, "vary", nil, "try ${NAME} with each of `NAME=A,B,C` (repeatable)")
	cmd.Flags().StringVar(&options.Out, "out", "",
		"the `DIR` for the chart and each run's report, from which a sweep resumes "+
			"(default: a new quotamark-sweep-* folder)")
	cmd.Flags().StringVar(&options.Shard, "shard", "", "run only part `I/N` of the combinations")
	addTrialFlags(cmd, &options.Seeds, &options.Over)
	cobra.CheckErr(cmd.MarkFlagDirname("out"))
	addScenarioFlags(cmd, &options.Options)
	output.AddTo(cmd)
	return cmd
}

// addTrialFlags registers the flags that sweep and optimize share.
func addTrialFlags(cmd *cobra.Command, seeds *int, over *[]string) {
	cmd.Flags().IntVar(seeds, "seeds", simulator.DefaultSeeds, "try a candidate on up to this `NUMBER` of seeds")
	cmd.Flags().StringArrayVar(over, "over", nil,
		"a candidate must pass with each of `NAME=A,B,C`, and costs their mean (repeatable)")
}

// checkSeeds rejects --seeds=0, which the options would take for the default.
func checkSeeds(seeds int) error {
	if seeds < 1 {
		return fmt.Errorf("--seeds %d: want at least 1", seeds)
	}
	return nil
}
