package live

import (
	"context"
	"errors"
	"slices"

	corev1 "k8s.io/api/core/v1"
	resourceapi "k8s.io/api/resource/v1"
	"k8s.io/client-go/tools/cache"
	ctrlcache "sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/quotamark/quotamark/nodegroup"
	"github.com/quotamark/quotamark/simulator/internal/live/process/hollowhost"
	"github.com/quotamark/quotamark/simulator/internal/recorder"
)

// watchObjects reports each change of a Node or a pod to the recorder, and of a ResourceClaim if any group has devices.
func (c *Cluster) watchObjects(ctx context.Context) error {
	cached := c.manager.GetCache()
	var claimsErr error
	if slices.ContainsFunc(c.Scenario.Config.Specs(), func(g *nodegroup.Spec) bool { return g.Devices.Count > 0 }) {
		claimsErr = onChange(ctx, cached, &resourceapi.ResourceClaim{}, func(o *resourceapi.ResourceClaim, gone bool) {
			c.record(recorder.ClaimChanged{Claim: o, Gone: gone})
		})
	}
	return errors.Join(
		claimsErr,
		onChange(ctx, cached, &corev1.Node{}, func(node *corev1.Node, gone bool) {
			c.record(recorder.NodeChanged{Node: node, Gone: gone})
		}),
		onChange(ctx, cached, &corev1.Pod{}, func(pod *corev1.Pod, gone bool) {
			foreign := hollowhost.IsHollow(pod) || !c.belongsToRun(pod.Namespace, pod.Labels)
			c.record(recorder.PodChanged{Pod: pod, Gone: gone, Foreign: foreign})
		}),
	)
}

// onChange calls changed whenever an object of a kind is added, updated or deleted.
func onChange[T client.Object](
	ctx context.Context, cached ctrlcache.Cache, kind T, changed func(object T, gone bool),
) error {
	informer, err := cached.GetInformer(ctx, kind)
	if err != nil {
		return err
	}
	_, err = informer.AddEventHandler(cache.ResourceEventHandlerFuncs{
		AddFunc:    func(object any) { changed(object.(T), false) },
		UpdateFunc: func(_, object any) { changed(object.(T), false) },
		DeleteFunc: func(object any) {
			if tombstone, ok := object.(cache.DeletedFinalStateUnknown); ok {
				object = tombstone.Obj
			}
			changed(object.(T), true)
		},
	})
	return err
}
