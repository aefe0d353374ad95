package server

import (
	"crypto/tls"
	"path/filepath"
	"testing"
	"time"

	"k8s.io/client-go/util/cert"

	"github.com/quotamark/quotamark/internal/testing/testcheck"
	"github.com/quotamark/quotamark/internal/testing/testfiles"
)

// writeTLSFiles writes a self-signed certificate, which is also the client CA, and its key.
func writeTLSFiles(t *testing.T) TLS {
	t.Helper()
	certificate, key, err := cert.GenerateSelfSignedCertKey("localhost", nil, nil)
	testcheck.NoError(t, err)
	dir := testfiles.Write(t, map[string]string{"tls.crt": string(certificate), "tls.key": string(key)})
	certPath := filepath.Join(dir, "tls.crt")
	return TLS{Cert: certPath, Key: filepath.Join(dir, "tls.key"), ClientCA: certPath}
}

// Validate only parses the addresses. It neither listens on them nor connects to them.
func TestValidate(t *testing.T) {
	const loopback, everywhere = "127.0.0.1:0", ":0"
	files := writeTLSFiles(t)
	for name, c := range map[string]struct {
		options Options
		// wantErr is a part of the error, or "" for valid options.
		wantErr string
	}{
		"plaintext on loopback":       {Options{Address: loopback}, ""},
		"plaintext on IPv6 loopback":  {Options{Address: "[::1]:0"}, ""},
		"plaintext on localhost":      {Options{Address: "localhost:0"}, ""},
		"plaintext on all interfaces": {Options{Address: everywhere}, "lets other machines order nodes"},
		"plaintext that is allowed":   {Options{Address: everywhere, AllowPlaintext: true}, ""},
		"TLS on all interfaces":       {Options{Address: everywhere, TLS: files}, ""},
		"an address without a port":   {Options{Address: "localhost"}, "--address: "},
		"a metrics address without a port": {
			Options{Address: loopback, MetricsAddress: "localhost"}, "--metrics-address: ",
		},
		"the shortest lease": {Options{Address: loopback, LeaderElect: true, LeaseDuration: 2 * time.Second}, ""},
		"too short a lease": {
			Options{Address: loopback, LeaderElect: true, LeaseDuration: time.Second}, "must be at least 2s",
		},
		"TLS without a client CA": {
			Options{Address: loopback, TLS: TLS{Cert: files.Cert, Key: files.Key}}, "go together",
		},
		"a key file without a key": {
			Options{Address: loopback, TLS: TLS{Cert: files.Cert, Key: files.Cert, ClientCA: files.Cert}},
			"and --tls-key " + files.Cert,
		},
		"a client CA file without a certificate": {
			Options{Address: loopback, TLS: TLS{Cert: files.Cert, Key: files.Key, ClientCA: files.Key}},
			"--tls-client-ca: ",
		},
	} {
		t.Run(name, func(t *testing.T) {
			err := c.options.Validate()
			if c.wantErr == "" {
				testcheck.NoError(t, err)
				return
			}
			testfiles.WantError(t, err, c.wantErr)
		})
	}
}

func TestTLSVerifiesTheClientAtEveryConnection(t *testing.T) {
	config, err := writeTLSFiles(t).load()
	testcheck.NoError(t, err)
	testcheck.Equal(t, "client authentication", tls.RequireAndVerifyClientCert, config.ClientAuth)
	testcheck.Equal(t, "session tickets are disabled", true, config.SessionTicketsDisabled)
}
