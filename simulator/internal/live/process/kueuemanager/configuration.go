package kueuemanager

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"

	"github.com/quotamark/quotamark/internal/platforms/kueue"
)

// policyFields are the fields of a Configuration that say what Kueue decides. No other is passed on, since those could
// open a port or lead to another cluster.
var policyFields = []string{
	"apiVersion", "kind", "manageJobsWithoutQueueName",
	"managedJobsNamespaceSelector", "waitForPodsReady", "fairSharing",
	"admissionFairSharing", "resources",
}

// writeConfiguration writes the file that Kueue starts with into the server's folder, and returns its path.
func writeConfiguration(given *kueue.Configuration, server *webhookServer) (string, error) {
	fields := map[string]json.RawMessage{
		"apiVersion": json.RawMessage(`"config.kueue.x-k8s.io/v1beta2"`), "kind": json.RawMessage(`"Configuration"`),
	}
	if len(given.JSON) > 0 {
		if err := json.Unmarshal(given.JSON, &fields); err != nil {
			return "", err
		}
	}
	maps.DeleteFunc(fields, func(name string, _ json.RawMessage) bool { return !slices.Contains(policyFields, name) })
	certDir, _ := json.Marshal(server.dir) // a string always has a JSON form
	for name, value := range map[string]string{
		"namespace":        `"` + Namespace + `"`,
		"health":           `{"healthProbeBindAddress": "0"}`,
		"metrics":          `{"bindAddress": "0"}`,
		"webhook":          fmt.Sprintf(`{"host": "127.0.0.1", "port": %d, "certDir": %s}`, server.port, certDir),
		"leaderElection":   `{"leaderElect": false}`,
		"clientConnection": `{"qps": 500, "burst": 1000}`,
		"integrations":     `{"frameworks": ["batch/job", "pod", "deployment", "statefulset"]}`,
		"featureGates": fmt.Sprintf(`{"VisibilityOnDemand": false, "MultiKueue": false, "DisableWaitForPodsReady": %t}`,
			given.WaitForPodsReady.Timeout == 0),
	} {
		fields[name] = json.RawMessage(value)
	}
	data, err := json.Marshal(fields)
	path := filepath.Join(server.dir, "configuration.json")
	return path, cmp.Or(err, os.WriteFile(path, data, 0o600))
}
