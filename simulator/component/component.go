package component

import (
	"fmt"
	"os"

	"github.com/spf13/cobra"
	"k8s.io/component-base/cli"
	apiserver "k8s.io/kubernetes/cmd/kube-apiserver/app"
	controllermanager "k8s.io/kubernetes/cmd/kube-controller-manager/app"
	scheduler "k8s.io/kubernetes/cmd/kube-scheduler/app"

	"github.com/quotamark/quotamark/simulator/internal/live/process"
)

// Main runs a component and exits, if the simulator started this process as
// one. Otherwise it returns at once.
func Main() {
	if len(os.Args) < 3 || os.Args[1] != process.ComponentArg {
		return
	}
	stampVersion()
	commands := map[string]func() *cobra.Command{
		"janitor":                 newJanitorCommand,
		"etcd":                    newEtcdCommand,
		"kube-apiserver":          apiserver.NewAPIServerCommand,
		"kube-controller-manager": controllermanager.NewControllerManagerCommand,
		"kube-scheduler":          func() *cobra.Command { return scheduler.NewSchedulerCommand() },
		"kwok":                    newKwokCommand,
		"hollow-kubelet":          newKubeletCommand,
	}
	newCommand := commands[os.Args[2]]
	if newCommand == nil {
		fmt.Fprintf(os.Stderr, "unknown component %q\n", os.Args[2])
		os.Exit(2)
	}
	command := newCommand()
	command.SetArgs(os.Args[3:])
	os.Exit(cli.Run(command))
}

// newJanitorCommand returns the command that removes a run's temporary directory once the simulator has exited.
func newJanitorCommand() *cobra.Command {
	return &cobra.Command{
		Use:  "janitor DIR",
		Args: cobra.ExactArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error { return process.RunJanitor(cmd.InOrStdin(), args[0]) },
	}
}
