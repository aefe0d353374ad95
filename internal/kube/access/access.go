// Package access defines, as small interfaces, everything that the gate reads from and writes to a cluster. Connect
// implements them on an API server, and package internal/testing/fake does so in memory.
package access

import (
	"context"
	"fmt"

	corev1 "k8s.io/api/core/v1"
	resourceapi "k8s.io/api/resource/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/kubernetes"
	coreclient "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/client-go/metadata"
	"k8s.io/client-go/rest"
	"k8s.io/utils/clock"

	"github.com/quotamark/quotamark/internal/caoptions"
	"github.com/quotamark/quotamark/internal/ledger"
	"github.com/quotamark/quotamark/internal/platforms/kueue"
	"github.com/quotamark/quotamark/quotaguard"
	"github.com/quotamark/quotamark/quotaguard/source"
)

// Cluster bundles the interfaces to one cluster with a clock.
type Cluster struct {
	Clock   clock.Clock
	Ledger  LedgerStore
	Quotas  QuotaReader
	Cache   Cache
	Nodes   NodeReader
	Patcher Patcher
}

// LedgerStore reads and writes the ledger, as ledger.Store does.
type LedgerStore interface {
	Read(context.Context) (*ledger.Ledger, error)
	Write(context.Context, *ledger.Ledger) error
}

// QuotaReader reads quotas and namespaces, as source.Reader does.
type QuotaReader interface {
	Read(context.Context) source.Reading
	Watch(context.Context)
	Cached(context.Context) source.Reading
}

// Cache holds the part of a snapshot that may be stale: pods, Nodes, DaemonSets, storage objects, resource claims and
// slices, ProvisioningRequests and CapacityBuffers.
type Cache interface {
	// Start runs the watches until ctx ends, and returns once they have synced.
	Start(ctx context.Context) error
	// Fill puts the cached objects into a snapshot. It returns an error while a watch is down, since they may then be
	// stale.
	Fill(*quotaguard.Snapshot) error
	// Nodes returns the cached Nodes, which the caller must not modify.
	Nodes() []*corev1.Node
	// ResourceSlices does the same for the ResourceSlices. It returns none if they cannot be watched.
	ResourceSlices() []*resourceapi.ResourceSlice
}

// NodeReader reads Nodes straight from the API server.
type NodeReader interface {
	// Names returns the names of the Nodes that match a label selector.
	Names(ctx context.Context, labelSelector string) (sets.Set[string], error)
	Get(ctx context.Context, name string) (*corev1.Node, error)
}

// Patcher patches pods and Nodes, to reserve new nodes for the pods that justified them.
type Patcher interface {
	// MayPatchPods asks the API server whether the provider may patch pods in all namespaces.
	MayPatchPods(context.Context) (bool, error)
	// Tolerate adds a toleration of the taint to a pod. It fails if a pod with another UID has replaced it.
	Tolerate(context.Context, *quotaguard.Pod, corev1.Taint) error
	// RemoveTaint removes the Node's taint with the given key. It does nothing if the Node has been deleted, or if that
	// taint is no longer at the same position as in node.
	RemoveTaint(ctx context.Context, node *corev1.Node, key string) error
}

// Connect returns a Cluster whose ledger is in the given namespace. It sends no request. kueueConfig may be nil.
func Connect(
	config *rest.Config, namespace string, autoscalerFlags []string, kueueConfig *kueue.Configuration,
) (*Cluster, error) {
	client, err := kubernetes.NewForConfig(config)
	if err != nil {
		return nil, err
	}
	quotas, err := source.NewReader(config)
	if err != nil {
		return nil, err
	}
	quotas.Kueue = kueueConfig
	names, err := metadata.NewForConfig(config)
	if err != nil {
		return nil, err
	}
	// The patcher has a rate limiter of its own, so that a grant never queues behind the patches.
	patchClient, err := kubernetes.NewForConfig(config)
	if err != nil {
		return nil, err
	}
	untyped, err := dynamic.NewForConfig(config)
	if err != nil {
		return nil, err
	}
	cache := newCache(client)
	options, _ := caoptions.Parse(autoscalerFlags) // the guard reports the error when it evaluates a snapshot
	cache.watchRequests(client, untyped, options)
	return &Cluster{
		Clock:   clock.RealClock{},
		Ledger:  ledger.Store{ConfigMaps: client.CoreV1().ConfigMaps(namespace)},
		Quotas:  quotas,
		Cache:   cache,
		Nodes:   nodeReader{client.CoreV1().Nodes(), names.Resource(corev1.SchemeGroupVersion.WithResource("nodes"))},
		Patcher: patcher{patchClient},
	}, nil
}

// nodeReader implements NodeReader. It lists only metadata, which is much smaller than whole Nodes.
type nodeReader struct {
	nodes coreclient.NodeInterface
	names metadata.ResourceInterface
}

func (r nodeReader) Names(ctx context.Context, labelSelector string) (sets.Set[string], error) {
	list, err := r.names.List(ctx, metav1.ListOptions{LabelSelector: labelSelector})
	if err != nil {
		return nil, fmt.Errorf("cannot list the Nodes: %w", err)
	}
	names := make(sets.Set[string], len(list.Items))
	for i := range list.Items {
		names.Insert(list.Items[i].Name)
	}
	return names, nil
}

func (r nodeReader) Get(ctx context.Context, name string) (*corev1.Node, error) {
	return r.nodes.Get(ctx, name, metav1.GetOptions{})
}
