// Command quotamark serves the provider to cluster-autoscaler, and shows how far
// its groups can grow.
package main

import (
	"flag"
	"os"

	"github.com/spf13/cobra"
	"k8s.io/klog/v2"

	"github.com/quotamark/quotamark/builder"
	"github.com/quotamark/quotamark/internal/cli"
)

func main() {
	code := cli.Main(newRoot())
	klog.Flush()
	os.Exit(code)
}

func newRoot() *cobra.Command {
	root := &cobra.Command{
		Use:   "quotamark",
		Short: "A cluster-autoscaler provider of hollow nodes that keeps tenants within their quotas",
		Long: `Quotamark is a cluster-autoscaler cloud provider. Its nodes are simulated, and a
quota guard stands in front of every scale-up.

Exit codes: 0 done, 1 failed, 2 bad input.`,
	}
	logging := flag.NewFlagSet("klog", flag.ContinueOnError)
	klog.InitFlags(logging)
	root.PersistentFlags().AddGoFlag(logging.Lookup("v"))
	// The log quotes users' files, so it goes through the command's writer, which escapes control characters.
	cobra.CheckErr(logging.Parse([]string{"-logtostderr=false", "-one_output", "-stderrthreshold=FATAL"}))
	root.PersistentPreRun = func(cmd *cobra.Command, _ []string) { klog.SetOutput(cmd.ErrOrStderr()) }
	root.AddCommand(newServe(), newPlan())
	return root
}

// configFlags are the flags that say which groups there are, and where.
type configFlags struct {
	path, kubeconfig, hostKubeconfig string
	nodes                            []string
	vars                             cli.Vars
}

func (f *configFlags) addTo(cmd *cobra.Command) {
	f.vars = cli.Vars{}
	flags := cmd.Flags()
	flags.StringVar(&f.path, "config", "", "the configuration `FILE`")
	flags.StringArrayVar(&f.nodes, "nodes", nil,
		"add a shared group of stock hollow nodes, as `MIN:MAX:NAME` (repeatable)")
	flags.Var(f.vars, "var", "fill ${NAME} in the files (repeatable)")
	flags.StringVar(&f.kubeconfig, "kubeconfig", "",
		"the kubeconfig `FILE` of the cluster under test (default: cluster.kubeconfig, then as kubectl)")
	flags.StringVar(&f.hostKubeconfig, "host-kubeconfig", "",
		"the kubeconfig `FILE` of the cluster that runs the hollow nodes' pods "+
			"(default: host.kubeconfig, then the cluster under test)")
	cobra.CheckErr(cmd.MarkFlagFilename("config", "yaml", "yml", "json"))
}

func (f *configFlags) load() (*builder.Config, error) {
	return builder.Load(f.path, f.vars, f.nodes...)
}

// loadLive also makes sure that the kubeconfigs can be read.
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
