// Package controlplane starts a real etcd, API server, controller manager and
// scheduler as children of a sandbox, reachable only from this machine.
package controlplane

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"
	configv1 "k8s.io/kube-scheduler/config/v1"

	"github.com/quotamark/quotamark/simulator/internal/live/process"
)

const (
	etcdSocket    = "etcd:0"
	schedulerFile = "scheduler.yaml"
	startTimeout  = 3 * time.Minute
)

// lessGC is the components' environment. It spends memory to save the CPU time of garbage collection, because CPU is
// the scarcer of the two on a laptop.
var lessGC = []string{"GOGC=200"}

// ControlPlane is a running cluster with no nodes. Closing its sandbox ends it.
type ControlPlane struct {
	// Config and the file at the path Kubeconfig give an administrator's access.
	Config     *rest.Config
	Kubeconfig string
	// Scheduler may be set before StartControllers. Only its profiles, percentageOfNodesToScore and backoff are used.
	Scheduler configv1.KubeSchedulerConfiguration

	sandbox   *process.Sandbox
	port      int
	plugins   []string
	apiServer *process.Child
}

// Start starts etcd and the API server, and returns once the API server is ready. StartControllers starts the rest.
// plugins names admission plugins to enable, beside the default ones.
func Start(ctx context.Context, sandbox *process.Sandbox, plugins ...string) (_ *ControlPlane, err error) {
	c := &ControlPlane{sandbox: sandbox, Kubeconfig: filepath.Join(sandbox.Dir, "kubeconfig")}
	c.plugins = append([]string{"NodeRestriction"}, plugins...)
	etcd := process.Spec{Name: "etcd", Component: "etcd", Args: []string{etcdSocket}, Critical: true}
	if _, err := sandbox.Start(etcd); err != nil {
		return nil, err
	}
	c.Config, err = writeCredentials(sandbox.Dir)
	if err != nil {
		return nil, err
	}
	// Another program may take the port between its choice and its use.
	for range 3 {
		c.port, err = process.FreePort()
		if err != nil {
			return nil, err
		}
		c.Config.Host = fmt.Sprintf("https://127.0.0.1:%d", c.port)
		err = c.startAPIServer(ctx)
		if err == nil || !strings.Contains(err.Error(), "address already in use") {
			break
		}
	}
	if err != nil {
		return nil, err
	}
	return c, WriteKubeconfig(c.Kubeconfig, c.Config)
}

// RestartAPIServer kills the API server and starts another at the same address.
func (c *ControlPlane) RestartAPIServer(ctx context.Context) error {
	c.apiServer.Kill()
	return c.startAPIServer(ctx)
}

// startAPIServer starts kube-apiserver on c.port, and waits until it is ready or a child has died.
func (c *ControlPlane) startAPIServer(ctx context.Context) error {
	client, err := kubernetes.NewForConfig(c.Config)
	if err != nil {
		return err
	}
	c.apiServer, err = c.startComponent("kube-apiserver",
		"--etcd-servers=unix://"+etcdSocket,
		"--bind-address=127.0.0.1", "--advertise-address=127.0.0.1", "--secure-port="+strconv.Itoa(c.port),
		"--tls-cert-file="+certFile, "--tls-private-key-file="+keyFile, "--cert-dir=.",
		"--token-auth-file="+tokenFile, "--anonymous-auth=false", "--authorization-mode=Node,RBAC",
		"--enable-admission-plugins="+strings.Join(c.plugins, ","), "--allow-privileged",
		"--service-account-issuer=https://kubernetes.default.svc",
		"--service-account-key-file="+signingKeyFile, "--service-account-signing-key-file="+signingKeyFile,
		"--service-cluster-ip-range=10.96.0.0/16",
		// A loopback address is not a valid endpoint.
		"--endpoint-reconciler-type=none",
		// No kubelet serves, so kubectl logs must not dial a node's address.
		"--kubelet-preferred-address-types=ExternalDNS",
		"--enable-priority-and-fairness=false", "--max-requests-inflight=0", "--max-mutating-requests-inflight=0",
	)
	if err != nil {
		return err
	}
	isReady := func(ctx context.Context) (bool, error) {
		select {
		case err := <-c.sandbox.Died():
			return false, err
		default:
			request := client.Discovery().RESTClient().Get().AbsPath("/readyz").Timeout(2 * time.Second)
			return request.Do(ctx).Error() == nil, nil
		}
	}
	return wait.PollUntilContextTimeout(ctx, 100*time.Millisecond, startTimeout, false, isReady)
}

// startComponent starts a component whose exit fails the run.
func (c *ControlPlane) startComponent(name string, args ...string) (*process.Child, error) {
	return c.sandbox.Start(process.Spec{Name: name, Component: name, Critical: true, Env: lessGC, Args: args})
}

// StartControllers starts the controller manager and the scheduler. Install CRDs
// first: the garbage collector looks for new ones only every 30 seconds.
func (c *ControlPlane) StartControllers() error {
	config, err := c.schedulerConfig()
	if err != nil {
		return err
	}
	if err := os.WriteFile(filepath.Join(c.sandbox.Dir, schedulerFile), config, 0o600); err != nil {
		return err
	}
	common := []string{"--secure-port=0", "--leader-elect=false"}
	if _, err := c.startComponent("kube-scheduler", append(common, "--config="+schedulerFile)...); err != nil {
		return err
	}
	_, err = c.startComponent("kube-controller-manager", append(common,
		"--kubeconfig="+c.Kubeconfig, "--kube-api-qps=1000", "--kube-api-burst=2000",
		"--root-ca-file="+certFile, "--service-account-private-key-file="+signingKeyFile,
		"--flex-volume-plugin-dir=flexvolume",
		// There is no network to route, and the TTL controller writes to every Node.
		"--controllers=*,-endpoints-controller,-endpointslice-controller,"+
			"-endpointslice-mirroring-controller,-ttl-controller",
		// Under load on a laptop, a late heartbeat is no sign of a dead node.
		"--node-monitor-grace-period=5m",
		"--pvclaimbinder-sync-period=2s",
		// An HPA first acts one period after its creation, which is 15 s by default.
		"--horizontal-pod-autoscaler-sync-period=2s",
	)...)
	return err
}
