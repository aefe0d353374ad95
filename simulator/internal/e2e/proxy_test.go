package e2e

import (
	"context"
	"encoding/pem"
	"io"
	"log"
	"net"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"path/filepath"
	"testing"

	"k8s.io/client-go/rest"

	"github.com/quotamark/quotamark/simulator/internal/live/process/controlplane"
)

// proxied returns a kubeconfig whose requests pass through handle on their way to
// the API server. The proxy adds no credentials: each request carries its own.
func (c *cluster) proxied(t testing.TB, handle func(w http.ResponseWriter, r *http.Request, next http.Handler)) string {
	forward := httputil.NewSingleHostReverseProxy(must(url.Parse(c.Config.Host)))
	forward.Transport = must(rest.TransportFor(rest.AnonymousClientConfig(c.Config)))
	forward.FlushInterval = -1
	forward.ErrorLog = log.New(io.Discard, "", 0)
	server := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		handle(w, r, forward)
	}))
	server.EnableHTTP2, server.Config.ErrorLog = true, forward.ErrorLog
	// A client that reconnects at once would otherwise hold Close up with a new watch.
	requests, endRequests := context.WithCancel(context.Background())
	server.Config.BaseContext = func(net.Listener) context.Context { return requests }
	server.StartTLS()
	t.Cleanup(func() {
		endRequests()
		server.CloseClientConnections()
		server.Close()
	})

	config := rest.CopyConfig(c.Config)
	config.Host = server.URL
	config.CAData = pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw})
	path := filepath.Join(t.TempDir(), "kubeconfig")
	check(t, controlplane.WriteKubeconfig(path, config))
	return path
}
