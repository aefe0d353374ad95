package builder

import (
	"errors"
	"fmt"
	"maps"
	"math"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	resourceapi "k8s.io/api/resource/v1"
	"k8s.io/apimachinery/pkg/api/validate/content"
	"k8s.io/apimachinery/pkg/util/validation"
	corehelper "k8s.io/kubernetes/pkg/apis/core/v1/helper"
	"k8s.io/utils/ptr"

	"github.com/quotamark/quotamark/internal/caoptions"
	"github.com/quotamark/quotamark/internal/display/typo"
	"github.com/quotamark/quotamark/internal/dra"
	"github.com/quotamark/quotamark/nodegroup"
	"github.com/quotamark/quotamark/nodegroup/kubemark"
)

// The limits of a configuration.
const (
	maxGroups    = 2_000
	maxGroupSize = 100_000
	// maxNameLength leaves room in a label value for a node's random suffix.
	maxNameLength = 54
	maxPrice      = 1e12
	maxBootTime   = 24 * time.Hour
)

const oneTenantMessage = "give either namespace, clusterQuota or clusterQueue, or leave tenant out for a shared group"

// reservedLabels are the node labels that the provider sets, and that a group therefore may not.
var reservedLabels = []string{
	nodegroup.GroupLabel, nodegroup.TenantLabel, corev1.LabelHostname, dra.DriverLabel, dra.CountLabel,
}

// fieldError is one invalid field: its path in the file, and what is wrong with it.
type fieldError struct{ field, cause string }

// fieldErrors collects invalid fields in the order in which they are found.
type fieldErrors []fieldError

func (errs *fieldErrors) add(field, format string, args ...any) {
	*errs = append(*errs, fieldError{field, fmt.Sprintf(format, args...)})
}

// check adds the first of the problems that an apimachinery validator found in value, if there is one.
func (errs *fieldErrors) check(field, value string, problems []string) {
	if len(problems) > 0 {
		errs.add(field, "%q is not valid: %s", value, problems[0])
	}
}

// oneOf adds an error if value is set and is not among the allowed ones.
func (errs *fieldErrors) oneOf(field, value string, allowed ...string) {
	if value != "" && !slices.Contains(allowed, value) {
		errs.add(field, "want %s, got %q", strings.Join(allowed, " or "), value)
	}
}

// Validate returns an error that lists every invalid field. Load has already done this for the Config that it returns.
func (c *Config) Validate() error {
	var errs []error
	for _, e := range c.fieldErrors() {
		errs = append(errs, fmt.Errorf("%s: %s", e.field, e.cause))
	}
	return errors.Join(errs...)
}

// describeTenantKind returns the tenant's kind as it is written in a sentence.
func describeTenantKind(tenant nodegroup.Tenant) string {
	switch {
	case tenant.ClusterQuota != "":
		return "cluster quota"
	case tenant.ClusterQueue != "":
		return "cluster queue"
	default:
		return "namespace"
	}
}

// hasExactlyOneName reports whether exactly one of the tenant's fields is set.
func hasExactlyOneName(tenant nodegroup.Tenant) bool {
	count := 0
	for _, name := range []string{tenant.Namespace, tenant.ClusterQuota, tenant.ClusterQueue} {
		if name != "" {
			count++
		}
	}
	return count == 1
}

// groupField returns the path of a field of the i-th node group.
func groupField(i int, name string) string { return fmt.Sprintf("nodeGroups[%d].%s", i, name) }

// fieldErrors validates the whole configuration, including conflicts between groups.
func (c *Config) fieldErrors() (errs fieldErrors) {
	if len(c.NodeGroups) > maxGroups {
		errs.add("nodeGroups", "%d groups, and the limit is %d", len(c.NodeGroups), maxGroups)
		return errs
	}
	errs.check("gpuLabel", c.gpuLabel(), content.IsLabelKey(c.gpuLabel()))
	names := map[string]int{}
	tenants := map[string]nodegroup.Tenant{}
	for i, group := range c.NodeGroups {
		if first, taken := names[group.Name]; taken {
			errs.add(groupField(i, "name"), "duplicate group %q: nodeGroups[%d] has that name too", group.Name, first)
		}
		names[group.Name] = i
		if tenant := group.Tenant; tenant != nil {
			if other, seen := tenants[tenant.Name()]; seen && other != *tenant {
				errs.add(groupField(i, "tenant"), "%q names both a %s and a %s, "+
					"whose nodes would carry the same label; rename one",
					tenant.Name(), describeTenantKind(other), describeTenantKind(*tenant))
			}
			tenants[tenant.Name()] = *tenant
		}
		for _, e := range append(group.fieldErrors(), group.Node.fieldErrors(c.gpuLabel())...) {
			errs.add(groupField(i, e.field), "%s", e.cause)
		}
	}
	if _, err := caoptions.Parse(c.AutoscalerFlags); err != nil {
		errs.add("autoscalerFlags", "%v", err)
	}
	if c.Upstream != nil {
		if len(c.NodeGroups) > 0 {
			errs.add("upstream", "give upstream or nodeGroups, not both: an upstream provider has its own groups")
		}
		c.Upstream.check(&errs)
	}
	c.checkBudgets(&errs)
	errs.oneOf("mode", c.Mode, Enforce, Observe)
	errs.oneOf("failurePolicy", c.FailurePolicy, Fail, Ignore)
	if c.Profiles != nil {
		checkProfiles(c.Profiles, &errs)
	}
	c.Cluster.check("cluster", &errs)
	c.Host.check("host", &errs)
	if template := c.Kubemark.PodTemplate; template != nil {
		if c.Kubemark.Image != "" {
			errs.add("kubemark.image", "give image or podTemplate, not both")
		}
		if err := kubemark.CheckTemplate(template); err != nil {
			errs.add("kubemark.podTemplate", "%v", err)
		}
	}
	return errs
}

// fieldErrors validates a group's own fields, but not its node. Paths are relative to the group.
func (g *NodeGroup) fieldErrors() (errs fieldErrors) {
	switch {
	case g.Name == "":
		errs.add("name", "is required")
	case len(g.Name) > maxNameLength:
		errs.add("name", "%q is longer than %d characters", g.Name, maxNameLength)
	default:
		errs.check("name", g.Name, validation.IsDNS1123Subdomain(g.Name))
	}
	switch {
	case g.MinSize < 0:
		errs.add("minSize", "minSize %d is negative", g.MinSize)
	case g.MaxSize < 0 || g.MaxSize > maxGroupSize:
		errs.add("maxSize", "maxSize %d is not between 0 and the limit of %d", g.MaxSize, maxGroupSize)
	case g.MinSize > g.MaxSize:
		errs.add("minSize", "minSize %d is above maxSize %d", g.MinSize, g.MaxSize)
	}
	errs = append(errs, checkOwnership(g.Tenant, g.Rounding, g.Price)...)
	if boot := g.BootTime.Duration; boot < 0 || boot > maxBootTime {
		errs.add("bootTime", "%s is not between 0s and %s", boot, maxBootTime)
	}
	errs.oneOf("backend", g.Backend, Kubemark, Kwok)
	return errs
}

// checkOwnership validates the fields that a group and a rule for upstream groups have in common.
func checkOwnership(t *nodegroup.Tenant, rounding string, hourlyPrice *float64) (errs fieldErrors) {
	if t != nil {
		if !hasExactlyOneName(*t) {
			errs.add("tenant", oneTenantMessage)
		}
		errs.check("tenant.namespace", t.Namespace, content.IsLabelValue(t.Namespace))
		errs.check("tenant.clusterQuota", t.ClusterQuota, content.IsLabelValue(t.ClusterQuota))
		errs.check("tenant.clusterQueue", t.ClusterQueue, content.IsLabelValue(t.ClusterQueue))
	}
	if price := ptr.Deref(hourlyPrice, 0); price < 0 || price > maxPrice || math.IsNaN(price) {
		errs.add("price", "%g is not between 0 and %g; give what a node costs for an hour", price, maxPrice)
	}
	errs.oneOf("rounding", rounding, roundDown, roundUp)
	return errs
}

// fieldErrors validates a node's resources, labels, taints and GPUs. Paths are relative to the group.
func (n *Node) fieldErrors(gpuLabel string) fieldErrors {
	errs := n.resourceErrors()
	for _, key := range slices.Sorted(maps.Keys(n.Labels)) {
		field := "node.labels[" + key + "]"
		errs.check(field, key, content.IsLabelKey(key))
		errs.check(field, n.Labels[key], content.IsLabelValue(n.Labels[key]))
		if key == gpuLabel && n.GPU != nil && n.GPU.Driver != "" {
			errs.add(field, "cluster-autoscaler never finds a node Ready that has this label and a driver; remove it")
		} else if slices.Contains(reservedLabels, key) || (key == gpuLabel && n.GPU != nil) {
			errs.add(field, "the provider sets this label; remove it")
		}
	}
	for i, taint := range n.Taints {
		field := fmt.Sprintf("node.taints[%d]", i)
		errs.check(field+".key", taint.Key, content.IsLabelKey(taint.Key))
		errs.check(field+".value", taint.Value, content.IsLabelValue(taint.Value))
		if taint.Effect == "" {
			errs.add(field+".effect", "is required")
		}
		errs.oneOf(field+".effect", string(taint.Effect), "NoSchedule", "PreferNoSchedule", "NoExecute")
		if taint.Key == nodegroup.TenantLabel {
			errs.add(field+".key", "the provider sets this taint; use tenant and isolate")
		}
		if slices.ContainsFunc(n.Taints[:i], func(earlier corev1.Taint) bool { return earlier.MatchTaint(&taint) }) {
			errs.add(field, "duplicate taint %s; keep one", taint.ToString())
		}
	}
	if n.GPU != nil {
		n.checkGPU(&errs)
	}
	return errs
}

// checkGPU validates node.gpu, which must not be nil.
func (n *Node) checkGPU(errs *fieldErrors) {
	gpu := n.GPU
	if gpu.Type == "" {
		errs.add("node.gpu.type", "is required, such as nvidia-tesla-v100")
	}
	if gpu.Count < 1 {
		errs.add("node.gpu.count", "must be at least 1; leave gpu out for a node with none")
	}
	if _, twice := n.Resources[gpu.resource()]; twice {
		errs.add("node.resources["+string(gpu.resource())+"]", "node.gpu sets this resource; remove it here")
	}
	if gpu.Driver != "" {
		gpu.checkDevices(errs)
		return
	}
	errs.check("node.gpu.type", gpu.Type, content.IsLabelValue(gpu.Type))
	if !corehelper.IsExtendedResourceName(gpu.resource()) {
		errs.add("node.gpu.resource", "%q is not an extended resource name, such as amd.com/gpu", gpu.Resource)
	}
}

// checkDevices validates GPUs that a driver offers through dynamic resource allocation.
func (g *GPU) checkDevices(errs *fieldErrors) {
	problems := append(validation.IsDNS1123Subdomain(g.Driver), content.IsLabelValue(g.Driver)...)
	errs.check("node.gpu.driver", g.Driver, problems)
	if len(g.Type) > resourceapi.DeviceAttributeMaxValueLength {
		errs.add("node.gpu.type", "is longer than %d characters", resourceapi.DeviceAttributeMaxValueLength)
	}
	if g.Count > dra.MaxDevices {
		errs.add("node.gpu.count", "%d devices, and a ResourceSlice holds %d", g.Count, dra.MaxDevices)
	}
	if g.Resource != "" {
		errs.add("node.gpu.resource", "give resource or driver, not both; a DeviceClass names a driver's resource")
	}
}

// resourceErrors validates node.resources and, if those are valid, checks that huge pages and node.reserved leave
// something allocatable.
func (n *Node) resourceErrors() (errs fieldErrors) {
	standard := []string{"cpu", "memory", "pods", "ephemeral-storage"}
	mustBePositive := []corev1.ResourceName{corev1.ResourceCPU, corev1.ResourceMemory, corev1.ResourcePods}
	for _, name := range slices.Sorted(maps.Keys(n.Resources)) {
		field := "node.resources[" + string(name) + "]"
		size := n.Resources[name]
		_, pageErr := corehelper.HugePageSizeFromResourceName(name)
		isCountable := name == corev1.ResourcePods || corehelper.IsExtendedResourceName(name)
		switch {
		case !isCountable && pageErr != nil && !slices.Contains(standard, string(name)):
			if meant := typo.Nearest(string(name), standard); meant != "" {
				errs.add(field, "unknown resource; did you mean %q?", meant)
			} else {
				errs.add(field, "unknown resource; use %s, hugepages-SIZE or a name such as example.com/device",
					strings.Join(standard, ", "))
			}
		case size.Sign() < 0, size.IsZero() && slices.Contains(mustBePositive, name):
			errs.add(field, "must be more than 0")
		case isCountable && (size.MilliValue()%1000 != 0 || size.CmpInt64(1<<30) > 0):
			errs.add(field, "must be a whole number below 2^30")
		}
	}
	if len(errs) > 0 {
		return errs
	}
	allocatable := (&nodegroup.Spec{Resources: n.Resources}).Template("").Status.Allocatable
	if allocatable.Memory().Sign() <= 0 {
		errs.add("node.resources", "huge pages take all of the memory; raise memory")
	}
	for _, name := range slices.Sorted(maps.Keys(n.Reserved)) {
		field := "node.reserved[" + string(name) + "]"
		reserved := n.Reserved[name]
		available := allocatable[name]
		switch {
		case !slices.Contains(standard, string(name)) || name == corev1.ResourcePods:
			errs.add(field, "only cpu, memory and ephemeral-storage can be reserved")
		case reserved.Sign() < 0:
			errs.add(field, "must not be negative")
		case reserved.Cmp(available) >= 0 && !reserved.IsZero():
			errs.add(field, "%s leaves nothing of the node's %s; reserve less", &reserved, &available)
		}
	}
	return errs
}
