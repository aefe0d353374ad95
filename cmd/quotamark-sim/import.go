package main

import (
	"errors"
	"fmt"
	"path/filepath"

	"github.com/spf13/cobra"

	"github.com/quotamark/quotamark/internal/cli"
	"github.com/quotamark/quotamark/simulator"
)

func newImport() *cobra.Command {
	var options simulator.ImportOptions
	cmd := &cobra.Command{
		Use:   "import DIR",
		Short: "Write a scenario of your own cluster",
		Long: `Write a scenario with a group for each of a cluster's node pools, and its tenants, quotas
and workloads. Import only reads the cluster, copies no Secret, ConfigMap or env value,
and overwrites no file.`,
		Example: `  # From a dump, with whichever queues the cluster has
  queues=$(kubectl api-resources -o name |
    grep -E 'queues\.|^(cohorts|resourceflavors|workloadpriorityclasses|podgroups)\.')
  kubectl get -A -o yaml $(echo nodes ns quota limits pc pdb pvc sc deploy rs sts ds cj jobs pods $queues |
    tr ' ' ,) > dump.yaml
  quotamark-sim import mine -f dump.yaml

  # From the cluster itself, with its training jobs too
  quotamark-sim import mine --kubeconfig ~/.kube/config`,
		Args: cobra.ExactArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			cli.UseMemory(4)
			options.Stdin = cmd.InOrStdin()
			summary, err := simulator.Import(cmd.Context(), args[0], options)
			if errors.Is(err, simulator.ErrCluster) {
				return cli.Failed(err)
			}
			if err != nil {
				return err
			}
			_, err = fmt.Fprintf(cmd.OutOrStdout(), "%s\nFill in the prices in %s, and run it with:\n  %s run %s\n",
				summary, filepath.Join(args[0], "config.yaml"), cmd.Root().Name(), args[0])
			return cli.Failed(err)
		},
	}
	cmd.Flags().StringArrayVarP(&options.Files, "filename", "f", nil,
		"read the dump in this `FILE`, folder or - for standard input (repeatable)")
	cmd.Flags().StringVar(&options.Kubeconfig, "kubeconfig", "", "read the cluster in this `FILE`")
	return cmd
}
