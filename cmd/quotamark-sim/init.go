package main

import (
	"fmt"
	"path/filepath"

	"github.com/spf13/cobra"

	"github.com/quotamark/quotamark/examples"
	"github.com/quotamark/quotamark/internal/cli"
)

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
