package proxy

import (
	"crypto/tls"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/backoff"
	"google.golang.org/grpc/credentials"
	"google.golang.org/grpc/credentials/insecure"
	"k8s.io/client-go/transport"

	"github.com/quotamark/quotamark/builder"
)

// Check returns an error if a configuration's upstream is not a server that a proxy can call. It makes no connection.
func Check(config *builder.Config) error {
	_, err := loadTLS(config)
	return err
}

// loadTLS reads the files for mutual TLS with the upstream server, or returns nil if none are named. The client's
// certificate is read again for later handshakes, so it can be rotated.
func loadTLS(config *builder.Config) (*tls.Config, error) {
	u := config.Upstream
	if u.Address == "" {
		return nil, config.Errorf("upstream.provider", "only a cluster-autoscaler with Quotamark compiled in can "+
			"start %s; give the address of an externalgrpc server instead", u.Provider)
	}
	if u.Cert != "" {
		if _, err := tls.LoadX509KeyPair(u.Cert, u.Key); err != nil {
			return nil, config.Errorf("upstream.cert", "with upstream.key: %v", err)
		}
	}
	loaded, err := transport.TLSConfigFor(&transport.Config{
		TLS: transport.TLSConfig{CertFile: u.Cert, KeyFile: u.Key, CAFile: u.CACert},
	})
	if err != nil {
		return nil, config.Errorf("upstream.cacert", "%v", err)
	}
	return loaded, nil
}

// dial returns a connection to the upstream server, which is made at the first call.
func dial(config *builder.Config) (*grpc.ClientConn, error) {
	loaded, err := loadTLS(config)
	if err != nil {
		return nil, err
	}
	security := insecure.NewCredentials()
	if loaded != nil {
		security = credentials.NewTLS(loaded)
	}
	// The default would wait up to two minutes before it tries a server that is back.
	reconnect := backoff.DefaultConfig
	reconnect.MaxDelay = 3 * time.Second
	return grpc.NewClient(config.Upstream.Address, grpc.WithTransportCredentials(security),
		grpc.WithConnectParams(grpc.ConnectParams{Backoff: reconnect, MinConnectTimeout: 20 * time.Second}),
		// A service configuration from DNS could ask for retries, and a scale-up must never be repeated.
		grpc.WithDisableRetry())
}
