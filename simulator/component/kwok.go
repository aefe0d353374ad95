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

// newKwokCommand returns the command that runs KWOK's controllers for the nodes of the kwok backend.
func newKwokCommand() *cobra.Command {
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

// runKwok connects KWOK's controllers to the cluster, and runs them until ctx ends.
func runKwok(ctx context.Context, kubeconfig string, config controllers.Config) error {
	restConfig, err := clientcmd.BuildConfigFromFlags("", kubeconfig)
	if err != nil {
		return err
	}
	restConfig.ContentType = runtime.ContentTypeProtobuf
	restConfig.QPS = -1
	client, err := kubernetes.NewForConfig(restConfig)
	if err != nil {
		return err
	}
	config.TypedClient = client
	config.RESTClient = client.RESTClient()
	config.RESTMapper = restmapper.NewDeferredDiscoveryRESTMapper(memory.NewMemCacheClient(client.Discovery()))
	config.DynamicClient, err = dynamic.NewForConfig(restConfig)
	if err != nil {
		return err
	}
	config.LocalStages, err = kwokStages()
	if err != nil {
		return err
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

// failDeletedPod is a KWOK stage that ends a deleted pod as a kubelet would, if a finalizer keeps it. A Job with a
// podFailurePolicy removes its finalizer and replaces the pod only then. The weight puts it before the deletion's
// stage.
const failDeletedPod = `
apiVersion: kwok.x-k8s.io/v1alpha1
kind: Stage
metadata: {name: pod-fail-deleted}
spec:
  resourceRef: {apiGroup: v1, kind: Pod}
  weight: 1
  selector:
    matchExpressions:
    - {key: .metadata.deletionTimestamp, operator: Exists}
    - {key: .metadata.finalizers, operator: Exists}
    - {key: .status.phase, operator: In, values: [Pending, Running]}
  next:
    statusTemplate: "phase: Failed"
`

// kwokStages returns the stages that make nodes and pods ready, and that finish the deletion of pods.
// KWOK's stage that completes the pods of Jobs is left out, because the scenario says when they end.
func kwokStages() (map[internalversion.StageResourceRef][]*internalversion.Stage, error) {
	stages := map[internalversion.StageResourceRef][]*internalversion.Stage{}
	texts := []string{nodestages.DefaultNodeInit, podstages.DefaultPodReady, failDeletedPod, podstages.DefaultPodDelete}
	for _, text := range texts {
		stage, err := kwokconfig.UnmarshalWithType[*internalversion.Stage](text)
		if err != nil {
			return nil, err
		}
		stages[stage.Spec.ResourceRef] = append(stages[stage.Spec.ResourceRef], stage)
	}
	return stages, nil
}
