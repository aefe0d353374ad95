package e2e

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials/insecure"
	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/client-go/informers"
	"k8s.io/client-go/tools/cache"
	"k8s.io/utils/clock"

	"github.com/quotamark/quotamark/builder"
	pb "github.com/quotamark/quotamark/cloudprovider/externalgrpc/protos"
	"github.com/quotamark/quotamark/internal/server"
	"github.com/quotamark/quotamark/internal/testing/testpods"
	"github.com/quotamark/quotamark/nodegroup"
	"github.com/quotamark/quotamark/quotaguard"
	"github.com/quotamark/quotamark/simulator/internal/auditor"
	"github.com/quotamark/quotamark/simulator/internal/autoscaler"
	"github.com/quotamark/quotamark/simulator/internal/live/controllers/framework"
	"github.com/quotamark/quotamark/simulator/internal/live/driver"
	"github.com/quotamark/quotamark/simulator/internal/pods"
)

// TestTheGuardStarvesNoPod lets random pods, all within quota, get what nodes the guard
// allows. Then the guard is turned off and every group gets another node, which is the
// most that any autoscaler could try. The real scheduler must find no use for those.
//
// Both halves are in one cluster, since the scheduler breaks ties at random, and two
// clusters would differ for that alone. DIFFERENTIAL_SEEDS asks for more seeds.
func TestTheGuardStarvesNoPod(t *testing.T) {
	t.Parallel()
	const seedsPerCluster = 10
	count := must(strconv.ParseUint(cmp.Or(os.Getenv("DIFFERENTIAL_SEEDS"), fmt.Sprint(seedsPerCluster)), 10, 64))
	for first := uint64(0); first < count; first += seedsPerCluster {
		last := min(first+seedsPerCluster, count) - 1
		t.Run(fmt.Sprintf("seeds=%d-%d", first, last), func(t *testing.T) {
			t.Parallel()
			d := newDifferential(t, first, last)
			left := d.runGuarded()
			if helped := d.runUnguarded(left); len(helped) > 0 {
				t.Errorf("these pods run only without the guard:\n%s", strings.Join(helped, "\n"))
			}
		})
	}
}

// differential is a cluster with a namespace and groups for each seed.
type differential struct {
	*world
	seeds     []*testpods.World
	config    *builder.Config
	informers informers.SharedInformerFactory
}

func newDifferential(t *testing.T, first, last uint64) *differential {
	d := &differential{world: ownCluster(t).world(t)}
	check(t, d.StartKwok())
	d.config = d.world.config("{name: unused, maxSize: 0, backend: kwok}")
	d.informers = informers.NewSharedInformerFactory(d.client, 0)
	for seed := first; seed <= last; seed++ {
		d.seeds = append(d.seeds, testpods.New(fmt.Sprint("seed-", seed), seed))
		d.prepare(d.seeds[len(d.seeds)-1])
	}
	eventually(t, "claims that are yet to be bound to their volumes", 0, func() int {
		claims := must(d.client.CoreV1().PersistentVolumeClaims("").List(t.Context(), metav1.ListOptions{})).Items
		return len(slices.DeleteFunc(claims, func(c corev1.PersistentVolumeClaim) bool {
			return c.Spec.VolumeName == "" || c.Status.Phase == corev1.ClaimBound
		}))
	})
	// This stands in for the CSI driver, which reports a node's attach limit once it runs there.
	must(d.informers.Storage().V1().CSINodes().Informer().AddEventHandler(cache.ResourceEventHandlerFuncs{
		AddFunc: func(object any) {
			csiNode := object.(*storagev1.CSINode).DeepCopy()
			csiNode.Spec.Drivers = testpods.Drivers(csiNode.Name)
			_, err := d.client.StorageV1().CSINodes().Update(t.Context(), csiNode, metav1.UpdateOptions{})
			if t.Context().Err() == nil && err != nil {
				t.Error(err)
			}
		},
	}))
	return d
}

// prepare creates everything of a seed except its pods. Its quota is exactly what the pods request.
func (d *differential) prepare(seed *testpods.World) {
	ctx, create := d.t.Context(), metav1.CreateOptions{}
	for _, g := range seed.Groups {
		d.config.NodeGroups = append(d.config.NodeGroups, builder.NodeGroup{
			Name: g.Name, MaxSize: g.MaxSize, Backend: g.Backend,
			Node: builder.Node{Resources: g.Resources, Labels: g.Labels, Taints: g.Taints},
		})
	}
	var cores resource.Quantity
	for _, pod := range seed.Pods {
		cores.Add(*pod.Spec.Containers[0].Resources.Requests.Cpu())
	}
	hard := fmt.Sprintf("requests.cpu: %s, pods: %d", &cores, len(seed.Pods))
	d.apply(namespace(seed.Name, ""), quotaIn(seed.Name, hard))
	must(d.client.StorageV1().StorageClasses().Create(ctx, seed.Class, create))
	for i, claim := range seed.Claims {
		must(d.client.CoreV1().PersistentVolumes().Create(ctx, seed.Volumes[i], create))
		must(d.client.CoreV1().PersistentVolumeClaims(seed.Name).Create(ctx, claim, create))
	}
}

// runGuarded returns the pods that stay pending, by name, each with the reason.
func (d *differential) runGuarded() map[string]string {
	ctx, cancel := context.WithCancel(d.t.Context())
	defer cancel()
	audit := must(auditor.Start(ctx, auditor.Config{
		Cluster: d.Config, Namespace: d.system(), Groups: d.config.Specs(), ScanInterval: time.Second,
	}))
	s := must(server.Start(ctx, d.config, server.Options{Address: "127.0.0.1:0"}))
	defer s.Stop()
	connection := must(grpc.NewClient(s.Address, grpc.WithTransportCredentials(insecure.NewCredentials())))
	defer func() { check(d.t, connection.Close()) }()

	settings, _, err := autoscaler.ParseFlags(false, []string{"--scan-interval=300ms", "--scale-down-enabled=false"})
	check(d.t, err)
	cached := must(framework.NewManager(d.Config))
	go func() { _ = cached.Start(ctx) }() // the loop's reads would show a failure
	<-cached.Elected()
	autoscaler := &driver.Driver{
		Settings: settings,
		Provider: pb.NewCloudProviderClient(connection),
		Client:   cached.GetClient(),
		Clock:    clock.RealClock{},
		OnBackoff: func(group, why string) {
			if ctx.Err() == nil {
				d.t.Errorf("group %s was backed off: %s", group, why)
			}
		},
	}
	d.informers.Core().V1().Pods().Informer()
	d.informers.Core().V1().Nodes().Informer()
	d.informers.Start(d.t.Context().Done())
	d.informers.WaitForCacheSync(ctx.Done())
	go autoscaler.Run(ctx)

	// The second wave meets nodes that are in use, half of them no longer fresh.
	d.createPods(func(all []*corev1.Pod) []*corev1.Pod { return all[:len(all)/2] })
	d.awaitSettled(s)
	d.ageHalfTheNodes()
	d.createPods(func(all []*corev1.Pod) []*corev1.Pod { return all[len(all)/2:] })
	left := d.awaitSettled(s)
	for _, violation := range audit.Settle() {
		d.t.Error(violation.Message)
	}
	d.t.Logf("%d pods on %d nodes, and %d pending", len(d.allPods())-len(left), len(d.allNodes()), len(left))
	cancel()
	return left
}

func (d *differential) allPods() []*corev1.Pod {
	return must(d.informers.Core().V1().Pods().Lister().List(labels.Everything()))
}

func (d *differential) allNodes() []*corev1.Node {
	return must(d.informers.Core().V1().Nodes().Lister().List(labels.Everything()))
}

func (d *differential) createPods(pick func([]*corev1.Pod) []*corev1.Pod) {
	count := len(d.allPods())
	for _, seed := range d.seeds {
		for _, pod := range pick(seed.Pods) {
			// A new namespace forbids pods until its service account and its quota's status are there.
			eventually(d.t, "creating a pod", "", func() string {
				_, err := d.client.CoreV1().Pods(seed.Name).Create(d.t.Context(), pod, metav1.CreateOptions{})
				if apierrors.IsForbidden(err) {
					return err.Error()
				}
				check(d.t, err)
				return ""
			})
			count++
		}
	}
	eventually(d.t, "pods", count, func() int { return len(d.allPods()) })
}

func (d *differential) ageHalfTheNodes() {
	patch := fmt.Appendf(nil, `{"status": {"conditions": [{"type": "Ready", "lastTransitionTime": %q}]}}`,
		time.Now().Add(-time.Hour).UTC().Format(time.RFC3339))
	for i, seed := range d.seeds {
		for _, node := range d.allNodes() {
			if i%2 == 0 && strings.HasPrefix(node.Name, seed.Name+"-") {
				must(d.client.CoreV1().Nodes().Patch(
					d.t.Context(), node.Name, types.StrategicMergePatchType, patch, metav1.PatchOptions{}, "status"))
			}
		}
	}
}

func (d *differential) awaitSettled(s *server.Server) (left map[string]string) {
	awaitQuiet(d.t, "the guarded cluster", func() (string, string) {
		left = map[string]string{}
		for _, wait := range must(s.Provider.Peek(d.t.Context())).Waiting() {
			left[wait.Pod.String()] = fmt.Sprintf("%s: %s: %s", wait.Pod, wait.Reason, wait.Detail)
			if wait.Reason != quotaguard.FitsNoGroup {
				return "", left[wait.Pod.String()]
			}
		}
		for _, pod := range d.allPods() {
			if name := pod.Namespace + "/" + pod.Name; pod.Status.Phase != corev1.PodRunning && left[name] == "" {
				return "", name + " is not running yet"
			}
		}
		return fmt.Sprint(sets.List(sets.KeySet(left)), len(d.allNodes())), ""
	})
	return left
}

// runUnguarded returns the pods that stayed pending under the guard and now have a node.
func (d *differential) runUnguarded(left map[string]string) (helped []string) {
	d.config.Unguarded = true
	count := len(d.allNodes())
	for _, group := range d.provider(d.config, builder.Options{}).NodeGroups()[1:] {
		check(d.t, group.IncreaseSize(d.t.Context(), 1))
		count++
	}
	awaitQuiet(d.t, "the unguarded cluster", func() (string, string) {
		up := len(slices.DeleteFunc(d.allNodes(), func(n *corev1.Node) bool { return !pods.NodeIsUp(n) }))
		if up < count {
			return "", fmt.Sprintf("%d of %d nodes are up", up, count)
		}
		helped = nil
		for _, pod := range d.allPods() {
			if why := left[pod.Namespace+"/"+pod.Name]; why != "" && pod.Spec.NodeName != "" {
				node := must(d.informers.Core().V1().Nodes().Lister().Get(pod.Spec.NodeName))
				helped = append(helped, why+"; it runs in group "+node.Labels[nodegroup.GroupLabel])
			}
		}
		return fmt.Sprint(len(helped)), ""
	})
	return helped
}
