package component

import (
	"net/url"

	"github.com/spf13/cobra"
	"go.etcd.io/etcd/server/v3/embed"
)

// newEtcd serves on a socket in the working directory. A port would let any user of
// the machine past the API server's credentials.
func newEtcd() *cobra.Command {
	return &cobra.Command{
		Use:  "etcd SOCKET",
		Args: cobra.ExactArgs(1),
		RunE: func(_ *cobra.Command, args []string) error {
			clients, peers := []url.URL{{Scheme: "unix", Host: args[0]}}, []url.URL{{Scheme: "unix", Host: "peers:0"}}
			config := embed.NewConfig()
			config.Dir, config.LogLevel = "etcd", "error"
			config.ListenClientUrls, config.AdvertiseClientUrls = clients, clients
			config.ListenPeerUrls, config.AdvertisePeerUrls = peers, peers
			config.InitialCluster = config.InitialClusterFromName(config.Name)
			config.UnsafeNoFsync = true // the data lives no longer than the run
			config.QuotaBackendBytes = 8 << 30
			config.EnableGRPCGateway = false
			etcd, err := embed.StartEtcd(config)
			if err != nil {
				return err
			}
			return <-etcd.Err()
		},
	}
}
