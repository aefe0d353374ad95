package main

import (
	"github.com/spf13/cobra"

	"github.com/quotamark/quotamark/simulator"
)

func newUp() *cobra.Command {
	var out string
	cmd := &cobra.Command{
		Use:   "up",
		Short: "Start an empty cluster, to try quotamark serve and your own autoscaler on",
		Long: `Start a control plane that can run hollow nodes and KWOK nodes, with no provider and no
autoscaler. It stays up until you press Ctrl-C, and leaves only its logs.`,
		Example: `  quotamark-sim up --out out/up

  # In another terminal
  KUBECONFIG=out/up/kubeconfig quotamark serve --config config.yaml`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			ignoreSIGPIPE()
			return classifyRunError(simulator.Up(cmd.Context(), out, cmd.OutOrStdout()))
		},
	}
	cmd.Flags().StringVar(&out, "out", "",
		"the `DIR` for the kubeconfig and the logs (default: a new quotamark-run-* folder)")
	cobra.CheckErr(cmd.MarkFlagDirname("out"))
	return cmd
}
