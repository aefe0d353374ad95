package access

import (
	"fmt"

	resourceapi "k8s.io/api/resource/v1"
	"k8s.io/client-go/kubernetes"

	"github.com/quotamark/quotamark/internal/dra"
	"github.com/quotamark/quotamark/internal/kube/watch"
)

// deviceCache holds the objects of dynamic resource allocation. DeviceClasses are not among them: a ceiling depends on
// those, so they are read with the quotas.
type deviceCache struct {
	claims    watch.Map[*resourceapi.ResourceClaim]
	templates watch.Map[*resourceapi.ResourceClaimTemplate]
	slices    watch.Map[*resourceapi.ResourceSlice]

	claimFeed, templateFeed, sliceFeed *feed
}

// watchDevices registers the feeds of ResourceClaims, their templates and ResourceSlices, all of them optional.
func (c *watchCache) watchDevices(client kubernetes.Interface) {
	d := &c.devices
	api := client.ResourceV1()
	const withoutClaims = "resource claims are not counted, and a dedicated group with node.gpu.driver stops"
	d.claimFeed = c.addMayBeAbsent("resourceclaims.resource.k8s.io",
		watch.NewFeed(api.ResourceClaims(""), watch.Trim[*resourceapi.ResourceClaim], &d.claims), withoutClaims)
	d.templateFeed = c.addMayBeAbsent("resourceclaimtemplates.resource.k8s.io",
		watch.NewFeed(api.ResourceClaimTemplates(""), watch.Trim[*resourceapi.ResourceClaimTemplate], &d.templates),
		"a resource claim is counted only once it has been created")
	d.sliceFeed = c.addMayBeAbsent("resourceslices.resource.k8s.io",
		watch.NewFeed(api.ResourceSlices(), watch.Trim[*resourceapi.ResourceSlice], &d.slices),
		"a node is assumed to have just the devices of its group")
}

// fill puts the cached objects into objects, and says which lists are complete. If the claims are unavailable it sets
// Unreadable, unless that already holds an error.
func (d *deviceCache) fill(objects *dra.Objects) {
	objects.Claims = listOf(d.claimFeed, &d.claims)
	objects.Templates = listOf(d.templateFeed, &d.templates)
	objects.Slices = listOf(d.sliceFeed, &d.slices)
	objects.AllClaims = !d.claimFeed.isUnavailable() && !d.templateFeed.isUnavailable()
	objects.AllSlices = !d.sliceFeed.isUnavailable()
	if d.claimFeed.isUnavailable() && objects.Unreadable == nil {
		objects.Unreadable = fmt.Errorf("the provider cannot list and watch %s", d.claimFeed.resource)
	}
}
