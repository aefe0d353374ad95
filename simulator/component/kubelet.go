package component

import (
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"path/filepath"

	"github.com/spf13/cobra"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
	cliflag "k8s.io/component-base/cli/flag"
	apitest "k8s.io/cri-api/pkg/apis/testing"
	kubeletoptions "k8s.io/kubernetes/cmd/kubelet/app/options"
	kubeletconfig "k8s.io/kubernetes/pkg/kubelet/apis/config"
	cadvisortest "k8s.io/kubernetes/pkg/kubelet/cadvisor/testing"
	"k8s.io/kubernetes/pkg/kubelet/cm"
	"k8s.io/kubernetes/pkg/kubemark"
	utilflag "k8s.io/kubernetes/pkg/util/flag"
)

// newKubeletCommand returns the command that runs a hollow kubelet. It accepts kubemark's flags, so that the arguments
// of a hollow-node pod work unchanged, and ignores those that it does not need.
func newKubeletCommand() *cobra.Command {
	var (
		kubeconfig string
		options    = kubemark.HollowKubeletOptions{NodeLabels: map[string]string{}}
		labels     = cliflag.ConfigurationMap(options.NodeLabels)
		resources  = cliflag.ConfigurationMap{}
	)
	cmd := &cobra.Command{
		Use:                "hollow-kubelet",
		FParseErrWhitelist: cobra.FParseErrWhitelist{UnknownFlags: true},
		RunE: func(cmd *cobra.Command, _ []string) error {
			capacity, err := parseExtendedResources(resources)
			if err != nil {
				return err
			}
			return runKubelet(cmd.Context(), kubeconfig, &options, capacity)
		},
	}
	flags := cmd.Flags()
	flags.StringVar(&kubeconfig, "kubeconfig", "", "")
	flags.StringVar(&options.NodeName, "name", "", "")
	flags.IntVar(&options.MaxPods, "max-pods", 110, "")
	flags.Var(&labels, "node-labels", "")
	flags.Var(&resources, "extended-resources", "")
	flags.Var(utilflag.RegisterWithTaintsVar{Value: &options.RegisterWithTaints}, "register-with-taints", "")
	return cmd
}

// parseExtendedResources converts the value of --extended-resources into a node's capacity.
func parseExtendedResources(resources map[string]string) (corev1.ResourceList, error) {
	capacity := corev1.ResourceList{}
	for name, text := range resources {
		size, err := resource.ParseQuantity(text)
		if err != nil {
			return nil, fmt.Errorf("--extended-resources: %s: %w", name, err)
		}
		capacity[corev1.ResourceName(name)] = size
	}
	return capacity, nil
}

// runKubelet runs a real kubelet on a fake container runtime. It opens no port, and talks only to the API server.
func runKubelet(
	ctx context.Context, kubeconfig string, options *kubemark.HollowKubeletOptions, capacity corev1.ResourceList,
) error {
	config, err := clientcmd.BuildConfigFromFlags("", kubeconfig)
	if err != nil {
		return err
	}
	config.ContentType = runtime.ContentTypeProtobuf
	config.QPS = 50
	config.Burst = 100
	// With a node's own RBAC permissions, NodeRestriction applies as on a real cluster.
	config.Impersonate = rest.ImpersonationConfig{
		UserName: "system:node:" + options.NodeName,
		Groups:   []string{"system:nodes"},
	}
	client, err := kubernetes.NewForConfig(config)
	if err != nil {
		return err
	}
	// Disable DNS, in which the kubelet would look up its own name.
	net.DefaultResolver = &net.Resolver{PreferGo: true, Dial: func(context.Context, string, string) (net.Conn, error) {
		return nil, errors.New("a hollow node has no network")
	}}

	flags, kubelet := kubemark.GetHollowKubeletConfig(options)
	if err := moveToWorkingDirectory(flags, kubelet); err != nil {
		return fmt.Errorf("cannot create the kubelet's root directory: %w", err)
	}
	// By default the kubelet serves an open API on every interface, and touches the host.
	kubelet.EnableServer = false
	kubelet.ReadOnlyPort = 0
	kubelet.HealthzPort = 0
	kubelet.MakeIPTablesUtilChains = false
	kubelet.ResolverConfig = ""
	kubelet.RegistryPullQPS = 0
	containerManager := cm.NewStubContainerManagerWithDevicePluginResource(capacity)
	hollow := kubemark.NewHollowKubelet(flags, kubelet, client, client, &cadvisortest.Fake{NodeName: options.NodeName},
		apitest.NewFakeImageService(), newContainerRuntime(ctx, client), containerManager)
	supportMoreVolumes(hollow.KubeletDeps)
	hollow.Run(ctx)
	return nil
}

// moveToWorkingDirectory replaces the directories that kubemark has created with new ones in the working directory,
// which is removed when the run ends. kubemark's are in /tmp whatever TMPDIR says, and would stay there.
func moveToWorkingDirectory(flags *kubeletoptions.KubeletFlags, kubelet *kubeletconfig.KubeletConfiguration) error {
	if err := os.RemoveAll(flags.RootDirectory); err != nil {
		return err
	}
	// The kubelet creates a socket below its root, and the directory's real path may be too long for that.
	root, err := os.MkdirTemp("/proc/self/cwd", "kubelet-")
	if err != nil {
		return err
	}
	flags.RootDirectory = root
	kubelet.StaticPodPath = filepath.Join(root, "static-pods")
	kubelet.PodLogsDir = filepath.Join(root, "pod-logs")
	return errors.Join(os.Mkdir(kubelet.StaticPodPath, 0o700), os.Mkdir(kubelet.PodLogsDir, 0o700))
}
