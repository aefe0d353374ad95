package support

import (
	"cmp"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/kubernetes/scheme"

	"github.com/quotamark/quotamark/internal/queues"
	"github.com/quotamark/quotamark/internal/yamlfile"
)

// guessLoss guesses what is lost by ignoring an object of a kind that the table lacks: its pods, its limits, or a known
// kind in an unsupported version. It returns "" if the object seems to be none of those.
func (o *object) guessLoss() (loss string) {
	switch {
	case isOtherVersion(o.GroupVersionKind):
		return "the object is left out"
	case scheme.Scheme.Recognizes(o.GroupVersionKind), o.Kind == "CustomResourceDefinition":
		return ""
	case o.Text("metadata", "labels", queues.QueueLabel) != "":
		return noPods
	}
	inspect := func(fields *yamlfile.Document) bool {
		if isContainer(fields) {
			loss = noPods
		} else if hasLimits(fields) {
			loss = cmp.Or(loss, noLimits)
		}
		return true
	}
	inspect(o.Document())
	for key, value := range o.Document().Entries {
		if key != "status" && key != "metadata" {
			walk(value, inspect)
		}
	}
	return loss
}

// isOtherVersion reports whether an unlisted kind is another version of a listed one: the table has its name, and
// either the group is the same or the given one is built in, such as extensions.
func isOtherVersion(kind schema.GroupVersionKind) bool {
	for row := range rows {
		for _, listed := range row.Kinds {
			isSameGroup := listed.Group == kind.Group || !strings.Contains(kind.Group, ".")
			if row.isAboutKinds() && !row.OnlyOwned && listed.Name == kind.Kind && isSameGroup {
				return true
			}
		}
	}
	return false
}

// isContainer reports whether a map looks like a container or a pod spec, by the fields that most kinds use for one.
func isContainer(fields *yamlfile.Document) bool {
	return fields.Text("image") != "" || fields.Field("containers", "0") != nil ||
		fields.Field("resources", "requests", "cpu") != nil
}

// hasLimits reports whether a map looks like a quota or a limit range, or embeds objects that may be one.
func hasLimits(fields *yamlfile.Document) bool {
	return fields.Field("objects", "0", "kind") != nil ||
		slices.ContainsFunc([]string{"hard", "limits", "resourceQuotaSpec"}, func(key string) bool {
			value := fields.Field(key)
			return value != nil && (value.IsMap() || (value.Field("0") != nil && value.Field("0").IsMap()))
		})
}
