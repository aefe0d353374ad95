apiVersion: v2
name: quotamark
description: A cluster-autoscaler cloud provider with a quota guard, for simulated nodes or in front of a real provider
type: application
version: 0.1.0
