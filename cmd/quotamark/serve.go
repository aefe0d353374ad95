package main

import (
	"github.com/spf13/cobra"

	"github.com/quotamark/quotamark/internal/cli"
	"github.com/quotamark/quotamark/internal/server"
)

func newServe() *cobra.Command {
	var (
		source  configFlags
		options server.Options
	)
	cmd := &cobra.Command{
		Use:   "serve",
		Short: "Serve the provider to a stock cluster-autoscaler over externalgrpc",
		Example: `  # Serve the groups of a file, on loopback
  quotamark serve --config config.yaml

  # Serve one shared group of stock hollow nodes, with no file
  quotamark serve --nodes=0:10:pool --kubeconfig kubemark.kubeconfig --host-kubeconfig host.kubeconfig`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			config, err := source.loadLive()
			if err != nil {
				return err
			}
			s, err := server.Start(cmd.Context(), config, options)
			if err != nil {
				return cli.Failed(err)
			}
			return cli.Failed(s.Wait(cmd.Context()))
		},
	}
	source.addTo(cmd)
	flags := cmd.Flags()
	flags.StringVar(&options.Address, "address", "127.0.0.1:8086", "the `HOST:PORT` to serve gRPC on")
	return cmd
}
