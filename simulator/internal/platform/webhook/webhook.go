// Package webhook serves admission webhooks to an API server on this machine.
package webhook

import (
	"context"
	"crypto/rand"
	"crypto/tls"
	"encoding/json"
	"fmt"
	"net/http"
	"strings"
	"time"

	admissionv1 "k8s.io/api/admission/v1"
	registrationv1 "k8s.io/api/admissionregistration/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/util/cert"
	"k8s.io/klog/v2"
	"k8s.io/utils/ptr"
)

// Review answers one request with a JSON patch, which may be empty, or refuses it.
type Review func(context.Context, *admissionv1.AdmissionRequest) (patch []byte, refusal error)

// Server holds the webhooks.
type Server struct {
	client  kubernetes.Interface
	mux     *http.ServeMux
	address string
	ca      []byte
}

// Start serves on loopback until ctx ends.
func Start(ctx context.Context, client kubernetes.Interface) (*Server, error) {
	certificate, key, err := cert.GenerateSelfSignedCertKey("127.0.0.1", nil, nil)
	if err != nil {
		return nil, err
	}
	pair, err := tls.X509KeyPair(certificate, key)
	if err != nil {
		return nil, err
	}
	listener, err := tls.Listen("tcp", "127.0.0.1:0", &tls.Config{Certificates: []tls.Certificate{pair}, MinVersion: tls.VersionTLS12})
	if err != nil {
		return nil, err
	}
	s := &Server{client: client, mux: http.NewServeMux(), address: listener.Addr().String(), ca: certificate}
	server := &http.Server{Handler: s.mux, ReadHeaderTimeout: time.Minute, ErrorLog: klog.NewStandardLogger("WARNING")}
	go func() { _ = server.Serve(listener) }() // a failure shows as refused pods, with its cause
	context.AfterFunc(ctx, func() { _ = server.Close() })
	return s, nil
}

// Mutate has review change each new object of the given core resources.
func (s *Server) Mutate(ctx context.Context, name string, review Review, resources ...string) error {
	hook := s.serve(name, review, resources)
	_, err := s.client.AdmissionregistrationV1().MutatingWebhookConfigurations().Create(ctx, &registrationv1.MutatingWebhookConfiguration{
		ObjectMeta: metav1.ObjectMeta{Name: hook.Name},
		Webhooks: []registrationv1.MutatingWebhook{{
			Name: hook.Name, ClientConfig: hook.ClientConfig, Rules: hook.Rules,
			SideEffects: hook.SideEffects, AdmissionReviewVersions: hook.AdmissionReviewVersions, TimeoutSeconds: hook.TimeoutSeconds,
		}},
	}, metav1.CreateOptions{})
	return err
}

// Validate has review accept or refuse each new object of the given core resources.
func (s *Server) Validate(ctx context.Context, name string, review Review, resources ...string) error {
	hook := s.serve(name, review, resources)
	_, err := s.client.AdmissionregistrationV1().ValidatingWebhookConfigurations().Create(ctx, &registrationv1.ValidatingWebhookConfiguration{
		ObjectMeta: metav1.ObjectMeta{Name: hook.Name}, Webhooks: []registrationv1.ValidatingWebhook{hook},
	}, metav1.CreateOptions{})
	return err
}

func (s *Server) serve(name string, review Review, resources []string) registrationv1.ValidatingWebhook {
	// Only the API server learns the path, so other users of the machine cannot call it.
	path := "/" + strings.ToLower(rand.Text())
	s.mux.HandleFunc("POST "+path, func(w http.ResponseWriter, r *http.Request) {
		var message admissionv1.AdmissionReview
		if err := json.NewDecoder(r.Body).Decode(&message); err != nil || message.Request == nil {
			http.Error(w, "want an AdmissionReview", http.StatusBadRequest)
			return
		}
		patch, refusal := review(r.Context(), message.Request)
		message.Response, message.Request = &admissionv1.AdmissionResponse{UID: message.Request.UID, Allowed: refusal == nil}, nil
		if refusal != nil {
			message.Response.Result = &metav1.Status{Code: http.StatusForbidden, Reason: metav1.StatusReasonForbidden, Message: refusal.Error()}
		} else if patch != nil {
			message.Response.Patch, message.Response.PatchType = patch, ptr.To(admissionv1.PatchTypeJSONPatch)
		}
		_ = json.NewEncoder(w).Encode(message) // the API server reports a broken answer
	})
	return registrationv1.ValidatingWebhook{
		Name:         name + ".simulator.quotamark",
		ClientConfig: registrationv1.WebhookClientConfig{URL: ptr.To(fmt.Sprintf("https://%s%s", s.address, path)), CABundle: s.ca},
		Rules: []registrationv1.RuleWithOperations{{
			Operations: []registrationv1.OperationType{registrationv1.Create},
			Rule:       registrationv1.Rule{APIGroups: []string{""}, APIVersions: []string{"v1"}, Resources: resources},
		}},
		SideEffects:             ptr.To(registrationv1.SideEffectClassNoneOnDryRun),
		AdmissionReviewVersions: []string{"v1"},
		TimeoutSeconds:          ptr.To[int32](30),
	}
}
