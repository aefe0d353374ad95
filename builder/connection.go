package builder

import (
	"cmp"
	"errors"
	"fmt"
	"path/filepath"

	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
)

// Connection says how to reach a cluster.
type Connection struct {
	// Kubeconfig is the path of a kubeconfig, relative to the configuration file. The default is the one that kubectl
	// would use, and then the pod's service account.
	Kubeconfig string `json:"kubeconfig,omitempty"`
	// Context is the kubeconfig context to use. The default is its current context.
	Context string `json:"context,omitempty"`
	// InCluster connects with the pod's service account.
	InCluster bool `json:"inCluster,omitempty"`
	// Namespace is where the provider keeps its objects. The default is kube-system for cluster, and kubemark for host.
	Namespace string `json:"namespace,omitempty"`
	// QPS and Burst limit each client's requests. The defaults are 200 and 400.
	QPS   float32 `json:"qps,omitempty" jsonschema:"minimum=0"`
	Burst int     `json:"burst,omitempty" jsonschema:"minimum=0"`

	// locateError adds the configuration file's name and line to an error. It is nil if the settings are not from a
	// file.
	locateError func(error) error
	// fallback is the embedding program's cluster, which is used if the Connection names none.
	fallback *rest.Config
}

// UseKubeconfig overrides the configured cluster with the kubeconfig at path. An empty path changes nothing.
func (c *Connection) UseKubeconfig(path string) {
	if path == "" {
		return
	}
	c.Kubeconfig = path
	c.Context = ""
	c.InCluster = false
	c.locateError = nil
}

// UseDefault supplies the cluster, QPS and burst of a program that embeds the provider.
// The Connection's own settings override them.
func (c *Connection) UseDefault(config *rest.Config) {
	c.fallback = config
	c.QPS = cmp.Or(c.QPS, config.QPS)
	c.Burst = cmp.Or(c.Burst, config.Burst)
}

// resolveKubeconfig joins a relative Kubeconfig path to dir, the configuration file's directory.
func (c *Connection) resolveKubeconfig(dir string) {
	if c.Kubeconfig != "" && !filepath.IsAbs(c.Kubeconfig) {
		c.Kubeconfig = filepath.Join(dir, c.Kubeconfig)
	}
}

// namesKubeconfig reports whether the Connection names a kubeconfig file or a context.
func (c *Connection) namesKubeconfig() bool { return c.Kubeconfig != "" || c.Context != "" }

// check adds the Connection's invalid settings to errs. field is its key in the file: cluster or host.
func (c *Connection) check(field string, errs *fieldErrors) {
	if c.InCluster && c.namesKubeconfig() {
		errs.add(field+".inCluster", "give inCluster or a kubeconfig, not both")
	}
	if c.Namespace != "" {
		errs.check(field+".namespace", c.Namespace, validation.IsDNS1123Label(c.Namespace))
	}
	if c.QPS < 0 {
		errs.add(field+".qps", "must not be negative")
	}
	if c.Burst < 0 {
		errs.add(field+".burst", "must not be negative")
	}
}

// Endpoint is a cluster, and the namespace in it that the provider uses.
type Endpoint struct {
	Config    *rest.Config
	Namespace string
}

// Endpoints loads the client configurations of the cluster under test and of the host cluster. A host without a
// kubeconfig or inCluster uses the cluster's kubeconfig; without a context either, it is that same cluster.
func (c *Config) Endpoints() (cluster, host Endpoint, err error) {
	cluster.Namespace = cmp.Or(c.Cluster.Namespace, "kube-system")
	host.Namespace = cmp.Or(c.Host.Namespace, "kubemark")
	cluster.Config, err = c.Cluster.load()
	if err != nil {
		return cluster, host, err
	}
	connection := c.Host
	if connection.Kubeconfig == "" && !connection.InCluster {
		connection.Kubeconfig = c.Cluster.Kubeconfig
		if connection.Context == "" {
			connection.Context = c.Cluster.Context
			connection.InCluster = c.Cluster.InCluster
			connection.fallback = c.Cluster.fallback
		}
	}
	host.Config, err = connection.load()
	return cluster, host, err
}

// load builds the client configuration, from the service account, the fallback or a kubeconfig, and applies the rate
// limits. It sends no request.
func (c *Connection) load() (config *rest.Config, err error) {
	switch {
	case c.InCluster:
		config, err = rest.InClusterConfig()
	case c.fallback != nil && !c.namesKubeconfig():
		config = rest.CopyConfig(c.fallback)
	default:
		rules := clientcmd.NewDefaultClientConfigLoadingRules()
		rules.ExplicitPath = c.Kubeconfig
		overrides := &clientcmd.ConfigOverrides{CurrentContext: c.Context}
		config, err = clientcmd.NewNonInteractiveDeferredLoadingClientConfig(rules, overrides).ClientConfig()
	}
	switch {
	case clientcmd.IsEmptyConfig(err) && c.Kubeconfig == "":
		return nil, errors.New("no cluster to connect to: pass --kubeconfig, or set KUBECONFIG or cluster.kubeconfig")
	case err != nil && c.locateError != nil:
		return nil, c.locateError(err)
	case err != nil:
		return nil, fmt.Errorf("kubeconfig %s: %w", c.Kubeconfig, err)
	}
	config.QPS = cmp.Or(c.QPS, 200)
	config.Burst = cmp.Or(c.Burst, 400)
	config.UserAgent = "quotamark"
	config.ContentType = runtime.ContentTypeProtobuf
	return config, nil
}
