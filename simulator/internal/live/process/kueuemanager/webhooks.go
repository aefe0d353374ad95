package kueuemanager

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	registrationv1 "k8s.io/api/admissionregistration/v1"
	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/quotamark/quotamark/internal/platforms/kueue"
	"github.com/quotamark/quotamark/simulator/internal/live/process"
)

// webhookServer is where Kueue serves its webhooks: a loopback port, and a folder with a self-signed certificate.
type webhookServer struct {
	dir     string
	port    int
	ca, key []byte
}

func newWebhookServer(dir string) (*webhookServer, error) {
	certificate, key, err := newCertificate()
	port, portErr := process.FreePort()
	if err := errors.Join(err, portErr, os.Mkdir(dir, 0o700)); err != nil {
		return nil, err
	}
	return &webhookServer{dir: dir, port: port, ca: certificate, key: key}, errors.Join(
		os.WriteFile(filepath.Join(dir, "tls.crt"), certificate, 0o600),
		os.WriteFile(filepath.Join(dir, "tls.key"), key, 0o600))
}

func (s *webhookServer) url(path string) *string {
	return new(fmt.Sprint("https://127.0.0.1:", s.port, path))
}

// convertedKinds are those whose versions Kueue's webhook converts. It refuses the others, whose versions are alike.
var convertedKinds = []string{"ClusterQueue", "Cohort", "LocalQueue", "MultiKueueCluster", "Workload"}

func (s *webhookServer) conversion() *apiextensionsv1.CustomResourceConversion {
	return &apiextensionsv1.CustomResourceConversion{
		Strategy: apiextensionsv1.WebhookConverter,
		Webhook: &apiextensionsv1.WebhookConversion{
			ClientConfig:             &apiextensionsv1.WebhookClientConfig{URL: s.url("/convert"), CABundle: s.ca},
			ConversionReviewVersions: []string{"v1"},
		},
	}
}

// hooked lists the kinds that Kueue has both a mutating and a validating webhook for. It changes a Deployment's or a
// StatefulSet's template when that is updated too, and other kinds only when they are created.
var hooked = []struct {
	schema.GroupVersionKind
	mutatesUpdates bool
}{
	{batchv1.SchemeGroupVersion.WithKind("Job"), false},
	{corev1.SchemeGroupVersion.WithKind("Pod"), false},
	{appsv1.SchemeGroupVersion.WithKind("Deployment"), true},
	{appsv1.SchemeGroupVersion.WithKind("StatefulSet"), true},
	{kueue.ClusterQueueKind.GroupVersionKind(), false},
	{kueue.FlavorKind.GroupVersionKind(), false},
	{kueue.WorkloadKind.GroupVersionKind(), false},
}

// register makes the API server call Kueue's webhooks.
func (s *webhookServer) register(ctx context.Context, cluster client.Client) error {
	mutating := &registrationv1.MutatingWebhookConfiguration{ObjectMeta: metav1.ObjectMeta{Name: "kueue"}}
	validating := &registrationv1.ValidatingWebhookConfiguration{ObjectMeta: mutating.ObjectMeta}
	for _, kind := range hooked {
		name := strings.ToLower(kind.Kind)
		// These are the paths that controller-runtime gives a kind.
		path := strings.ReplaceAll(kind.Group, ".", "-") + "-" + kind.Version + "-" + name
		operations := []registrationv1.OperationType{registrationv1.Create, registrationv1.Update}
		rule := registrationv1.Rule{
			APIGroups: []string{kind.Group}, APIVersions: []string{kind.Version}, Resources: []string{name + "s"},
		}
		hook := registrationv1.ValidatingWebhook{
			Name: name + "." + kueue.Group,
			ClientConfig: registrationv1.WebhookClientConfig{
				URL: s.url("/validate-" + path), CABundle: s.ca,
			},
			Rules:                   []registrationv1.RuleWithOperations{{Operations: operations, Rule: rule}},
			SideEffects:             new(registrationv1.SideEffectClassNone),
			AdmissionReviewVersions: []string{"v1"},
			TimeoutSeconds:          new(int32(30)),
		}
		validating.Webhooks = append(validating.Webhooks, hook)
		if !kind.mutatesUpdates {
			operations = operations[:1]
		}
		mutating.Webhooks = append(mutating.Webhooks, registrationv1.MutatingWebhook{
			Name:                    hook.Name,
			ClientConfig:            registrationv1.WebhookClientConfig{URL: s.url("/mutate-" + path), CABundle: s.ca},
			Rules:                   []registrationv1.RuleWithOperations{{Operations: operations, Rule: rule}},
			SideEffects:             hook.SideEffects,
			AdmissionReviewVersions: hook.AdmissionReviewVersions,
			TimeoutSeconds:          hook.TimeoutSeconds,
		})
	}
	return errors.Join(cluster.Create(ctx, mutating), cluster.Create(ctx, validating))
}
