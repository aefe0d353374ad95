package controlplane

import (
	"crypto/rand"
	"errors"
	"fmt"
	"os"
	"path/filepath"

	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"
	"k8s.io/client-go/util/cert"
	"k8s.io/client-go/util/keyutil"
)

// The names of the credential files. They are in the sandbox directory, which only the user can enter.
const (
	certFile       = "apiserver.crt"
	keyFile        = "apiserver.key"
	signingKeyFile = "accounts.key"
	tokenFile      = "tokens.csv"
)

// writeCredentials generates the API server's keys and an administrator's token, and writes them into dir. It returns
// the administrator's client configuration, whose Host the caller must set.
func writeCredentials(dir string) (*rest.Config, error) {
	certificate, key, certErr := cert.GenerateSelfSignedCertKey("127.0.0.1", nil, nil)
	signingKey, keyErr := keyutil.MakeEllipticPrivateKeyPEM()
	if err := errors.Join(certErr, keyErr); err != nil {
		return nil, err
	}
	token := rand.Text()
	for name, content := range map[string][]byte{
		certFile:       certificate,
		keyFile:        key,
		signingKeyFile: signingKey,
		tokenFile:      fmt.Appendf(nil, "%s,admin,admin,system:masters\n", token),
	} {
		if err := os.WriteFile(filepath.Join(dir, name), content, 0o600); err != nil {
			return nil, err
		}
	}
	return &rest.Config{BearerToken: token, TLSClientConfig: rest.TLSClientConfig{CAData: certificate}, QPS: -1}, nil
}

// WriteKubeconfig writes a configuration that has a bearer token to a kubeconfig file that only the user can read.
func WriteKubeconfig(path string, config *rest.Config) error {
	const name = "quotamark"
	cluster := &clientcmdapi.Cluster{Server: config.Host, CertificateAuthorityData: config.CAData}
	return clientcmd.WriteToFile(clientcmdapi.Config{
		Clusters:       map[string]*clientcmdapi.Cluster{name: cluster},
		AuthInfos:      map[string]*clientcmdapi.AuthInfo{name: {Token: config.BearerToken}},
		Contexts:       map[string]*clientcmdapi.Context{name: {Cluster: name, AuthInfo: name}},
		CurrentContext: name,
	}, path)
}
