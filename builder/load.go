package builder

import (
	"errors"
	"fmt"
	"path/filepath"
	"strconv"
	"strings"

	"github.com/quotamark/quotamark/internal/yamlfile"
)

// Load reads and checks a configuration file, with vars filling ${NAME}. Each of
// nodes, in the form MIN:MAX:NAME, adds a shared group of stock hollow nodes; the
// path may then be empty. An error names the file, the line, the field and the cause.
func Load(path string, vars map[string]string, nodes ...string) (config *Config, err error) {
	config = &Config{APIVersion: APIVersion, Kind: "Config"}
	if path != "" {
		if config, err = loadFile(path, vars); err != nil {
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
	config.Cluster.relocate(filepath.Dir(path))
	config.Host.relocate(filepath.Dir(path))
	config.Cluster.origin = func(cause error) error { return document.Errorf("cluster.kubeconfig", "%v", cause) }
	config.Host.origin = func(cause error) error { return document.Errorf("host.kubeconfig", "%v", cause) }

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
				errs = append(errs, document.Errorf(groupField(i, "tenant"), oneTenant))
			}
		}
	}
	if len(errs) > 0 {
		return nil, errors.Join(errs[:min(len(errs), 10)]...)
	}
	return config, nil
}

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
