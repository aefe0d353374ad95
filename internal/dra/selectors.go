package dra

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"sync"

	resourceapi "k8s.io/api/resource/v1"
	"k8s.io/dynamic-resource-allocation/cel"
)

// CEL returns the process's cache of compiled selectors, which is safe for concurrent use.
var CEL = sync.OnceValue(func() *cel.Cache { return cel.NewCache(1000, cel.Features{}) })

// CheckClass compiles a class's selectors, and returns an error for the first that does not compile.
func CheckClass(class *resourceapi.DeviceClass) error {
	for i, selector := range class.Spec.Selectors {
		if selector.CEL == nil {
			continue
		}
		if err := CEL().GetOrCompile(selector.CEL.Expression).Error; err != nil {
			cause, _, _ := strings.Cut(err.Error(), "\n")
			return fmt.Errorf("DeviceClass %s: spec.selectors[%d].cel.expression: %s", class.Name, i, cause)
		}
	}
	return nil
}

// selects reports whether a device matches all selectors of a class. A selector that does not compile counts as
// matching, so that the quotas on the class still hold. One that fails on the device, as on a missing attribute, does
// not match, since the scheduler would not allocate that device either.
func selects(class *resourceapi.DeviceClass, driver string, device *resourceapi.Device) bool {
	input := cel.Device{Driver: driver, Attributes: device.Attributes, Capacity: device.Capacity}
	return !slices.ContainsFunc(class.Spec.Selectors, func(selector resourceapi.DeviceSelector) bool {
		if selector.CEL == nil {
			return false
		}
		compiled := CEL().GetOrCompile(selector.CEL.Expression)
		if compiled.Error != nil {
			return false
		}
		matches, _, err := compiled.DeviceMatches(context.Background(), input)
		return err != nil || !matches
	})
}
