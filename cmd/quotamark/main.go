// Command quotamark serves the cloud provider to cluster-autoscaler, and shows how far its node groups can grow.
package main

import (
	"flag"
	"os"

	"github.com/spf13/cobra"
	"k8s.io/klog/v2"

	"github.com/quotamark/quotamark/internal/cli"
)

func main() {
	code := cli.Main(newRoot())
	klog.Flush()
	os.Exit(code)
}

// newRoot returns the root command, with its subcommands and klog's flag -v.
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
