package virtual

import (
	"context"
	"fmt"
	"slices"

	"k8s.io/client-go/kubernetes/scheme"

	"github.com/quotamark/quotamark/internal/manifest"
	"github.com/quotamark/quotamark/internal/offline"
	"github.com/quotamark/quotamark/internal/platforms/kueue"
	"github.com/quotamark/quotamark/internal/platforms/profile"
	"github.com/quotamark/quotamark/internal/platforms/scaling"
	"github.com/quotamark/quotamark/internal/support"
	"github.com/quotamark/quotamark/internal/workload"
	"github.com/quotamark/quotamark/simulator/internal/recorder"
	"github.com/quotamark/quotamark/simulator/internal/virtual/controllers"
)

// target is the column of the support table that holds for this engine.
var target = support.Target{Engine: support.Virtual}

// Apply creates or changes objects. Namespaces and limits come before the workloads that they affect.
func (c *Cluster) Apply(_ context.Context, objects []*manifest.Object) error {
	c.isUnsettled = true
	if err := c.applyPolicyObjects(objects); err != nil {
		return err
	}
	c.workloads.ApplyScalers(objects)
	for _, o := range objects {
		spec, err := offline.DecodeWorkload(o)
		if err != nil {
			return err
		}
		c.recordUnplayed(target.WithProfiles(c.config.Scenario.Scheduler.Names).CheckObject(o))
		if spec != nil {
			c.checkClaimTemplates(o, spec)
			c.workloads.Apply(o, spec)
		} else if c.objects.get(storeKeyOf(o)) == nil {
			c.recordIfUnknownKind(o)
		}
	}
	return nil
}

// applyPolicyObjects stores the objects that the policy is made from, and creates the namespaces that any object
// assumes.
func (c *Cluster) applyPolicyObjects(objects []*manifest.Object) error {
	var changed []controllers.Key
	for _, o := range objects {
		object, err := offline.DecodePolicy(o)
		if err != nil {
			return err
		}
		if object != nil {
			key := storeKeyOf(o)
			c.objects.put(key, object)
			c.reporter.ReportManifest(o, false)
			changed = append(changed, key)
		}
	}
	for _, o := range objects {
		if o.Namespace != "" && !o.NamespaceGuessed && c.ensureNamespace(o.Namespace) {
			changed = append(changed, namespaceKey(o.Namespace))
		}
	}
	c.updatePolicyFor(changed)
	return nil
}

// ensureNamespace creates a namespace that does not exist, and reports whether it has. The caller must then update
// the policy.
func (c *Cluster) ensureNamespace(name string) (isCreated bool) {
	if c.objects.hasNamespace(name) {
		return false
	}
	c.objects.addNamespace(name)
	c.record(recorder.Created("Namespace " + name))
	return true
}

// checkClaimTemplates counts a workload's volume claim templates as not simulated, if the scenario has a StorageClass
// that could keep their pods off some nodes. This engine creates no claims, and assumes that each would be bound.
func (c *Cluster) checkClaimTemplates(o *manifest.Object, spec *workload.Workload) {
	hasTemplates := slices.ContainsFunc(spec.PodSets, func(set workload.PodSet) bool { return len(set.Claims) > 0 })
	if hasTemplates && c.hasRestrictiveClass {
		c.recordUnplayed(target.Occurred(support.RestrictedClaimTemplate, o.String()))
	}
}

// recordIfUnknownKind lists an object that is not read as skipped, if a live run's cluster would not know its kind.
func (c *Cluster) recordIfUnknownKind(o *manifest.Object) {
	if kueue.ConfigurationKind.Is(o.GroupVersionKind) || scaling.IsScaler(o.GroupVersionKind) {
		return
	}
	if !scheme.Scheme.Recognizes(o.GroupVersionKind) && o.Kind != "Workspace" && o.Kind != "CustomResourceDefinition" {
		const format = "%s %s: the virtual engine does not know the kind %[1]s of %[3]s"
		c.record(recorder.Skipped(fmt.Sprintf(format, o.Kind, o.Name, o.GroupVersion())))
	}
}

// Delete deletes objects. A Namespace or a Profile takes all that is in the namespace with it.
func (c *Cluster) Delete(_ context.Context, objects []*manifest.Object) error {
	c.isUnsettled = true
	changed := false
	for _, o := range objects {
		key := controllers.KeyOf(o)
		c.workloads.Delete(key)
		isNamespace := key == namespaceKey(o.Name) && c.objects.hasNamespace(o.Name)
		if c.objects.get(key) == nil && !isNamespace {
			continue
		}
		c.objects.delete(key)
		c.reporter.ReportManifest(o, true)
		changed = true
		if isNamespace || profile.Kind.Is(o.GroupVersionKind) {
			c.workloads.DeleteNamespace(o.Name)
			c.objects.deleteNamespace(o.Name)
		}
	}
	if changed {
		c.updatePolicy()
	}
	return nil
}

func (c *Cluster) recordUnplayed(findings []support.Finding) {
	if len(findings) > 0 {
		c.record(recorder.Unplayed(findings))
	}
}
