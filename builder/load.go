package builder

import (
	"errors"
	"fmt"
	"path/filepath"
	"strconv"
	"strings"

	"github.com/quotamark/quotamark/internal/platforms/kueue"
	"github.com/quotamark/quotamark/internal/yamlfile"
)

// Load reads and validates a configuration file, substituting vars for ${NAME}. Each of nodes, in the form
// MIN:MAX:NAME, adds a shared group of default hollow nodes; path may then be empty. An error names the file, the line,
// the field and the cause.
func Load(path string, vars map[string]string, nodes ...string) (config *Config, err error) {
	config = &Config{APIVersion: APIVersion, Kind: "Config"}
	if path != "" {
		config, err = loadFile(path, vars)
		if err != nil {
			return nil, err
		}
	}
	if err := config.addNodes(nodes); err != nil {
		return nil, err
	}
	switch {
	case len(config.NodeGroups) > 0:
		return config, nil
	case path != "":
		return nil, &yamlfile.Error{File: path, Field: "nodeGroups", Cause: "needs at least one group"}
	default:
		return nil, errors.New("no node groups: give a configuration file, or --nodes=MIN:MAX:NAME")
	}
}

// loadFile decodes and validates one file. It reports at most ten invalid fields, each with its line.
func loadFile(path string, vars map[string]string) (*Config, error) {
	document, err := yamlfile.ReadOne(path)
	if err != nil {
		return nil, err
	}
	if err := document.Is(APIVersion, "Config"); err != nil {
		return nil, err
	}
	config, err := yamlfile.Decode[Config](document, yamlfile.Options{Vars: vars})
	if err != nil {
		return nil, err
	}
	config.Cluster.resolveKubeconfig(filepath.Dir(path))
	config.Host.resolveKubeconfig(filepath.Dir(path))
	config.Cluster.locateError = func(cause error) error { return document.Errorf("cluster.kubeconfig", "%v", cause) }
	config.Host.locateError = func(cause error) error { return document.Errorf("host.kubeconfig", "%v", cause) }

	var errs []error
	for _, e := range config.fieldErrors() {
		errs = append(errs, document.Errorf(e.field, "%s", e.cause))
	}
	// After decoding, a missing maxSize looks like maxSize: 0, so look in the document.
	if groups := document.Field("nodeGroups"); groups != nil {
		items, _ := groups.Items()
		for i, item := range items {
			if item.Text("maxSize") == "" {
				errs = append(errs, document.Errorf(groupField(i, "maxSize"), "is required"))
			}
			// A blank tenant must not silently make a group shared.
			if item.Field("tenant") != nil && config.NodeGroups[i].Tenant == nil {
				errs = append(errs, document.Errorf(groupField(i, "tenant"), oneTenantMessage))
			}
		}
	}
	if len(errs) > 0 {
		return nil, errors.Join(errs[:min(len(errs), 10)]...)
	}
	if config.KueueConfig == "" {
		return config, nil
	}
	if !filepath.IsAbs(config.KueueConfig) {
		config.KueueConfig = filepath.Join(filepath.Dir(path), config.KueueConfig)
	}
	config.Kueue, err = kueue.LoadConfiguration(config.KueueConfig, vars)
	if err != nil {
		return nil, document.Errorf("kueueConfig", "%v", err)
	}
	return config, nil
}

// addNodes adds a shared group for each --nodes value, and validates the configuration after each.
func (c *Config) addNodes(specs []string) error {
	for _, spec := range specs {
		parts := strings.Split(spec, ":")
		if len(parts) != 3 {
			return fmt.Errorf("--nodes=%s: want MIN:MAX:NAME, such as 0:10:pool", spec)
		}
		minSize, minErr := strconv.Atoi(parts[0])
		maxSize, maxErr := strconv.Atoi(parts[1])
		if minErr != nil || maxErr != nil {
			return fmt.Errorf("--nodes=%s: MIN and MAX must be whole numbers", spec)
		}
		c.NodeGroups = append(c.NodeGroups, NodeGroup{Name: parts[2], MinSize: minSize, MaxSize: maxSize})
		if errs := c.fieldErrors(); len(errs) > 0 {
			return fmt.Errorf("--nodes=%s: %s", spec, errs[0].cause)
		}
	}
	return nil
}
