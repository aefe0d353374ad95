package server

import (
	"errors"
	"fmt"
	"net"
	"time"

	"github.com/quotamark/quotamark/builder"
	"github.com/quotamark/quotamark/internal/proxy"
)

// Options configure a Server. Most of them are flags of the serve command.
type Options struct {
	// Address is the host and port of the gRPC service.
	Address string
	// MetricsAddress is the host and port of /metrics, /healthz and /readyz. If it is empty, they are not served.
	MetricsAddress string
	TLS            TLS
	// AllowPlaintext permits an Address, or an upstream.address, other than loopback without TLS.
	AllowPlaintext bool
	// LeaderElect makes the replicas compete for a Lease that lasts LeaseDuration. Only its holder grants nodes.
	LeaderElect   bool
	LeaseDuration time.Duration
	// Provider is passed to builder.Start, with its Leading replaced and an observer added for the metrics.
	Provider builder.Options
}

// Validate returns the first error in the options, and loads any TLS files to check them. It opens no port.
func (o *Options) Validate() error {
	host, _, err := net.SplitHostPort(o.Address)
	if err != nil {
		return fmt.Errorf("--address: %w", err)
	}
	if _, _, err := net.SplitHostPort(o.MetricsAddress); o.MetricsAddress != "" && err != nil {
		return fmt.Errorf("--metrics-address: %w", err)
	}
	switch {
	case o.LeaderElect && o.LeaseDuration < 2*time.Second:
		return errors.New("--leader-elect-lease-duration must be at least 2s")
	case o.TLS != TLS{}:
		_, err := o.TLS.load()
		return err
	case !o.AllowPlaintext && !isLoopback(host):
		return fmt.Errorf("--address=%s lets other machines order nodes; "+
			"give --tls-cert, --tls-key and --tls-client-ca, or pass --allow-plaintext", o.Address)
	}
	return nil
}

// CheckUpstream returns an error if a configuration has an upstream provider that cannot be served with the options.
func (o *Options) CheckUpstream(config *builder.Config) error {
	upstream := config.Upstream
	if upstream == nil {
		return nil
	}
	if err := proxy.Check(config); err != nil {
		return err
	}
	host, port, _ := net.SplitHostPort(upstream.Address)
	ownHost, ownPort, _ := net.SplitHostPort(o.Address)
	switch {
	case port == ownPort && isLoopback(host) && (ownHost == host || ownHost == ""):
		return config.Errorf("upstream.address", "%s is this server's own --address", upstream.Address)
	case upstream.Cert == "" && !o.AllowPlaintext && !isLoopback(host):
		return config.Errorf("upstream.address", "%s would be called without TLS; "+
			"give cert, key and cacert, or pass --allow-plaintext", upstream.Address)
	}
	return nil
}

func isLoopback(host string) bool { return host == "localhost" || net.ParseIP(host).IsLoopback() }
