package controlplane

import "github.com/quotamark/quotamark/simulator/internal/process"

// StartKwok brings the Nodes of the kwok backend, and their pods, to life.
func (c *ControlPlane) StartKwok() error {
	// A lease is renewed four times in its life, which is within the controller manager's grace.
	_, err := c.sandbox.Start(process.Spec{Name: "kwok", Component: "kwok", Vital: true, Env: thrifty, Args: []string{"--kubeconfig=" + c.Kubeconfig, "--lease-seconds=480"}})
	return err
}
