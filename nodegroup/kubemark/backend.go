package kubemark

import (
	"context"
	"errors"
	"fmt"
	"sync"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	coreinformers "k8s.io/client-go/informers/core/v1"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/metadata"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/cache"
	"k8s.io/utils/clock"

	"github.com/quotamark/quotamark/nodegroup"
	"github.com/quotamark/quotamark/nodegroup/internal/objects"
)

// Config holds the arguments of New.
type Config struct {
	// Host reaches the cluster that runs the hollow nodes' pods, in Namespace.
	Host      *rest.Config
	Namespace string
	// Cluster reaches the cluster that the hollow nodes register with.
	Cluster *rest.Config
	// Groups are the groups that this backend serves. Others are left alone.
	Groups []*nodegroup.Spec
	// PodTemplate is the hollow node's pod. If nil, an existing one is cloned.
	PodTemplate *corev1.PodTemplateSpec
}

// Backend runs hollow nodes. It implements nodegroup.Backend.
type Backend struct {
	clients
	clock     clock.PassiveClock
	namespace string
	groups    map[string]*nodegroup.Spec
	// template is the configured pod of a hollow node, or nil if one is to be cloned.
	template *corev1.PodTemplateSpec

	controllers objects.Store[controller]
	pods        objects.Store[hostPod]
	nodes       objects.Store[corev1.Node]

	shapes          shapes
	deletedKubelets deletedKubelets

	// reconcileMu serializes Reconcile, and so guards resyncer and resourceSlices.
	reconcileMu    sync.Mutex
	resyncer       objects.Resyncer
	resourceSlices *objects.Companions

	// mu guards the fields below.
	mu sync.Mutex
	// registered names the Nodes that the last Reconcile saw running, or saw earlier and has yet to clean up.
	registered sets.Set[string]
	// deletedNodes names the Nodes that were deleted since the last Reconcile while their controller still existed.
	deletedNodes sets.Set[string]
	// cloned is the pod template of an existing hollow node. It is kept so that the groups can grow back from zero.
	cloned *corev1.PodTemplateSpec
}

// clients holds the API clients of the host cluster and of the cluster that the nodes register with.
type clients struct {
	host, cluster kubernetes.Interface
	// These list the host's objects with a rate limiter of their own, so the gate never queues behind node creation.
	controllerMetadata, podMetadata objects.Lister
}

// New returns a Backend that is not yet started.
func New(config Config) (*Backend, error) {
	metadataClient, err := metadata.NewForConfig(config.Host)
	if err != nil {
		return nil, fmt.Errorf("host cluster: %w", err)
	}
	lister := func(resource string) objects.Lister {
		return metadataClient.Resource(corev1.SchemeGroupVersion.WithResource(resource)).Namespace(config.Namespace)
	}
	c := clients{controllerMetadata: lister("replicationcontrollers"), podMetadata: lister("pods")}
	c.host, err = kubernetes.NewForConfig(config.Host)
	if err != nil {
		return nil, fmt.Errorf("host cluster: %w", err)
	}
	c.cluster, err = kubernetes.NewForConfig(config.Cluster)
	if err != nil {
		return nil, fmt.Errorf("kubemark cluster: %w", err)
	}
	return newBackend(config, c, clock.RealClock{})
}

// newBackend sets up the informers, with their indexes, transforms and delete handlers, but does not start them.
func newBackend(config Config, clients clients, clock clock.PassiveClock) (*Backend, error) {
	b := &Backend{
		clients:      clients,
		clock:        clock,
		namespace:    config.Namespace,
		groups:       map[string]*nodegroup.Spec{},
		template:     config.PodTemplate,
		registered:   sets.New[string](),
		deletedNodes: sets.New[string](),
	}
	for _, group := range config.Groups {
		b.groups[group.Name] = group
	}
	b.resourceSlices = objects.ResourceSlices(b.cluster.ResourceV1().ResourceSlices(), b.groups)
	b.controllers.Prefix = b.namespace + "/"
	b.pods.Prefix = b.namespace + "/"
	b.controllers.SharedIndexInformer = coreinformers.NewReplicationControllerInformer(b.host, b.namespace, 0,
		cache.Indexers{objects.ByGroup: objects.GroupIndex})
	b.pods.SharedIndexInformer = coreinformers.NewPodInformer(b.host, b.namespace, 0,
		cache.Indexers{objects.ByGroup: objects.GroupIndex, byController: controllerIndex})
	b.nodes.SharedIndexInformer = coreinformers.NewNodeInformer(b.cluster, 0,
		cache.Indexers{objects.ByGroup: objects.GroupIndex})
	_, nodesErr := b.nodes.AddEventHandler(cache.ResourceEventHandlerFuncs{DeleteFunc: b.onNodeDeleted})
	hostHandler := cache.ResourceEventHandlerFuncs{DeleteFunc: b.onHostObjectDeleted}
	_, controllersErr := b.controllers.AddEventHandler(hostHandler)
	_, podsErr := b.pods.AddEventHandler(hostHandler)
	return b, errors.Join(
		nodesErr, controllersErr, podsErr,
		b.controllers.SetTransform(trimController),
		b.pods.SetTransform(trimPod),
		b.nodes.SetTransform(objects.TrimNode),
	)
}

// Start fills the caches. It fails if a group has a controller that cannot be adopted.
func (b *Backend) Start(ctx context.Context) error {
	// An informer retries for ever, so ask once to learn of a wrong address or a missing permission.
	one := metav1.ListOptions{Limit: 1}
	if _, err := b.controllerMetadata.List(ctx, one); err != nil {
		return fmt.Errorf("host cluster: %w", err)
	}
	if _, err := b.host.CoreV1().Pods(b.namespace).List(ctx, one); err != nil {
		return fmt.Errorf("host cluster: %w", err)
	}
	if _, err := b.cluster.CoreV1().Nodes().List(ctx, one); err != nil {
		return fmt.Errorf("kubemark cluster: %w", err)
	}
	if err := objects.Run(ctx, b.controllers, b.pods, b.nodes); err != nil {
		return err
	}
	for name := range b.groups {
		if _, err := b.Instances(name); err != nil {
			return err
		}
	}
	return nil
}

// List asks the host cluster for the groups' controllers, and maps each one's name to its group. It leaves out those
// that are being deleted, and those that the cache shows with a replica count other than one.
func (b *Backend) List(ctx context.Context, groups []string) (map[string]string, error) {
	return objects.List(ctx, b.controllerMetadata, groups, func(meta *metav1.ObjectMeta) bool {
		known := b.controllers.Get(meta.Name)
		return known == nil || known.replicas == 1
	})
}

// Kubelets asks the host cluster for the groups' pods that may be running, and so may still register a Node. It maps
// the name of each pod's controller, even a deleted one, to its group.
func (b *Backend) Kubelets(ctx context.Context, groups []string) (map[string]string, error) {
	list, err := b.podMetadata.List(ctx, metav1.ListOptions{
		LabelSelector: objects.Selector(groups),
		FieldSelector: "status.phase!=Failed,status.phase!=Succeeded",
	})
	if err != nil {
		return nil, err
	}
	kubelets := map[string]string{}
	for i := range list.Items {
		if pod := &list.Items[i].ObjectMeta; mayRun(pod, b.clock.Now()) {
			kubelets[controllerOf(pod)] = pod.Labels[nodegroup.GroupLabel]
		}
	}
	return kubelets, nil
}

// Create creates the controller for one hollow node.
func (b *Backend) Create(ctx context.Context, group *nodegroup.Spec, name string) error {
	template, err := b.podTemplate(ctx)
	if err != nil {
		return err
	}
	rc, err := newController(template, group, name)
	if err != nil {
		return err
	}
	_, err = b.host.CoreV1().ReplicationControllers(b.namespace).Create(ctx, rc, metav1.CreateOptions{})
	return objects.IgnoreAlreadyExists(err)
}

// podTemplate returns the configured pod of a hollow node. Without one, it copies the template of an existing hollow
// node's controller and keeps it for later calls. It returns errNothingToClone if there is no such controller.
func (b *Backend) podTemplate(ctx context.Context) (*corev1.PodTemplateSpec, error) {
	if b.template != nil {
		return b.template, nil
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.cloned != nil {
		return b.cloned, nil
	}
	for _, object := range b.controllers.GetStore().List() {
		if source := object.(*controller); source.hollow {
			rc, err := b.host.CoreV1().ReplicationControllers(b.namespace).Get(ctx, source.Name, metav1.GetOptions{})
			if objects.IgnoreNotFound(err) != nil {
				return nil, err
			}
			if err == nil {
				b.cloned = rc.Spec.Template
				return b.cloned, nil
			}
		}
	}
	return nil, fmt.Errorf("%w in namespace %s; set kubemark.image or kubemark.podTemplate",
		errNothingToClone, b.namespace)
}

var errNothingToClone = errors.New("no hollow node to clone")
