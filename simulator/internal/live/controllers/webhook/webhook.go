// Package webhook serves admission webhooks to an API server on this machine.
package webhook

import (
	"context"
	"crypto/rand"
	"crypto/tls"
	"fmt"
	"net/http"
	"strings"
	"time"

	registrationv1 "k8s.io/api/admissionregistration/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/util/cert"
	"k8s.io/klog/v2"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/webhook/admission"
)

// Server serves admission webhooks over TLS, and registers them with the API server.
type Server struct {
	client  client.Client
	mux     *http.ServeMux
	address string
	// ca is the self-signed certificate that the API server must trust.
	ca []byte
}

// Setup adds an HTTPS server on a free loopback port to the manager. controller-runtime's own webhook server cannot
// pick a free port.
func Setup(ctx context.Context, mgr manager.Manager) (*Server, error) {
	certificate, key, err := cert.GenerateSelfSignedCertKey("127.0.0.1", nil, nil)
	if err != nil {
		return nil, err
	}
	pair, err := tls.X509KeyPair(certificate, key)
	if err != nil {
		return nil, err
	}
	tlsConfig := &tls.Config{Certificates: []tls.Certificate{pair}, MinVersion: tls.VersionTLS12}
	listener, err := tls.Listen("tcp", "127.0.0.1:0", tlsConfig)
	if err != nil {
		return nil, err
	}
	context.AfterFunc(ctx, func() { _ = listener.Close() }) // the manager may never start
	s := &Server{client: mgr.GetClient(), mux: http.NewServeMux(), address: listener.Addr().String(), ca: certificate}
	server := &http.Server{Handler: s.mux, ReadHeaderTimeout: time.Minute, ErrorLog: klog.NewStandardLogger("WARNING")}
	return s, mgr.Add(&manager.Server{Name: "webhooks", Server: server, Listener: listener})
}

// Mutate registers a handler as a mutating webhook for the creation of the given resources.
func (s *Server) Mutate(ctx context.Context, name string, handler admission.Handler, resources ...string) error {
	hook := s.serve(name, handler, resources)
	return s.client.Create(ctx, &registrationv1.MutatingWebhookConfiguration{
		ObjectMeta: metav1.ObjectMeta{Name: hook.Name},
		Webhooks: []registrationv1.MutatingWebhook{{
			Name:                    hook.Name,
			ClientConfig:            hook.ClientConfig,
			Rules:                   hook.Rules,
			SideEffects:             hook.SideEffects,
			AdmissionReviewVersions: hook.AdmissionReviewVersions,
			TimeoutSeconds:          hook.TimeoutSeconds,
		}},
	})
}

// Validate registers a handler as a validating webhook for the creation of the given resources.
func (s *Server) Validate(ctx context.Context, name string, handler admission.Handler, resources ...string) error {
	hook := s.serve(name, handler, resources)
	return s.client.Create(ctx, &registrationv1.ValidatingWebhookConfiguration{
		ObjectMeta: metav1.ObjectMeta{Name: hook.Name},
		Webhooks:   []registrationv1.ValidatingWebhook{hook},
	})
}

// serve mounts a handler at a random path, and returns the webhook configuration that calls it.
func (s *Server) serve(name string, handler admission.Handler, resources []string) registrationv1.ValidatingWebhook {
	// Only the API server learns the path, so other users of the machine cannot call it.
	path := "/" + strings.ToLower(rand.Text())
	s.mux.Handle("POST "+path, &admission.Webhook{Handler: handler})
	url := fmt.Sprintf("https://%s%s", s.address, path)
	return registrationv1.ValidatingWebhook{
		Name:         name + ".simulator.quotamark",
		ClientConfig: registrationv1.WebhookClientConfig{URL: &url, CABundle: s.ca},
		Rules: []registrationv1.RuleWithOperations{{
			Operations: []registrationv1.OperationType{registrationv1.Create},
			Rule: registrationv1.Rule{
				APIGroups: []string{"", "apps", "batch"}, APIVersions: []string{"v1"}, Resources: resources,
			},
		}},
		SideEffects:             ptr.To(registrationv1.SideEffectClassNoneOnDryRun),
		AdmissionReviewVersions: []string{"v1"},
		TimeoutSeconds:          ptr.To[int32](30),
	}
}
