package main

import (
	"io"

	"github.com/spf13/cobra"

	"github.com/quotamark/quotamark/internal/cli"
	"github.com/quotamark/quotamark/simulator"
)

func newCompare() *cobra.Command {
	return &cobra.Command{
		Use:     "compare DIR DIR",
		Short:   "Set two runs side by side",
		Example: "  quotamark-sim compare out/guarded out/unguarded",
		Args:    cobra.ExactArgs(2),
		RunE: func(cmd *cobra.Command, args []string) error {
			table, err := simulator.Compare(args[0], args[1])
			if err != nil {
				return err
			}
			_, err = io.WriteString(cmd.OutOrStdout(), table)
			return cli.Failed(err)
		},
	}
}
