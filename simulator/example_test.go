package simulator_test

import (
	"fmt"

	"github.com/quotamark/quotamark/simulator"
)

// New checks every file, so that a fault shows before anything has started.
func ExampleNew() {
	_, err := simulator.New(simulator.Options{Scenario: "../examples/starter", Vars: map[string]string{"GPUS": "many"}})
	fmt.Println(err)
	// Output: ../examples/starter/tenant.yaml:10: spec.hard.requests.nvidia.com/gpu: "many" is not a quantity; write one such as 2, 500m or 16Gi
}
