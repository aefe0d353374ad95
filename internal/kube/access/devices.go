package access

import (
	"fmt"

	resourceapi "k8s.io/api/resource/v1"
	"k8s.io/client-go/kubernetes"

	"github.com/quotamark/quotamark/internal/dra"
	"github.com/quotamark/quotamark/internal/kube/watch"
)

// deviceCache holds the objects of dynamic resource allocation, but for the classes, on which a ceiling rests.
type deviceCache struct {
	claims    watch.Map[*resourceapi.ResourceClaim]
	templates watch.Map[*resourceapi.ResourceClaimTemplate]
	slices    watch.Map[*resourceapi.ResourceSlice]

	claimFeed, templateFeed, sliceFeed *feed
}

func (c *watchCache) watchDevices(client kubernetes.Interface) {
	d, api := &c.devices, client.ResourceV1()
	const withoutClaims = "resource claims are not counted, and a dedicated group with node.gpu.driver stops"
	d.claimFeed = c.addRemovable("resourceclaims.resource.k8s.io",
		watch.NewFeed(api.ResourceClaims(""), watch.Trim[*resourceapi.ResourceClaim], &d.claims), withoutClaims)
	d.templateFeed = c.addRemovable("resourceclaimtemplates.resource.k8s.io",
		watch.NewFeed(api.ResourceClaimTemplates(""), watch.Trim[*resourceapi.ResourceClaimTemplate], &d.templates),
		"a resource claim is counted only once it has been made")
	d.sliceFeed = c.addRemovable("resourceslices.resource.k8s.io",
		watch.NewFeed(api.ResourceSlices(), watch.Trim[*resourceapi.ResourceSlice], &d.slices),
		"a node is taken to have just the devices of its group")
}

func (d *deviceCache) fill(objects *dra.Objects) {
	objects.Claims = listOf(d.claimFeed, &d.claims)
	objects.Templates = listOf(d.templateFeed, &d.templates)
	objects.Slices = listOf(d.sliceFeed, &d.slices)
	objects.AllClaims = !d.claimFeed.isDenied() && !d.templateFeed.isDenied()
	objects.AllSlices = !d.sliceFeed.isDenied()
	if d.claimFeed.isDenied() && objects.Unreadable == nil {
		objects.Unreadable = fmt.Errorf("the provider cannot list and watch %s", d.claimFeed.resource)
	}
}
