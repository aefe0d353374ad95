package manifest

import (
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/quotamark/quotamark/internal/platforms/profile"
	"github.com/quotamark/quotamark/internal/platforms/provisioning"
	"github.com/quotamark/quotamark/internal/workload"
)

// unreadPodFields holds the fields of a pod or a container that affect neither scheduling nor quota.
var unreadPodFields = sets.New(
	"image", "command", "args", "env", "envFrom", "workingDir", "volumeMounts", "lifecycle", "securityContext",
	"livenessProbe", "readinessProbe", "startupProbe", "imagePullSecrets", "hostAliases", "dnsConfig",
	"serviceAccountName", "serviceAccount", "hostname", "subdomain", "imagePullPolicy",
	"terminationMessagePath", "terminationMessagePolicy", "stdin", "tty", "volumeDevices", "dnsPolicy",
	"automountServiceAccountToken", "enableServiceLinks", "shareProcessNamespace",
)

// readKinds holds the kinds whose fields are read, besides workloads and the kinds of quota sources.
var readKinds = sets.New(
	"Namespace", "Node", "Pod", "PodTemplate", "DaemonSet", "LimitRange", "PriorityClass", "RuntimeClass",
	"PersistentVolume", "PersistentVolumeClaim", "StorageClass", "CSINode", "PodDisruptionBudget",
	"ResourceClaim", "ResourceClaimTemplate", "ResourceSlice", "Experiment", "Trial",
	provisioning.RequestKind.Name, provisioning.BufferKind.Name,
)

// UnreadFields returns a predicate, for yamlfile.Options.IsUnread, that reports whether a field of the given kind is
// never read. Manifests are full of ${NAME} meant for a shell or another tool, so a variable needs a value only in a
// field that is read.
func UnreadFields(kind schema.GroupVersionKind) func(path []string) bool {
	_, isQuota := SourceKind(kind)
	workloadKind := workload.KindOf(kind)
	// A custom workload counts as unread here. Object.Workload checks the fields that are read in a second pass.
	isRead := isQuota || profile.Kind.Is(kind) || readKinds.Has(kind.Kind) ||
		(workloadKind != nil && workloadKind.IsBuiltIn())
	return func(path []string) bool {
		switch {
		case len(path) == 2 && path[0] == "metadata":
			// Fields such as metadata.name are read in every kind.
			return false
		case kind.Kind == "Namespace":
			// A cluster quota may select a namespace by any annotation.
			return false
		}
		return !isRead || isUnreadInAnyKind(path)
	}
}

// isUnreadInAnyKind reports whether a field is ignored even in a kind that is read. That holds for most annotations,
// for volume sources other than claims, and for unreadPodFields.
func isUnreadInAnyKind(path []string) bool {
	if n := len(path); n >= 3 && path[n-3] == "metadata" && path[n-2] == "annotations" {
		key := path[n-1]
		return !IsPlatformKey(key) && !strings.HasPrefix(key, "quotamark/") && !strings.Contains(key, "storage")
	}
	// Labels and selectors are always read. Users choose their keys, which may happen to equal an unread field's name.
	for _, field := range []string{"labels", "matchLabels", "nodeSelector", "nodeLabels", "selector"} {
		if slices.Contains(path, field) {
			return false
		}
	}
	if i := slices.Index(path, "volumes"); i >= 0 && i+2 < len(path) {
		return !slices.Contains([]string{"name", "persistentVolumeClaim", "ephemeral"}, path[i+2])
	}
	return slices.ContainsFunc(path, unreadPodFields.Has)
}
