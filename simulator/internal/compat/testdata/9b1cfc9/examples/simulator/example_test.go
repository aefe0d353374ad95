package simulator_test

import (
	"fmt"
	"strings"

	"github.com/quotamark/quotamark/simulator"
)

// New checks every file, so that an error shows before anything has started.
func ExampleNew() {
	_, err := simulator.New(simulator.Options{Scenario: "../examples/starter", Vars: map[string]string{"GPUS": "many"}})
	fmt.Println(strings.ReplaceAll(err.Error(), "; ", ";\n"))
	// Output:
	// ../examples/starter/tenant.yaml:10: spec.hard.requests.nvidia.com/gpu: "many" is not a quantity;
	// write one such as 2, 500m or 16Gi
}
