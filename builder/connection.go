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
	// Kubeconfig is a path, relative to the configuration file. The default is as
	// for kubectl, and then the pod's service account.
	Kubeconfig string `json:"kubeconfig,omitempty"`
	Context    string `json:"context,omitempty"`
	// InCluster uses the pod's service account.
	InCluster bool `json:"inCluster,omitempty"`
	// Namespace defaults to kube-system for cluster, and to kubemark for host.
	Namespace string `json:"namespace,omitempty"`
	// QPS and Burst limit each client's requests. The defaults are 200 and 400.
	QPS   float32 `json:"qps,omitempty" jsonschema:"minimum=0"`
	Burst int     `json:"burst,omitempty" jsonschema:"minimum=0"`

	// origin adds the configuration file's name and line to an error.
	origin func(error) error
	// fallback is used if the Connection names no cluster.
	fallback *rest.Config
}

// UseKubeconfig overrides where the cluster is, unless path is empty.
func (c *Connection) UseKubeconfig(path string) {
	if path != "" {
		c.Kubeconfig, c.Context, c.InCluster, c.origin = path, "", false, nil
	}
}

// UseDefault supplies the cluster, QPS and burst of a program that embeds the provider.
// The Connection's own settings override them.
func (c *Connection) UseDefault(config *rest.Config) {
	c.fallback = config
	c.QPS = cmp.Or(c.QPS, config.QPS)
	c.Burst = cmp.Or(c.Burst, config.Burst)
}

func (c *Connection) relocate(dir string) {
	if c.Kubeconfig != "" && !filepath.IsAbs(c.Kubeconfig) {
		c.Kubeconfig = filepath.Join(dir, c.Kubeconfig)
	}
}

func (c *Connection) check(field string, errs *fieldErrors) {
	if c.InCluster && c.Kubeconfig+c.Context != "" {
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

// Endpoints loads the kubeconfigs of the cluster under test and of the host cluster.
func (c *Config) Endpoints() (cluster, host Endpoint, err error) {
	cluster.Namespace = cmp.Or(c.Cluster.Namespace, "kube-system")
	host.Namespace = cmp.Or(c.Host.Namespace, "kubemark")
	if cluster.Config, err = c.Cluster.load(); err != nil {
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

func (c *Connection) load() (config *rest.Config, err error) {
	switch {
	case c.InCluster:
		config, err = rest.InClusterConfig()
	case c.fallback != nil && c.Kubeconfig+c.Context == "":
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
	case err != nil && c.origin != nil:
		return nil, c.origin(err)
	case err != nil:
		return nil, fmt.Errorf("kubeconfig %s: %w", c.Kubeconfig, err)
	}
	config.QPS, config.Burst = cmp.Or(c.QPS, 200), cmp.Or(c.Burst, 400)
	config.UserAgent = "quotamark"
	config.ContentType = runtime.ContentTypeProtobuf
	return config, nil
}
