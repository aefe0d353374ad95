package main

import (
	"bytes"
	"errors"
	"math"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"github.com/quotamark/quotamark/internal/cli"
	"github.com/quotamark/quotamark/simulator"
)

func newCompare() *cobra.Command {
	var options simulator.CompareOptions
	cmd := &cobra.Command{
		Use:   "compare DIR DIR...",
		Short: "Compare two or more runs side by side",
		Example: `  quotamark-sim compare out/guarded out/unguarded
  quotamark-sim compare out/* -o json

  # Exit 1 if the second run is worse
  quotamark-sim compare out/base out/new --tolerance 10%`,
		Args: cobra.MinimumNArgs(2),
		RunE: func(cmd *cobra.Command, args []string) error {
			cli.DieOnInterrupt()
			options.Runs = args
			var out bytes.Buffer
			err := simulator.Compare(&out, options)
			if err != nil && !errors.Is(err, simulator.ErrRegression) {
				return err
			}
			_, writeErr := out.WriteTo(cmd.OutOrStdout())
			return cli.Failed(errors.Join(err, writeErr))
		},
	}
	cmd.Flags().StringVarP(&options.Format, "output", "o", "table", "the `FORMAT`: table, json, html or junit")
	formats := cobra.FixedCompletions([]string{"table", "json", "html", "junit"}, cobra.ShellCompDirectiveNoFileComp)
	cobra.CheckErr(cmd.RegisterFlagCompletionFunc("output", formats))
	cmd.Flags().Func("tolerance", "exit 1 if a figure of the second run is worse by more than this `PERCENTAGE`",
		func(text string) (err error) {
			options.Tolerance, err = parsePercentage(text)
			return err
		})
	return cmd
}

// parsePercentage converts a text such as 10% to a fraction. The sign is required, since 1 could mean 1% or 100%.
func parsePercentage(text string) (*float64, error) {
	number, hasSign := strings.CutSuffix(text, "%")
	percent, err := strconv.ParseFloat(number, 64)
	if !hasSign || err != nil || math.IsNaN(percent) || percent < 0 || percent > 1e6 {
		return nil, errors.New("want a percentage, such as 10%")
	}
	return new(percent / 100), nil
}
