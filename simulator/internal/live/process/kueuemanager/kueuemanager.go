// Package kueuemanager runs a real Kueue, with its webhooks, against the embedded control plane.
package kueuemanager

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"time"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/wait"
	clientgoscheme "k8s.io/client-go/kubernetes/scheme"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/yaml"

	"github.com/quotamark/quotamark/internal/platforms/kueue"
	"github.com/quotamark/quotamark/internal/queues"
	"github.com/quotamark/quotamark/internal/yamlfile"
	"github.com/quotamark/quotamark/simulator/internal/live/process"
)

// Namespace is where Kueue believes that it runs.
const Namespace = "kueue-system"

// Config says how to run Kueue.
type Config struct {
	// Path is the manager's executable, and Definitions holds its CRDs.
	Path        string
	Definitions []*apiextensionsv1.CustomResourceDefinition
	// Configuration is the scenario's. Only its policies are passed on.
	Configuration *kueue.Configuration
	// Kubeconfig is the path that it connects with, and Cluster leads to the same API server.
	Kubeconfig string
	Cluster    *rest.Config
}

// ReadDefinitions reads Kueue's CRDs from the YAML files of a folder. It ignores other objects.
func ReadDefinitions(dir string) (definitions []*apiextensionsv1.CustomResourceDefinition, _ error) {
	entries, err := os.ReadDir(dir)
	if err != nil {
		return nil, yamlfile.FileError(dir, err)
	}
	for _, entry := range entries {
		if filepath.Ext(entry.Name()) != ".yaml" {
			continue
		}
		path := filepath.Join(dir, entry.Name())
		data, err := os.ReadFile(path)
		definition := &apiextensionsv1.CustomResourceDefinition{}
		if err = cmp.Or(err, yaml.Unmarshal(data, definition)); err != nil {
			return nil, fmt.Errorf("%s: %w", path, err)
		}
		if definition.Spec.Group == kueue.Group {
			definitions = append(definitions, definition)
		}
	}
	if len(definitions) == 0 {
		return nil, fmt.Errorf("%s has no CRD of %s; in Kueue's repository they are in config/components/crd/bases",
			dir, kueue.Group)
	}
	return definitions, nil
}

// Start installs the CRDs and runs Kueue in the sandbox. It returns once Kueue's webhooks answer. If stop is not nil,
// the caller must call it to end the process, even after an error.
func Start(ctx context.Context, sandbox *process.Sandbox, config Config) (stop func(), err error) {
	types := runtime.NewScheme()
	if err := errors.Join(clientgoscheme.AddToScheme(types), apiextensionsv1.AddToScheme(types)); err != nil {
		return nil, err
	}
	connection := rest.CopyConfig(config.Cluster)
	connection.ContentType = runtime.ContentTypeJSON
	cluster, err := client.New(connection, client.Options{Scheme: types})
	if err != nil {
		return nil, err
	}
	server, err := newWebhookServer(filepath.Join(sandbox.Dir, "kueue"))
	if err != nil {
		return nil, err
	}
	file, err := writeConfiguration(config.Configuration, server)
	if err != nil {
		return nil, err
	}
	if err := install(ctx, cluster, config.Definitions, server); err != nil {
		return nil, err
	}
	child, err := sandbox.Start(process.Spec{
		Name: "kueue", Path: config.Path, Critical: true, Env: []string{"NAMESPACE=" + Namespace},
		Args: []string{"--config=" + file, "--kubeconfig=" + config.Kubeconfig},
	})
	if err != nil {
		return nil, err
	}
	if err := server.register(ctx, cluster); err != nil {
		return child.Kill, err
	}
	return child.Kill, awaitWebhooks(ctx, cluster)
}

// install creates Kueue's namespace, its certificate and its CRDs.
func install(
	ctx context.Context, cluster client.Client,
	definitions []*apiextensionsv1.CustomResourceDefinition, server *webhookServer,
) error {
	namespace := &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: Namespace}}
	if err := errors.Join(cluster.Create(ctx, namespace), cluster.Create(ctx, server.secret())); err != nil {
		return err
	}
	for _, given := range definitions {
		definition := given.DeepCopy()
		if slices.Contains(convertedKinds, definition.Spec.Names.Kind) {
			definition.Spec.Conversion = server.conversion()
		}
		if err := cluster.Create(ctx, definition); err != nil {
			return fmt.Errorf("cannot define %s: %w", definition.Name, err)
		}
	}
	return wait.PollUntilContextTimeout(ctx, 100*time.Millisecond,
		time.Minute, true, func(ctx context.Context) (bool, error) {
			return cluster.List(ctx, kueue.WorkloadKind.NewList()) == nil, nil
		})
}

// awaitWebhooks waits until Kueue lets a Job be created, which it tries in a dry run.
func awaitWebhooks(ctx context.Context, cluster client.Client) error {
	var last error
	isAccepted := func(ctx context.Context) (bool, error) {
		job := &batchv1.Job{ObjectMeta: metav1.ObjectMeta{
			Namespace: metav1.NamespaceDefault, Name: "probe", Labels: map[string]string{queues.QueueLabel: "probe"},
		}}
		job.Spec.Template.Spec = corev1.PodSpec{
			RestartPolicy: corev1.RestartPolicyNever, Containers: []corev1.Container{{Name: "probe", Image: "probe"}},
		}
		last = cluster.Create(ctx, job, client.DryRunAll)
		return last == nil, nil
	}
	if err := wait.PollUntilContextTimeout(ctx, 250*time.Millisecond, 2*time.Minute, false, isAccepted); err != nil {
		return fmt.Errorf("the webhooks of Kueue do not answer; kueue.log may have the cause: %w", cmp.Or(last, err))
	}
	return nil
}
