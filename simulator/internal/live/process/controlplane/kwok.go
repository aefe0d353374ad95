package controlplane

// StartKwok starts KWOK, which makes the kwok backend's Nodes Ready and their pods Running.
func (c *ControlPlane) StartKwok() error {
	// KWOK renews a lease four times per duration, which stays within --node-monitor-grace-period.
	_, err := c.startComponent("kwok", "--kubeconfig="+c.Kubeconfig, "--lease-seconds=480")
	return err
}
