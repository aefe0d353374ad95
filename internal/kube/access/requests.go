package access

import (
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/kubernetes"

	"github.com/quotamark/quotamark/internal/caoptions"
	"github.com/quotamark/quotamark/internal/kube/watch"
	"github.com/quotamark/quotamark/internal/platforms"
	"github.com/quotamark/quotamark/internal/platforms/provisioning"
)

// requestCache holds the demand that is not pods: ProvisioningRequests, CapacityBuffers and their PodTemplates.
type requestCache struct {
	requests  watch.Map[*provisioning.Request]
	buffers   watch.Map[*provisioning.Buffer]
	templates watch.Map[*corev1.PodTemplate]

	// Each feed is set only if cluster-autoscaler's flags make it act on that kind.
	requestFeed, bufferFeed, templateFeed *feed
}

// watchRequests registers the feeds of the kinds that cluster-autoscaler's options enable.
func (c *watchCache) watchRequests(client kubernetes.Interface, untyped dynamic.Interface, options *caoptions.Options) {
	r := &c.requests
	if options.ProvisioningRequests {
		r.requestFeed = addCustomResource(c, untyped, provisioning.RequestKind, &r.requests)
	}
	if options.CapacityBuffers {
		r.bufferFeed = addCustomResource(c, untyped, provisioning.BufferKind, &r.buffers)
	}
	if options.ProvisioningRequests || options.CapacityBuffers {
		r.templateFeed = c.addMayBeAbsent("podtemplates",
			watch.NewFeed(client.CoreV1().PodTemplates(""), watch.Trim[*corev1.PodTemplate], &r.templates),
			"no ProvisioningRequest or CapacityBuffer counts as demand")
	}
}

// addCustomResource registers an optional feed that decodes a custom resource into the Go type T.
func addCustomResource[T any, P interface {
	*T
	platforms.Resource
}](c *watchCache, untyped dynamic.Interface, kind platforms.Kind, store *watch.Map[P]) *feed {
	convert := func(object *unstructured.Unstructured) P {
		converted := P(new(T))
		platforms.Convert(object, converted)
		return converted
	}
	source := watch.NewFeed(platforms.Client{Kind: kind, Dynamic: untyped}, convert, store)
	return c.addMayBeAbsent(kind.DefinitionName(), source, "no "+kind.Name+" counts as demand")
}

// list returns the cached objects of the feeds that are enabled and available.
func (r *requestCache) list() provisioning.Objects {
	return provisioning.Objects{
		Requests:  listOf(r.requestFeed, &r.requests),
		Buffers:   listOf(r.bufferFeed, &r.buffers),
		Templates: listOf(r.templateFeed, &r.templates),
	}
}
