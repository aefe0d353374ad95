package component

import (
	"context"

	"github.com/spf13/cobra"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/discovery/cached/memory"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/restmapper"
	"k8s.io/client-go/tools/clientcmd"
	"k8s.io/utils/clock"
	nodestages "sigs.k8s.io/kwok/kustomize/stage/node/fast"
	podstages "sigs.k8s.io/kwok/kustomize/stage/pod/fast"
	"sigs.k8s.io/kwok/pkg/apis/internalversion"
	kwokconfig "sigs.k8s.io/kwok/pkg/config"
	"sigs.k8s.io/kwok/pkg/kwok/controllers"

	"github.com/quotamark/quotamark/nodegroup/kwok"
)

func newKwok() *cobra.Command {
	var (
		kubeconfig string
		config     = controllers.Config{
			Clock: clock.RealClock{}, ID: "quotamark-sim", CIDR: "10.128.0.1/10",
			ManageNodesWithAnnotationSelector: kwok.Annotation + "=" + kwok.AnnotationValue,
			PodPlayStageParallelism:           8,
			NodePlayStageParallelism:          8,
			NodeLeaseParallelism:              8,
			PodsOnNodeSyncParallelism:         2,
		}
	)
	cmd := &cobra.Command{
		Use:  "kwok",
		RunE: func(cmd *cobra.Command, _ []string) error { return runKwok(cmd.Context(), kubeconfig, config) },
	}
	cmd.Flags().StringVar(&kubeconfig, "kubeconfig", "", "")
	cmd.Flags().StringVar(&config.ManageNodesWithLabelSelector, "selector", "", "")
	cmd.Flags().UintVar(&config.NodeLeaseDurationSeconds, "lease-seconds", 40, "")
	return cmd
}

func runKwok(ctx context.Context, kubeconfig string, config controllers.Config) error {
	rest, err := clientcmd.BuildConfigFromFlags("", kubeconfig)
	if err != nil {
		return err
	}
	rest.ContentType, rest.QPS = runtime.ContentTypeProtobuf, -1
	client, err := kubernetes.NewForConfig(rest)
	if err != nil {
		return err
	}
	config.TypedClient, config.RESTClient = client, client.RESTClient()
	config.RESTMapper = restmapper.NewDeferredDiscoveryRESTMapper(memory.NewMemCacheClient(client.Discovery()))
	if config.DynamicClient, err = dynamic.NewForConfig(rest); err != nil {
		return err
	}
	// KWOK's own stage that completes Jobs is left out: the scenario says when they end.
	config.LocalStages = map[internalversion.StageResourceRef][]*internalversion.Stage{}
	for _, text := range []string{nodestages.DefaultNodeInit, podstages.DefaultPodReady, podstages.DefaultPodDelete} {
		stage, err := kwokconfig.UnmarshalWithType[*internalversion.Stage](text)
		if err != nil {
			return err
		}
		config.LocalStages[stage.Spec.ResourceRef] = append(config.LocalStages[stage.Spec.ResourceRef], stage)
	}
	controller, err := controllers.NewController(config)
	if err != nil {
		return err
	}
	if err := controller.Start(ctx); err != nil {
		return err
	}
	<-ctx.Done()
	return nil
}
