package source

import (
	resourceapi "k8s.io/api/resource/v1"

	"github.com/quotamark/quotamark/internal/dra"
	"github.com/quotamark/quotamark/internal/platforms"
)

// deviceClasses reads the DeviceClasses. They set no limit, but define which devices a quota's keys count.
var deviceClasses = source{
	name: "dra",
	kinds: []Kind{builtIn[resourceapi.DeviceClass](platforms.Kind{
		Group: resourceapi.GroupName, Name: "DeviceClass", Plural: "deviceclasses", Versions: []string{"v1"},
	})},
	optional: true,
	add: func(r *Reading, in input) {
		r.DeviceClasses = platforms.OfType[*resourceapi.DeviceClass](in.objects)
		r.deviceClassesErr = in.denied
		for _, class := range r.DeviceClasses {
			r.addProblems(dra.CheckClass(class))
		}
	},
}
