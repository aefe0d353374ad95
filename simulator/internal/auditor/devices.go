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

const devicesSuffix = ".deviceclass.resource.k8s.io/devices"

// deviceClass is what a DeviceClass's devices count as.
type deviceClass struct {
	extendedResource corev1.ResourceName
	// takesAll is set if it surely selects every device of the driver that has its name.
	takesAll bool
}

func (a *Auditor) onDeviceClass(c change[*resourceapi.DeviceClass]) {
	class := deviceClass{corev1.ResourceName(ptr.Deref(c.object.Spec.ExtendedResourceName, "")), true}
	for _, selector := range c.object.Spec.Selectors {
		expression := ptr.Deref(selector.CEL, resourceapi.CELDeviceSelector{}).Expression
		class.takesAll = class.takesAll && !strings.Contains(expression, "productName")
	}
	a.deviceClasses.record(c.object.Name, unlessGone(c.gone, class), a.untilNow(c.since))
}

// onClaim keeps only the requests that have no alternatives, since just those are sure to be charged.
func (a *Auditor) onClaim(c change[*resourceapi.ResourceClaim]) {
	byClass := map[string]int64{}
	for _, request := range c.object.Spec.Devices.Requests {
		if request.Exactly != nil {
			byClass[request.Exactly.DeviceClassName] += max(request.Exactly.Count, 1)
		}
	}
	a.claims.record(klog.KObj(c.object).String(), unlessGone(c.gone, byClass), a.untilNow(c.since))
}

// addDevices counts some devices of a class under each name that they had throughout.
func (e *evidence) addDevices(to amounts, class string, count int64) {
	to[corev1.ResourceName(class+devicesSuffix)] += count
	if known := e.deviceClasses.constant(class, e.quotaTime); known != nil && known.extendedResource != "" {
		to[known.extendedResource] += count
	}
}

// devicesOf is what the devices of a group's node surely count as.
func (e *evidence) devicesOf(group *nodegroup.Spec) amounts {
	devices := amounts{}
	if class := e.deviceClasses.constant(group.Devices.Driver, e.quotaTime); class != nil && class.takesAll {
		e.addDevices(devices, group.Devices.Driver, int64(group.Devices.Count))
	}
	return devices
}

// mayOffer is all that a pod may be able to request of a group's node.
func (e *evidence) mayOffer(group *nodegroup.Spec) amounts {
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

// claimsOf names the claims that were made for a pod alone, and those that it may share.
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

// claimed adds up those of some claims that existed throughout.
func (e *evidence) claimed(claims ...string) amounts {
	devices := amounts{}
	for _, key := range claims {
		for class, count := range ptr.Deref(e.claims.constant(key, e.podTime), nil) {
			e.addDevices(devices, class, count)
		}
	}
	return devices
}
