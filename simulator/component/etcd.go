package component

import (
	"net/url"

	"github.com/spf13/cobra"
	"go.etcd.io/etcd/server/v3/embed"
)

// newEtcdCommand returns the command that runs etcd on a Unix socket in the working directory. A TCP port would let any
// user of the machine bypass the API server's authentication.
func newEtcdCommand() *cobra.Command {
	return &cobra.Command{
		Use:  "etcd SOCKET",
		Args: cobra.ExactArgs(1),
		RunE: func(_ *cobra.Command, args []string) error {
			clients := []url.URL{{Scheme: "unix", Host: args[0]}}
			peers := []url.URL{{Scheme: "unix", Host: "peers:0"}}
			config := embed.NewConfig()
			config.Dir = "etcd"
			config.LogLevel = "error"
			config.ListenClientUrls = clients
			config.AdvertiseClientUrls = clients
			config.ListenPeerUrls = peers
			config.AdvertisePeerUrls = peers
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
