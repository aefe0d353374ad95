package auditor

import (
	"maps"
	"strings"

	corev1 "k8s.io/api/core/v1"
	resourceapi "k8s.io/api/resource/v1"
	"k8s.io/klog/v2"
	"k8s.io/utils/ptr"

	"github.com/quotamark/quotamark/nodegroup"
)

// devicesSuffix follows a DeviceClass's name in the quota key for its devices.
const devicesSuffix = ".deviceclass.resource.k8s.io/devices"

// deviceClass is what the auditor keeps of a DeviceClass.
type deviceClass struct {
	// extendedResource is the extended resource that its devices also count as, if any.
	extendedResource corev1.ResourceName
	// selectsAll is set if it surely selects every device of the driver that has its name.
	selectsAll bool
}

func (a *Auditor) onDeviceClass(c change[*resourceapi.DeviceClass]) {
	class := deviceClass{corev1.ResourceName(ptr.Deref(c.object.Spec.ExtendedResourceName, "")), true}
	for _, selector := range c.object.Spec.Selectors {
		expression := ptr.Deref(selector.CEL, resourceapi.CELDeviceSelector{}).Expression
		class.selectsAll = class.selectsAll && !strings.Contains(expression, "productName")
	}
	a.deviceClasses.record(c.object.Name, unlessGone(c.gone, class), a.noteChange(c.since))
}

// onClaim records how many devices of each class a claim requests. It ignores requests that have alternatives, since
// no one class is sure to be charged for them.
func (a *Auditor) onClaim(c change[*resourceapi.ResourceClaim]) {
	byClass := map[string]int64{}
	for _, request := range c.object.Spec.Devices.Requests {
		if request.Exactly != nil {
			byClass[request.Exactly.DeviceClassName] += max(request.Exactly.Count, 1)
		}
	}
	a.claims.record(klog.KObj(c.object).String(), unlessGone(c.gone, byClass), a.noteChange(c.since))
}

// addDevices adds devices of a class under the class's quota key and, if it surely had one, under its extended
// resource.
func (e *evidence) addDevices(to amounts, class string, count int64) {
	to[corev1.ResourceName(class+devicesSuffix)] += count
	if known := e.deviceClasses.constant(class, e.quotaTime); known != nil && known.extendedResource != "" {
		to[known.extendedResource] += count
	}
}

// devicesOf returns what the DRA devices of a group's node are surely charged as.
func (e *evidence) devicesOf(group *nodegroup.Spec) amounts {
	devices := amounts{}
	if class := e.deviceClasses.constant(group.Devices.Driver, e.quotaTime); class != nil && class.selectsAll {
		e.addDevices(devices, group.Devices.Driver, int64(group.Devices.Count))
	}
	return devices
}

// maxOffered returns all that a pod may be able to request of a group's node, as a map that the caller may change. It
// assumes that every DeviceClass selects the group's devices.
func (e *evidence) maxOffered(group *nodegroup.Spec) amounts {
	size := maps.Clone(e.templateOf(group).size)
	for class := range e.deviceClasses {
		for _, known := range e.deviceClasses.during(class, e.quotaTime) {
			if known != nil && group.Devices.Count > 0 {
				size[known.extendedResource] = int64(group.Devices.Count)
				size[corev1.ResourceName(resourceapi.ResourceDeviceClassPrefix+class)] = int64(group.Devices.Count)
			}
		}
	}
	return size
}

// claimsOf returns the keys of the claims that were created for this pod alone, and of those that it may share.
func (p *pod) claimsOf() (own, named []string) {
	for _, status := range p.Status.ResourceClaimStatuses {
		own = append(own, p.Namespace+"/"+ptr.Deref(status.ResourceClaimName, ""))
	}
	for _, claim := range p.Spec.ResourceClaims {
		if claim.ResourceClaimName != nil {
			named = append(named, p.Namespace+"/"+*claim.ResourceClaimName)
		}
	}
	return own, named
}

// claimedDevices adds up the devices that the given claims request. It skips a claim that did not exist unchanged
// throughout.
func (e *evidence) claimedDevices(claims ...string) amounts {
	devices := amounts{}
	for _, key := range claims {
		for class, count := range ptr.Deref(e.claims.constant(key, e.podTime), nil) {
			e.addDevices(devices, class, count)
		}
	}
	return devices
}
