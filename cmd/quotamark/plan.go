package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"slices"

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
	files []string
	// base and baseConfig are what the files and the configuration are compared with.
	base       []string
	baseConfig string
	namespace  string
	output     cli.Output
	strict     bool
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

  # What a change to the manifests does
  quotamark plan --config config.yaml -f new/ --base old/

  # A dump, as JSON
  kubectl get ns,quota,nodes,pods,ds -A -o yaml | quotamark plan --config config.yaml -f - -o json`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			// The command changes nothing, and so has nothing to clean up.
			cli.DieOnInterrupt()
			if err := f.checkBase(); err != nil {
				return err
			}
			result, err := f.plan(cmd)
			if err != nil {
				return err
			}
			var shown output = result
			if len(f.base) > 0 || f.baseConfig != "" {
				base, err := f.planBase(cmd)
				if err != nil {
					return err
				}
				shown = result.Since(base)
			}
			if err := f.write(cmd.OutOrStdout(), shown); err != nil {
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
	flags.StringArrayVar(&f.base, "base", nil,
		"show only what differs from the plan of this `FILE` or folder (repeatable)")
	flags.StringVar(&f.baseConfig, "base-config", "", "the configuration `FILE` of that base (default: --config)")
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

// checkBase rejects a base that cannot be compared with the files.
func (f *planFlags) checkBase() error {
	base := f.baseFiles()
	switch {
	case len(f.base) == 0 && f.baseConfig == "":
	case len(f.files) == 0:
		return errors.New("--base and --base-config need -f, with the new files")
	case slices.Contains(f.files, "-") && slices.Contains(base, "-"):
		return errors.New("--base: standard input can be read only once")
	}
	return nil
}

// baseFiles returns the files of the base, which are the new ones if only the configuration has changed.
func (f *planFlags) baseFiles() []string {
	if len(f.base) == 0 {
		return f.files
	}
	return f.base
}

func (f *planFlags) planBase(cmd *cobra.Command) (*plan.Plan, error) {
	base := *f
	base.files, base.path = f.baseFiles(), cmp.Or(f.baseConfig, f.path)
	return base.plan(cmd)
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

// output is a plan, or the changes between two.
type output interface {
	Text() string
	WriteJSON(io.Writer) error
}

// write prints a result in the format that --output selects.
func (f *planFlags) write(out io.Writer, result output) error {
	if !f.output.IsJSON {
		_, err := io.WriteString(out, result.Text())
		return err
	}
	return result.WriteJSON(out)
}
