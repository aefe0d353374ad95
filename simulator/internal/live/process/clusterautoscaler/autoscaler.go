// Package clusterautoscaler runs a real cluster-autoscaler against the simulated cluster.
package clusterautoscaler

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/kubernetes"

	"github.com/quotamark/quotamark/builder"
	"github.com/quotamark/quotamark/cloudprovider"
	"github.com/quotamark/quotamark/internal/yamlfile"
	"github.com/quotamark/quotamark/simulator/internal/autoscaler"
	"github.com/quotamark/quotamark/simulator/internal/live/process"
)

// Config says how to run cluster-autoscaler.
type Config struct {
	// Path is the executable, and Flags are the scenario's flags for it.
	Path  string
	Flags []string
	// StockTimers keeps cluster-autoscaler's default timers, in place of shortTimers.
	StockTimers bool
	// Kubeconfig is the path that it connects with, and Namespace is where it writes its status ConfigMap.
	Kubeconfig, Namespace string
	Client                kubernetes.Interface
	// Address is where externalgrpc reaches the provider.
	Address string
	// Provider, if set, is the configuration of the compiled-in provider, which is then used instead of Address.
	Provider *builder.Config
	// Priorities, if set, is the data of the priority expander's ConfigMap, which it reads from its own namespace.
	Priorities map[string]string
	// OnRefusal is called when the compiled-in provider refuses, and OnBackoff when a group is backed off.
	OnRefusal, OnBackoff func(group, why string)
	// OnWithheld is called when the compiled-in provider grants nodes only because it is observing.
	OnWithheld func(group string, nodes int, why string)
	// OnFailing is called with the reason when its loop keeps failing, and with "" when it has recovered.
	OnFailing func(why string)
}

// shortTimers cuts the waits that make sense only for real machines. A scenario's flags override these.
var shortTimers = []string{
	"--scale-down-delay-after-failure=5s", "--scale-down-unready-time=1m",
	// With this flag, it waits neither for new pods to age (30 s for GPU pods) nor for the scheduler to mark each pod
	// of a burst unschedulable.
	"--bypassed-scheduler-names=default-scheduler",
}

// providerSettings returns the configuration file of a compiled-in provider, which will be written to dir. It writes
// Kueue's Configuration there too, since that may have come from a manifest.
func providerSettings(config builder.Config, dir string) ([]byte, error) {
	if config.Kueue != nil {
		config.KueueConfig = "kueue-config.yaml"
		text := yamlfile.Escape(string(config.Kueue.JSON))
		if err := os.WriteFile(filepath.Join(dir, config.KueueConfig), []byte(text), 0o600); err != nil {
			return nil, err
		}
	}
	return json.Marshal(&config)
}

// Autoscaler is a running cluster-autoscaler.
type Autoscaler struct {
	// MetricsURL is where it serves its metrics.
	MetricsURL string

	config Config
	child  *process.Child
	client *http.Client
	// version and lastError come from its log. They and lastScrape are nil until they are known.
	version, lastError atomic.Pointer[string]
	lastScrape         atomic.Pointer[metrics]
}

// Stop ends the process.
func (a *Autoscaler) Stop() { a.child.Kill() }

// Start runs cluster-autoscaler in the sandbox, and returns once its loop runs or 30 s have passed. If the Autoscaler
// is not nil, the caller must stop it, even after an error.
func Start(ctx context.Context, sandbox *process.Sandbox, config Config) (_ *Autoscaler, err error) {
	provider := "externalgrpc"
	settings := fmt.Appendf(nil, "address: %q\n", config.Address)
	if config.Provider != nil {
		provider = cloudprovider.Name
		settings, err = providerSettings(*config.Provider, sandbox.Dir)
		if err != nil {
			return nil, err
		}
	}
	settingsFile := filepath.Join(sandbox.Dir, "cloud-config.yaml")
	if err := os.WriteFile(settingsFile, settings, 0o600); err != nil {
		return nil, err
	}
	if config.Priorities != nil {
		priorities := &corev1.ConfigMap{Data: config.Priorities}
		priorities.Name = autoscaler.PrioritiesConfigMap
		_, err := config.Client.CoreV1().ConfigMaps(config.Namespace).Create(ctx, priorities, metav1.CreateOptions{})
		if err != nil {
			return nil, err
		}
	}
	port, err := process.FreePort()
	if err != nil {
		return nil, err
	}
	address := fmt.Sprint("127.0.0.1:", port)
	// These come last, so that no scenario can point it elsewhere, open its port to the network or hide a backoff.
	fixed := []string{
		"--cloud-provider=" + provider, "--cloud-config=" + settingsFile,
		"--kubeconfig=" + config.Kubeconfig, "--kubernetes=",
		"--namespace=" + config.Namespace, "--address=" + address, "--leader-elect=false",
		"--logging-format=text",
	}
	args := []string{"--kube-client-qps=200", "--kube-client-burst=400", "--v=1"}
	if !config.StockTimers {
		args = append(args, shortTimers...)
	}
	args = slices.Concat(args, config.Flags, fixed)
	child, err := sandbox.Start(process.Spec{Name: "cluster-autoscaler", Path: config.Path, Args: args, Critical: true})
	if err != nil {
		return nil, err
	}
	a := &Autoscaler{
		MetricsURL: "http://" + address + "/metrics", config: config, child: child,
		// An empty Transport ignores any proxy that the environment sets.
		client: &http.Client{Transport: &http.Transport{}, Timeout: 5 * time.Second},
	}
	log, err := os.Open(child.Log())
	if err != nil {
		return a, err
	}
	go a.followLog(ctx, log)
	go a.followHealth(ctx)

	isRunning := func(ctx context.Context) (bool, error) {
		configMaps := config.Client.CoreV1().ConfigMaps(config.Namespace)
		status, err := configMaps.Get(ctx, "cluster-autoscaler-status", metav1.GetOptions{})
		return err == nil && strings.Contains(status.Data["status"], "autoscalerStatus: Running"), nil
	}
	// A scenario may have turned the status ConfigMap off, so a timeout is not an error.
	_ = wait.PollUntilContextTimeout(ctx, 200*time.Millisecond, 30*time.Second, true, isRunning)
	return a, context.Cause(ctx)
}
