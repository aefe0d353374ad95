// Package protos holds the messages and the client of the externalgrpc service,
// for programs that drive a provider as cluster-autoscaler would.
package protos

//go:generate protoc --go_out=paths=source_relative:. --go-grpc_out=paths=source_relative:. externalgrpc.proto
