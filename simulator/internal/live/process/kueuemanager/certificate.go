package kueuemanager

import (
	"crypto/rand"
	"crypto/rsa"
	"crypto/x509"
	"errors"
	"net"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/util/cert"
	"k8s.io/client-go/util/keyutil"
)

// newCertificate returns a self-signed certificate and its key, in PEM. It has the names that Kueue expects of both its
// CA and its webhook server, so that Kueue keeps it and does not issue one that lacks the loopback address.
func newCertificate() (certificate, key []byte, _ error) {
	private, err := rsa.GenerateKey(rand.Reader, 2048)
	if err != nil {
		return nil, nil, err
	}
	template := &x509.Certificate{
		DNSNames:    []string{"kueue-ca", "kueue-webhook-service." + Namespace + ".svc"},
		IPAddresses: []net.IP{net.IPv4(127, 0, 0, 1)},
		NotBefore:   time.Now().Add(-time.Hour), NotAfter: time.Now().AddDate(1, 0, 0),
		KeyUsage: x509.KeyUsageDigitalSignature | x509.KeyUsageCertSign,
		IsCA:     true, BasicConstraintsValid: true,
	}
	template.Subject.CommonName = template.DNSNames[0]
	raw, err := x509.CreateCertificate(rand.Reader, template, template, private.Public(), private)
	if err != nil {
		return nil, nil, err
	}
	certificate, certificateErr := cert.EncodeCertificates(&x509.Certificate{Raw: raw})
	key, keyErr := keyutil.MarshalPrivateKeyToPEM(private)
	return certificate, key, errors.Join(certificateErr, keyErr)
}

// secret returns the Secret in which Kueue looks for the server's certificate.
func (s *webhookServer) secret() *corev1.Secret {
	return &corev1.Secret{
		ObjectMeta: metav1.ObjectMeta{Namespace: Namespace, Name: "kueue-webhook-server-cert"},
		Data:       map[string][]byte{"ca.crt": s.ca, "ca.key": s.key, "tls.crt": s.ca, "tls.key": s.key},
	}
}
