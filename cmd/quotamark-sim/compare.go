package main

import (
	"io"

	"github.com/spf13/cobra"

	"github.com/quotamark/quotamark/internal/cli"
	"github.com/quotamark/quotamark/simulator"
)

func newCompare() *cobra.Command {
	var output cli.Output
	cmd := &cobra.Command{
		Use:     "compare DIR DIR...",
		Short:   "Compare two or more runs side by side",
		Example: "  quotamark-sim compare out/guarded out/unguarded\n  quotamark-sim compare out/* -o json",
		Args:    cobra.MinimumNArgs(2),
		RunE: func(cmd *cobra.Command, args []string) error {
			cli.DieOnInterrupt()
			text, err := simulator.CompareAll(args, output.IsJSON)
			if err != nil {
				return err
			}
			_, err = io.WriteString(cmd.OutOrStdout(), text)
			return cli.Failed(err)
		},
	}
	output.AddTo(cmd)
	return cmd
}
