package externalgrpc_test

import (
	"fmt"

	"google.golang.org/grpc"

	"github.com/quotamark/quotamark/cloudprovider"
	"github.com/quotamark/quotamark/cloudprovider/externalgrpc"
)

func ExampleRegister() {
	var provider *cloudprovider.Provider // from builder.Start
	server := grpc.NewServer()
	externalgrpc.Register(server, provider)
	for name, service := range server.GetServiceInfo() {
		fmt.Println(name, len(service.Methods))
	}
	// Output: clusterautoscaler.cloudprovider.v1.externalgrpc.CloudProvider 15
}
