package source

import (
	resourceapi "k8s.io/api/resource/v1"

	"github.com/quotamark/quotamark/internal/dra"
	"github.com/quotamark/quotamark/internal/platforms"
)

// deviceClasses sets no limit itself. It says which devices the keys of a quota count.
var deviceClasses = source{
	name: "dra",
	kinds: []Kind{builtIn[resourceapi.DeviceClass](platforms.Kind{
		Group: resourceapi.GroupName, Name: "DeviceClass", Plural: "deviceclasses", Versions: []string{"v1"},
	})},
	optional: true,
	add: func(r *Reading, in found) {
		r.DeviceClasses, r.noClasses = platforms.OfType[*resourceapi.DeviceClass](in.objects), in.denied
		for _, class := range r.DeviceClasses {
			r.note(dra.CheckClass(class))
		}
	},
}
