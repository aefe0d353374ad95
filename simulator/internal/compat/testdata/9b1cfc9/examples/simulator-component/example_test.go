package component_test

import (
	"fmt"

	"github.com/quotamark/quotamark/simulator/component"
)

func ExampleMain() {
	component.Main()
	fmt.Println("not a child, so the program goes on to simulator.New")
	// Output: not a child, so the program goes on to simulator.New
}
