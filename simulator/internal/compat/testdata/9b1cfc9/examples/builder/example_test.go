package builder_test

import (
	"context"
	"errors"
	"fmt"

	"github.com/quotamark/quotamark/builder"
	"github.com/quotamark/quotamark/quotaguard"
)

func ExampleLoad() {
	config, err := builder.Load("../examples/demo/config.yaml", nil, "1:5:pool")
	if err != nil {
		panic(err)
	}
	for _, group := range config.Specs() {
		fmt.Println(group.Name, group.MaxSize, group.Dedicated())
	}
	// Output:
	// vision-v100 20 true
	// pool 5 false
}

// This needs a cluster.
func ExampleStart() {
	config, err := builder.Load("config.yaml", nil)
	if err != nil {
		panic(err)
	}
	provider, err := builder.Start(context.Background(), config, builder.Options{})
	if err != nil {
		panic(err)
	}
	defer func() { _ = provider.Cleanup() }()

	err = provider.NodeGroup("vision-v100").IncreaseSize(context.Background(), 3)
	if refusal, refused := errors.AsType[*quotaguard.RefusalError](err); refused {
		fmt.Println("only", refusal.Fit, "would fit")
	}
}
