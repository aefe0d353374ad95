package server

import (
	"crypto/tls"
	"errors"
	"fmt"
	"sync/atomic"

	"google.golang.org/grpc/credentials"
	"k8s.io/client-go/util/cert"
	"k8s.io/klog/v2"
)

// TLS names the files for mutual TLS, the only kind that cluster-autoscaler supports.
type TLS struct{ Cert, Key, ClientCA string }

// load reads the three files into a configuration that requires a client certificate signed by ClientCA.
func (t TLS) load() (*tls.Config, error) {
	if t.Cert == "" || t.Key == "" || t.ClientCA == "" {
		return nil, errors.New("--tls-cert, --tls-key and --tls-client-ca go together")
	}
	pair, err := tls.LoadX509KeyPair(t.Cert, t.Key)
	if err != nil {
		return nil, fmt.Errorf("--tls-cert %s and --tls-key %s: %w", t.Cert, t.Key, err)
	}
	clients, err := cert.NewPool(t.ClientCA)
	if err != nil {
		return nil, fmt.Errorf("--tls-client-ca: %w", err)
	}
	return &tls.Config{
		Certificates: []tls.Certificate{pair}, ClientCAs: clients, ClientAuth: tls.RequireAndVerifyClientCert,
		MinVersion: tls.VersionTLS12, NextProtos: []string{"h2"},
		// A resumed session would still be accepted after its CA is removed.
		SessionTicketsDisabled: true,
	}, nil
}

// credentials returns gRPC credentials that reload the files at each handshake, and keep the last good ones if that
// fails. Handshakes are rare, so certificates can be rotated without watching the files.
func (t TLS) credentials() (credentials.TransportCredentials, error) {
	first, err := t.load()
	if err != nil {
		return nil, err
	}
	var lastGood atomic.Pointer[tls.Config]
	lastGood.Store(first)
	reload := func(*tls.ClientHelloInfo) (*tls.Config, error) {
		if config, err := t.load(); err != nil {
			klog.ErrorS(err, "Keeping the last good certificates")
		} else {
			lastGood.Store(config)
		}
		return lastGood.Load(), nil
	}
	return credentials.NewTLS(&tls.Config{MinVersion: tls.VersionTLS12, GetConfigForClient: reload}), nil
}
