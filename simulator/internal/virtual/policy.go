package virtual

import (
	"slices"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/quotamark/quotamark/internal/manifest"
	"github.com/quotamark/quotamark/internal/offline"
	"github.com/quotamark/quotamark/simulator/internal/recorder"
	"github.com/quotamark/quotamark/simulator/internal/virtual/controllers"
	"github.com/quotamark/quotamark/simulator/internal/virtual/state"
)

// maxNamespacesUpdated is the number of changed namespaces up to which updating each is quicker than starting anew.
const maxNamespacesUpdated = 8

// updatePolicy rebuilds the policy from the stored objects. Every component then gives all that waits another try.
func (c *Cluster) updatePolicy() {
	c.setPolicy(offline.NewPolicy(c.config.Scenario.Config, c.objects.all()), c.state.SetPolicy)
}

// updatePolicyFor follows some objects that have been created or changed. Where it can, it rebuilds only their
// namespaces' part of the policy, so that adding thousands of tenants one by one takes no longer for the last.
func (c *Cluster) updatePolicyFor(changed []controllers.Key) {
	namespaces, isLocal := sets.New[string](), !c.hasCustomPolicy && !c.config.exhaustive
	for _, key := range changed {
		namespaces.Insert(namespaceOf(key))
		isLocal = isLocal && affectsOnlyItsNamespace(key) && c.objects.hasNamespace(namespaceOf(key))
	}
	if len(changed) > 0 && (!isLocal || len(namespaces) > maxNamespacesUpdated) {
		c.updatePolicy()
		return
	}
	for _, name := range sets.List(namespaces) {
		c.setPolicy(offline.NewPolicy(c.config.Scenario.Config, c.objects.sorted("", name)), c.state.SetNamespacePolicy)
	}
}

// setPolicy passes a policy to one of the state's methods, and records what is wrong with it or is not simulated.
func (c *Cluster) setPolicy(policy *offline.Policy, set func(*offline.Policy) state.PolicyChange) {
	for _, warning := range policy.Warnings {
		c.record(recorder.BadInput(warning))
	}
	for _, q := range set(policy).Quotas {
		c.recordUnplayed(target.Quota(q.String(), q.Spec.Hard, c.hasClaims))
	}
	c.checkWarningsAfter(firstWarningCheck)
	c.isUnsettled = true
}

// isCustomPolicy reports whether an object is of a custom kind that the policy is made from, such as a cluster quota or
// a queue.
func isCustomPolicy(o *manifest.Object) bool {
	builtIn := []string{"", "scheduling.k8s.io", "node.k8s.io", "storage.k8s.io"}
	return !slices.Contains(builtIn, o.Group) && offline.IsPolicyKind(o.GroupVersionKind)
}
