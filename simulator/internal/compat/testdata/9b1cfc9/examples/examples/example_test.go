package examples_test

import (
	"fmt"
	"os"

	"github.com/quotamark/quotamark/examples"
)

func ExampleWrite() {
	dir, err := os.MkdirTemp("", "starter")
	if err != nil {
		panic(err)
	}
	defer func() { _ = os.RemoveAll(dir) }()
	fmt.Println(examples.Write("starter", dir))
	fmt.Println(os.IsExist(examples.Write("starter", dir)))
	// Output:
	// <nil>
	// true
}
