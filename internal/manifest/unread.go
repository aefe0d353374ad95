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

// unreadPodFields holds the fields of a pod or a container that no answer depends on.
var unreadPodFields = sets.New(
	"image", "command", "args", "env", "envFrom", "workingDir", "volumeMounts", "lifecycle", "securityContext",
	"livenessProbe", "readinessProbe", "startupProbe", "imagePullSecrets", "hostAliases", "dnsConfig",
	"serviceAccountName", "serviceAccount", "hostname", "subdomain", "imagePullPolicy",
	"terminationMessagePath", "terminationMessagePolicy", "stdin", "tty", "volumeDevices", "dnsPolicy",
	"automountServiceAccountToken", "enableServiceLinks", "shareProcessNamespace",
)

// readKinds holds the kinds whose fields are read, besides workloads and limits.
var readKinds = sets.New(
	"Namespace", "Node", "Pod", "PodTemplate", "DaemonSet", "LimitRange", "PriorityClass", "RuntimeClass",
	"PersistentVolume", "PersistentVolumeClaim", "StorageClass", "CSINode", "PodDisruptionBudget",
	"ResourceClaim", "ResourceClaimTemplate", "ResourceSlice", "Experiment", "Trial",
	provisioning.RequestKind.Name, provisioning.BufferKind.Name,
)

// UnreadFields returns the test for yamlfile.Options.IsUnread, for an object of some kind. Manifests are full of
// ${NAME} that a shell or another tool is meant to fill, and only one in a field that is read needs a value.
func UnreadFields(kind schema.GroupVersionKind) func(path []string) bool {
	_, isLimit := SourceKind(kind)
	load := workload.KindOf(kind)
	// The fields of a custom workload that are read get a pass of their own, in Object.Only.
	isRead := isLimit || profile.Kind.Is(kind) || readKinds.Has(kind.Kind) || (load != nil && load.IsBuiltIn())
	return func(path []string) bool {
		switch {
		case len(path) == 2 && path[0] == "metadata":
			return false
		case kind.Kind == "Namespace":
			// A cluster quota may select a namespace by any annotation.
			return false
		}
		return !isRead || isUnreadInAnyKind(path)
	}
}

func isUnreadInAnyKind(path []string) bool {
	if n := len(path); n >= 3 && path[n-3] == "metadata" && path[n-2] == "annotations" {
		key := path[n-1]
		return !IsPlatformKey(key) && !strings.HasPrefix(key, "quotamark/") && !strings.Contains(key, "storage")
	}
	// These are maps whose keys are the user's, and so may equal the name of a field.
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
