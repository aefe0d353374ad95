package main

import (
	"github.com/spf13/cobra"

	"github.com/quotamark/quotamark/builder"
	"github.com/quotamark/quotamark/internal/cli"
)

// configFlags holds the flags that serve and plan share: those that define the node groups and select the clusters.
type configFlags struct {
	path, kubeconfig, hostKubeconfig string
	nodes                            []string
	vars                             cli.Vars
}

// addTo registers the flags on a command.
func (f *configFlags) addTo(cmd *cobra.Command) {
	f.vars = cli.Vars{}
	flags := cmd.Flags()
	flags.StringVar(&f.path, "config", "", "the configuration `FILE`")
	flags.StringArrayVar(&f.nodes, "nodes", nil,
		"add a shared group of stock hollow nodes, as `MIN:MAX:NAME` (repeatable)")
	flags.Var(f.vars, "var", "set the variable ${NAME} in the files (repeatable)")
	flags.StringVar(&f.kubeconfig, "kubeconfig", "",
		"the kubeconfig `FILE` of the cluster under test (default: cluster.kubeconfig, then as kubectl)")
	flags.StringVar(&f.hostKubeconfig, "host-kubeconfig", "",
		"the kubeconfig `FILE` of the cluster that runs the hollow nodes' pods "+
			"(default: host.kubeconfig, then the cluster under test)")
	cobra.CheckErr(cmd.MarkFlagFilename("config", "yaml", "yml", "json"))
}

// load reads the configuration file, and adds the groups given with --nodes.
func (f *configFlags) load() (*builder.Config, error) {
	return builder.Load(f.path, f.vars, f.nodes...)
}

// loadLive loads the configuration for use with a cluster. It applies the kubeconfig flags, and checks that the
// kubeconfigs can be read, so that a bad one counts as bad input.
func (f *configFlags) loadLive() (*builder.Config, error) {
	config, err := f.load()
	if err != nil {
		return nil, err
	}
	config.Cluster.UseKubeconfig(f.kubeconfig)
	config.Host.UseKubeconfig(f.hostKubeconfig)
	_, _, err = config.Endpoints()
	return config, err
}
