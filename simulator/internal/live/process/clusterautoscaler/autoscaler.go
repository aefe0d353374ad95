// Package clusterautoscaler runs a real cluster-autoscaler against the simulated cluster.
package clusterautoscaler

import (
	"bufio"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/kubernetes"

	"github.com/quotamark/quotamark/builder"
	"github.com/quotamark/quotamark/cloudprovider"
	"github.com/quotamark/quotamark/simulator/internal/live/process"
)

// Config says how to run it.
type Config struct {
	Path  string
	Flags []string
	// StockTimers leaves it its own defaults.
	StockTimers bool
	// Namespace is where it keeps its status.
	Kubeconfig, Namespace string
	Client                kubernetes.Interface
	// Address is the provider's, for externalgrpc. If Provider is set, the compiled-in one is used instead.
	Address  string
	Provider *builder.Config
	// OnRefusal is called when the compiled-in provider refuses, and OnBackoff when a group is backed off.
	OnRefusal, OnBackoff func(group, why string)
	// OnFailing is called with the reason when its loop keeps failing, and with "" when it has recovered.
	OnFailing func(why string)
}

// Find returns the absolute path of a program.
func Find(path string) (string, error) {
	if _, err := os.Stat(path); err == nil && !filepath.IsAbs(path) {
		path = "./" + path
	}
	found, err := exec.LookPath(path)
	if err != nil {
		return "", err
	}
	return filepath.Abs(found)
}

// shortTimers cuts the waits that make sense only for real machines. A scenario's flags override these.
var shortTimers = []string{
	"--scale-down-delay-after-failure=5s", "--scale-down-unready-time=1m",
	"--node-delete-delay-after-taint=1s", "--max-scale-down-parallelism=100", "--max-drain-parallelism=10",
	// This ends the wait for new pods to age, which is 30 s for GPU pods, and for the
	// scheduler to turn each pod of a burst away.
	"--bypassed-scheduler-names=default-scheduler",
}

// Start returns once the autoscaler's loop runs. stop, if not nil, ends it.
func Start(ctx context.Context, sandbox *process.Sandbox, config Config) (stop func(), err error) {
	provider, settings := "externalgrpc", fmt.Appendf(nil, "address: %q\n", config.Address)
	if config.Provider != nil {
		provider = cloudprovider.Name
		if settings, err = json.Marshal(config.Provider); err != nil {
			return nil, err
		}
	}
	settingsFile := filepath.Join(sandbox.Dir, "cloud-config.yaml")
	if err := os.WriteFile(settingsFile, settings, 0o600); err != nil {
		return nil, err
	}
	port, err := process.FreePort()
	if err != nil {
		return nil, err
	}
	address := fmt.Sprint("127.0.0.1:", port)
	// These come last, so that no scenario can point it elsewhere or open its port to the network.
	fixed := []string{
		"--cloud-provider=" + provider, "--cloud-config=" + settingsFile,
		"--kubeconfig=" + config.Kubeconfig, "--kubernetes=",
		"--namespace=" + config.Namespace, "--address=" + address, "--leader-elect=false",
	}
	args := []string{"--kube-client-qps=200", "--kube-client-burst=400", "--v=1"}
	if !config.StockTimers {
		args = append(args, shortTimers...)
	}
	args = slices.Concat(args, config.Flags, fixed)
	child, err := sandbox.Start(process.Spec{Name: "cluster-autoscaler", Path: config.Path, Args: args, Vital: true})
	if err != nil {
		return nil, err
	}
	log, err := os.Open(child.Log())
	if err != nil {
		return child.Kill, err
	}
	var lastError atomic.Pointer[string]
	go config.follow(ctx, log, &lastError)
	go config.followHealth(ctx, address, func() string {
		if text := lastError.Load(); text != nil {
			return "; the last error in its log is: " + *text
		}
		return ", and its log has no error"
	})

	isRunning := func(ctx context.Context) (bool, error) {
		configMaps := config.Client.CoreV1().ConfigMaps(config.Namespace)
		status, err := configMaps.Get(ctx, "cluster-autoscaler-status", metav1.GetOptions{})
		return err == nil && strings.Contains(status.Data["status"], "autoscalerStatus: Running"), nil
	}
	// A scenario may have turned the status ConfigMap off, so a timeout is not an error.
	_ = wait.PollUntilContextTimeout(ctx, 200*time.Millisecond, 30*time.Second, true, isRunning)
	return child.Kill, context.Cause(ctx)
}

// Its log is the one place that has every backoff. The status shows only those that outlast a scan.
var (
	backoffLine = regexp.MustCompile(`Disabling scale-up for node group (\S+) until [^;]*; (.*)`)
	refusalLine = regexp.MustCompile(`"Refused a scale-up" group="([^"]+)" nodes=\d+ reason=(".*")`)
	errorLine   = regexp.MustCompile(`^E\d{4} [^\]]*\] (.{1,400})`)
)

func (c *Config) follow(ctx context.Context, log io.ReadCloser, lastError *atomic.Pointer[string]) {
	defer func() { _ = log.Close() }()
	reader, line := bufio.NewReader(log), ""
	for ctx.Err() == nil {
		part, err := reader.ReadString('\n')
		line += part
		if err != nil {
			time.Sleep(50 * time.Millisecond)
			continue
		}
		if m := backoffLine.FindStringSubmatch(line); m != nil {
			c.OnBackoff(m[1], m[2])
		} else if m := refusalLine.FindStringSubmatch(line); m != nil {
			why, _ := strconv.Unquote(m[2]) // klog has quoted it
			c.OnRefusal(m[1], why)
		} else if m := errorLine.FindStringSubmatch(line); m != nil {
			lastError.Store(&m[1])
		}
		line = ""
	}
}
