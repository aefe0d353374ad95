package main

import (
	"errors"
	"os/signal"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/quotamark/quotamark/internal/cli"
	"github.com/quotamark/quotamark/internal/cli/interrupt"
	"github.com/quotamark/quotamark/simulator"
)

func newRun() *cobra.Command {
	var options simulator.Options
	cmd := &cobra.Command{
		Use:   "run SCENARIO",
		Short: "Run a scenario, and write its report",
		Example: `  # Run a scenario with the built-in autoscaler
  quotamark-sim run examples/demo/scenario.yaml --out out/guarded

  # See what the guard prevents
  quotamark-sim run examples/demo/scenario.yaml --out out/unguarded --no-guard

  # Simulate a week of jobs in virtual time
  quotamark-sim run examples/week --engine virtual

  # Use a real cluster-autoscaler
  quotamark-sim run examples/proactive/dedicated.yaml --autoscaler ./cluster-autoscaler`,
		Args: cobra.ExactArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			cli.UseMemory(4)
			options.Scenario = args[0]
			options.Progress = cmd.OutOrStdout()
			simulation, err := interrupt.Run(cmd.Context(), 0, func() (*simulator.Simulation, error) {
				return simulator.New(options)
			})
			if err != nil {
				return err
			}
			return simulate(cmd, simulation)
		},
	}
	addRunFlags(cmd, &options)
	return cmd
}

// addScenarioFlags registers the flags that run, demo, sweep and optimize share.
func addScenarioFlags(cmd *cobra.Command, options *simulator.Options) {
	options.Vars = map[string]string{}
	flags := cmd.Flags()
	flags.Var(cli.Vars(options.Vars), "var", "set the variable ${NAME} in the scenario and its files (repeatable)")
	flags.StringArrayVar(&options.AutoscalerFlags, "autoscaler-flag", nil,
		"give the autoscaler this `FLAG`, after those of the scenario (repeatable)")
	flags.BoolVar(&options.NoGuard, "no-guard", false,
		"turn the guard off, to show what it prevents; the auditor stays on")
	flags.Uint64Var(&options.Seed, "seed", 0,
		"the `NUMBER` that decides the order of ties, and all else that is random")
	flags.BoolVar(&options.Strict, "strict", false,
		"fail if anything is not simulated, or a warning is about bad input")
}

// addRunFlags registers the flags of run and demo, including those of addScenarioFlags.
func addRunFlags(cmd *cobra.Command, options *simulator.Options) {
	addScenarioFlags(cmd, options)
	flags := cmd.Flags()
	flags.StringVar(&options.Out, "out", "",
		"the `DIR` for the report, the logs and the kubeconfig (default: a new quotamark-run-* folder)")
	flags.StringVar(&options.Engine, "engine", "live",
		"the `ENGINE`: live, a real control plane in real time, or virtual, which simulates a month in seconds")
	flags.StringVar(&options.Autoscaler, "autoscaler", "",
		"run the cluster-autoscaler at `PATH` over externalgrpc, in place of the built-in loop")
	flags.BoolVar(&options.CompiledIn, "compiled-in", false,
		"run that cluster-autoscaler with --cloud-provider=quotamark")
	flags.StringVar(&options.Kueue, "kueue", "", "run the Kueue manager at `PATH`, in place of the simulated one")
	flags.StringVar(&options.KueueCRDs, "kueue-crds", "", "the `DIR` with that Kueue's CRDs")
	flags.StringVar(&options.Kubeconfig, "kubeconfig", "",
		"use the cluster in this `FILE` in place of the embedded one, and remove only what the run created")
	flags.BoolVar(&options.Keep, "keep", false, "keep the cluster running after the last step, until interrupted")
	cobra.CheckErr(cmd.MarkFlagDirname("out"))
}

// ignoreSIGPIPE keeps the process alive if the reader of its output, such as head, exits, so that clean-up finishes.
func ignoreSIGPIPE() { signal.Ignore(syscall.SIGPIPE) }

// simulate runs a loaded simulation, and marks its error for the exit code.
func simulate(cmd *cobra.Command, simulation *simulator.Simulation) error {
	ignoreSIGPIPE()
	return classifyRunError(simulation.Run(cmd.Context()))
}

// classifyRunError marks an error from a run as a failure, which exits 1. The exceptions are bad input, and exit 2: an
// output folder that holds a file which Quotamark did not write, and a window outside the run.
func classifyRunError(err error) error {
	if errors.Is(err, simulator.ErrForeignFile) || errors.Is(err, simulator.ErrEmptyWindow) {
		return err
	}
	return cli.Failed(err)
}
