// Package protos holds the messages and the client of the externalgrpc service,
// for programs that drive a provider as cluster-autoscaler would.
package protos

//go:generate protoc --go_out=. --go_opt=paths=source_relative --go-grpc_out=. --go-grpc_opt=paths=source_relative externalgrpc.proto
