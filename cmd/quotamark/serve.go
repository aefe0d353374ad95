package main

import (
	"cmp"
	"context"
	"errors"
	"time"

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
  quotamark serve --nodes=0:10:pool --kubeconfig kubemark.kubeconfig --host-kubeconfig host.kubeconfig

  # Guard the real nodes of the server at upstream.address
  quotamark serve --config guard.yaml

  # Serve other machines, with mutual TLS and metrics
  quotamark serve --config config.yaml --address :8086 --metrics-address :8087 \
    --tls-cert tls.crt --tls-key tls.key --tls-client-ca ca.crt`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			config, err := source.loadLive()
			if err != nil {
				return err
			}
			if err := cmp.Or(options.Validate(), options.CheckUpstream(config)); err != nil {
				return err
			}
			s, err := server.Start(cmd.Context(), config, options)
			if errors.Is(err, context.Canceled) {
				return nil // told to stop while starting
			}
			if err != nil {
				return cli.Failed(err)
			}
			return cli.Failed(s.Wait(cmd.Context()))
		},
	}
	source.addTo(cmd)
	flags := cmd.Flags()
	flags.StringVar(&options.Address, "address", "127.0.0.1:8086", "the `HOST:PORT` to serve gRPC on")
	flags.StringVar(&options.MetricsAddress, "metrics-address", "",
		"the `HOST:PORT` to serve /metrics, /healthz and /readyz on (default: none)")
	flags.StringVar(&options.TLS.Cert, "tls-cert", "",
		"the server's certificate `FILE`; the three TLS files are reloaded when they change")
	flags.StringVar(&options.TLS.Key, "tls-key", "", "the server's private key `FILE`")
	flags.StringVar(&options.TLS.ClientCA, "tls-client-ca", "",
		"the `FILE` of the authorities that sign clients' certificates")
	flags.BoolVar(&options.AllowPlaintext, "allow-plaintext", false,
		"serve gRPC, or call upstream.address, without TLS on an address other than loopback")
	flags.BoolVar(&options.LeaderElect, "leader-elect", true,
		"grant scale-ups and create nodes only while holding the leader lease")
	flags.DurationVar(&options.LeaseDuration, "leader-elect-lease-duration", 15*time.Second,
		"how long a standby waits for a leader that has stopped renewing its lease")
	return cmd
}
