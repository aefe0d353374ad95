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
// MIN:MAX:NAME, adds a shared group of default hollow nodes; path may then be empty. With upstream.provider, nodes are
// that provider's, and are ignored here. An error names the file, the line, the field and the cause.
func Load(path string, vars map[string]string, nodes ...string) (config *Config, err error) {
	config = &Config{APIVersion: APIVersion, Kind: "Config"}
	if path != "" {
		config, err = loadFile(path, vars)
		if err != nil {
			return nil, err
		}
	}
	if config.Upstream != nil && config.Upstream.Provider != "" {
		return config, nil
	}
	if err := config.addNodes(nodes); err != nil {
		return nil, err
	}
	switch {
	case len(config.NodeGroups) > 0 || config.Upstream != nil:
		return config, nil
	case path != "":
		return nil, &yamlfile.Error{File: path, Field: "nodeGroups", Cause: "needs at least one group, or upstream"}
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
	config.document = document
	if config.Upstream != nil {
		config.Upstream.resolvePaths(filepath.Dir(path))
	}
	config.Cluster.resolveKubeconfig(filepath.Dir(path))
	config.Host.resolveKubeconfig(filepath.Dir(path))
	config.Cluster.locateError = func(cause error) error { return document.Errorf("cluster.kubeconfig", "%v", cause) }
	config.Host.locateError = func(cause error) error { return document.Errorf("host.kubeconfig", "%v", cause) }

	var errs []error
	for _, e := range config.fieldErrors() {
		errs = append(errs, document.Errorf(e.field, "%s", e.cause))
	}
	errs = append(errs, config.blankFields()...)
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

// blankFields finds the mistakes that decoding hides: a missing maxSize looks like maxSize: 0, and a blank tenant would
// silently make a group shared.
func (c *Config) blankFields() (errs []error) {
	for i, item := range itemsOf(c.document.Field("nodeGroups")) {
		if item.Text("maxSize") == "" {
			errs = append(errs, c.Errorf(groupField(i, "maxSize"), "is required"))
		}
		if item.Field("tenant") != nil && c.NodeGroups[i].Tenant == nil {
			errs = append(errs, c.Errorf(groupField(i, "tenant"), oneTenantMessage))
		}
	}
	if c.Upstream != nil {
		for i, item := range itemsOf(c.document.Field("upstream").Field("groups")) {
			if item.Field("tenant") != nil && c.Upstream.Groups[i].Tenant == nil {
				errs = append(errs, c.Errorf(ruleField(i, "tenant"), oneTenantMessage))
			}
		}
	}
	return errs
}

// itemsOf returns the items of a list that has been decoded, or none if list is nil.
func itemsOf(list *yamlfile.Document) []*yamlfile.Document {
	if list == nil {
		return nil
	}
	items, _ := list.Items()
	return items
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
