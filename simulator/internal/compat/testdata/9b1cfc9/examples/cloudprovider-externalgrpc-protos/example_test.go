package protos_test

import (
	"fmt"

	"google.golang.org/protobuf/proto"

	"github.com/quotamark/quotamark/cloudprovider/externalgrpc/protos"
)

func Example() {
	data, err := proto.Marshal(&protos.NodeGroupIncreaseSizeRequest{Id: "g", Delta: 3})
	fmt.Printf("% x %v\n", data, err)
	// Output: 08 03 12 01 67 <nil>
}
