// Package externalgrpc serves a provider to a stock cluster-autoscaler, 1.33 to
// 1.36, that runs with --cloud-provider=externalgrpc.
//
// Do not link it into cluster-autoscaler itself: both register the same protobuf
// names, which panics at start.
package externalgrpc
