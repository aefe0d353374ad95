// Command quotamark-sim runs scenarios with simulated nodes, either on a real Kubernetes control plane or in virtual
// time.
package main

import (
	"os"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/quotamark/quotamark/internal/cli"
	"github.com/quotamark/quotamark/simulator/component"
)

func main() {
	// A live run starts this same binary as etcd, the kubelet and so on. In such a process, this call does not return.
	component.Main()
	os.Exit(cli.Main(newRoot()))
}

// newRoot returns the root command, with its subcommands.
func newRoot() *cobra.Command {
	// Kubernetes registers flags of its own globally, which cobra would adopt.
	pflag.CommandLine = pflag.NewFlagSet("quotamark-sim", pflag.ContinueOnError)
	root := &cobra.Command{
		Use:   "quotamark-sim",
		Short: "See how a multi-tenant cluster will scale, before paying for one",
		Long: `Quotamark-sim runs your manifests on a real Kubernetes control plane, with simulated
nodes that an autoscaler adds as far as the tenants' quotas allow. Its virtual engine
simulates the same files, or a month of your own jobs, in seconds.

Exit codes: 0 passed, 1 a failed run or expectation, 2 bad input.`,
	}
	root.AddCommand(newDemo(), newInit(), newImport(), newRun(), newSweep(), newOptimize(), newCompare(), newUp())
	return root
}
