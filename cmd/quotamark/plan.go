package main

import (
	"context"
	"fmt"
	"io"

	"github.com/spf13/cobra"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/quotamark/quotamark/builder"
	"github.com/quotamark/quotamark/internal/cli"
	"github.com/quotamark/quotamark/internal/manifest"
	"github.com/quotamark/quotamark/internal/plan"
	"github.com/quotamark/quotamark/internal/proxy"
	"github.com/quotamark/quotamark/internal/support"
)

// planFlags holds the flags of quotamark plan.
type planFlags struct {
	configFlags
	files     []string
	namespace string
	output    cli.Output
	strict    bool
}

func newPlan() *cobra.Command {
	var f planFlags
	cmd := &cobra.Command{
		Use:   "plan",
		Short: "Show each group's size, its headroom and what limits it",
		Long: `Show each group's size, its headroom and what limits it. Headroom is how many more
nodes would be granted now. Stranded is quota that is too small for one more node.

With -f the answer comes from files, and no cluster is needed. With -n alone it is a
tenant's own view: the namespace's quotas, and why each of its workloads waits. That needs
no configuration, and only the namespace's view role. Plan changes nothing.`,
		Example: `  # The live cluster
  quotamark plan --config config.yaml

  # Why the workloads of one namespace wait
  quotamark plan -n vision

  # Manifests, with no cluster
  quotamark plan --config config.yaml -f tenants/ -f training.yaml

  # A dump, as JSON
  kubectl get ns,quota,nodes,pods,ds -A -o yaml | quotamark plan --config config.yaml -f - -o json`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			// The command changes nothing, and so has nothing to clean up.
			cli.DieOnInterrupt()
			result, err := f.plan(cmd)
			if err != nil {
				return err
			}
			if err := f.write(cmd.OutOrStdout(), result); err != nil {
				return cli.Failed(err)
			}
			if f.strict {
				return cli.Failed(support.StrictError(result.Unplayed, result.BadInput))
			}
			return nil
		},
	}
	f.addTo(cmd)
	flags := cmd.Flags()
	flags.StringArrayVarP(&f.files, "filename", "f", nil,
		"plan from this `FILE`, folder or - for standard input (repeatable)")
	flags.StringVarP(&f.namespace, "namespace", "n", "default",
		"show only why this `NAMESPACE` waits or, with -f, put the objects that name none in it")
	f.output.AddTo(cmd)
	flags.BoolVar(&f.strict, "strict", false, "exit 1 if anything is not simulated, or a warning is about bad input")
	return cmd
}

// plan computes the plan from the files given with -f or, if there are none, from the live cluster. Failing to read the
// cluster is a failure, and any error in the files is bad input.
func (f *planFlags) plan(cmd *cobra.Command) (*plan.Plan, error) {
	switch {
	case len(f.files) == 0 && cmd.Flags().Changed("namespace"):
		return f.planNamespace(cmd.Context())
	case len(f.files) == 0:
		return f.planLive(cmd.Context())
	}
	config, err := f.load()
	if err != nil {
		return nil, err
	}
	cli.UseMemory(3)
	return plan.Files(config, manifest.Reader{Vars: f.vars, Namespace: f.namespace, Stdin: cmd.InOrStdin()}, f.files)
}

func (f *planFlags) planLive(ctx context.Context) (*plan.Plan, error) {
	config, err := f.loadLive()
	if err == nil && config.Upstream != nil {
		err = proxy.Check(config)
	}
	if err != nil {
		return nil, err
	}
	result, err := plan.Live(ctx, config)
	return result, cli.Failed(err)
}

// planNamespace takes only the cluster's connection from the configuration, if there is one.
func (f *planFlags) planNamespace(ctx context.Context) (_ *plan.Plan, err error) {
	if causes := validation.IsDNS1123Label(f.namespace); len(causes) > 0 {
		return nil, fmt.Errorf("--namespace=%q: %s", f.namespace, causes[0])
	}
	config := &builder.Config{}
	if f.path != "" {
		if config, err = f.load(); err != nil {
			return nil, err
		}
	}
	config.Cluster.UseKubeconfig(f.kubeconfig)
	config.Host = builder.Connection{}
	cluster, _, err := config.Endpoints()
	if err != nil {
		return nil, err
	}
	result, err := plan.Namespace(ctx, cluster.Config, f.namespace)
	return result, cli.Failed(err)
}

// write prints the plan in the format that --output selects.
func (f *planFlags) write(out io.Writer, result *plan.Plan) error {
	if !f.output.IsJSON {
		_, err := io.WriteString(out, result.Text())
		return err
	}
	return result.WriteJSON(out)
}
