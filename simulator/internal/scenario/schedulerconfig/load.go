// Package schedulerconfig reads a KubeSchedulerConfiguration, refuses what kube-scheduler would refuse, and gives each
// engine its part of the file.
package schedulerconfig

import (
	"encoding/json"
	"errors"
	"fmt"
	"reflect"
	"strings"

	"k8s.io/apimachinery/pkg/util/validation/field"
	configv1 "k8s.io/kube-scheduler/config/v1"
	"k8s.io/kubernetes/pkg/scheduler/apis/config"
	"k8s.io/kubernetes/pkg/scheduler/apis/config/scheme"
	"k8s.io/kubernetes/pkg/scheduler/apis/config/validation"

	"github.com/quotamark/quotamark/internal/placement"
	"github.com/quotamark/quotamark/internal/support"
	"github.com/quotamark/quotamark/internal/yamlfile"
)

const kind = "KubeSchedulerConfiguration"

// Config is a valid KubeSchedulerConfiguration. The zero value stands for kube-scheduler's defaults.
type Config struct {
	// Names lists the profiles' scheduler names.
	Names []string
	// Profiles holds what the virtual engine follows, by scheduler name.
	Profiles map[string]*placement.Profile
	// Live holds what a live run's kube-scheduler takes from the file. It names no file and no host.
	Live configv1.KubeSchedulerConfiguration
	// HasExtenders is set if the file has extenders, which Live leaves out.
	HasExtenders bool

	// cases holds the settings that some engine does not simulate.
	cases []occurrence
}

// occurrence is a case, and the file and field that it is found in.
type occurrence struct {
	name    support.Case
	subject string
}

// Findings returns the settings that could change the result, and that the target does not simulate.
func (c *Config) Findings(target support.Target) (findings []support.Finding) {
	for _, o := range c.cases {
		findings = append(findings, target.Occurred(o.name, o.subject)...)
	}
	return findings
}

// Load reads the one KubeSchedulerConfiguration of a file, which may be bare or an entry of a ConfigMap.
func Load(path string, vars map[string]string) (Config, error) {
	sources, err := findSources(path, vars)
	switch {
	case err != nil:
		return Config{}, err
	case len(sources) == 0:
		return Config{}, &yamlfile.Error{File: path, Cause: "want a " + kind + ", bare or in a ConfigMap"}
	case len(sources) > 1:
		return Config{}, sources[1].Errorf("", "a second %s; this file takes one", kind)
	}
	return sources[0].load()
}

// source is a KubeSchedulerConfiguration as it is written, with the options to read it by.
type source struct {
	*yamlfile.Document
	options yamlfile.Options
}

// findSources returns the configurations in a file. It skips other objects, such as the scheduler's Deployment.
func findSources(path string, vars map[string]string) ([]source, error) {
	var sources []source
	options := yamlfile.Options{Vars: vars}
	err := yamlfile.ReadFile(path, func(d *yamlfile.Document) error {
		if d.Text("kind") == kind {
			sources = append(sources, source{d, options})
		}
		data := d.Field("data")
		if d.Text("kind") != "ConfigMap" || data == nil {
			return nil
		}
		embedded, err := findEmbedded(data, options)
		sources = append(sources, embedded...)
		return err
	})
	return sources, err
}

// findEmbedded returns the configurations in a ConfigMap's data. Their errors count lines from the start of the entry.
func findEmbedded(data *yamlfile.Document, options yamlfile.Options) ([]source, error) {
	var sources []source
	collect := func(d *yamlfile.Document) error {
		if d.Text("kind") == kind {
			// The entry's variables have been filled already.
			sources = append(sources, source{d, yamlfile.Options{Literal: true}})
		}
		return nil
	}
	for key, entry := range data.Entries {
		if !strings.Contains(entry.Text(), kind) {
			continue
		}
		text, err := data.Filled(options, key)
		if err != nil {
			return nil, err
		}
		name := fmt.Sprintf("%s (data.%s)", data.File, key)
		if err := yamlfile.Read(name, strings.NewReader(text), collect); err != nil {
			return nil, err
		}
	}
	return sources, nil
}

// load decodes, defaults and validates the configuration.
func (s source) load() (Config, error) {
	if err := s.Is(configv1.SchemeGroupVersion.String(), kind); err != nil {
		return Config{}, err
	}
	data, err := s.JSON(reflect.TypeFor[configv1.KubeSchedulerConfiguration](), s.options)
	if err != nil {
		return Config{}, err
	}
	var written configv1.KubeSchedulerConfiguration
	if err := json.Unmarshal(data, &written); err != nil {
		return Config{}, s.Errorf("", "%v", err)
	}
	if err := s.checkArgs(written.Profiles); err != nil {
		return Config{}, err
	}
	defaulted, err := decode(data)
	if err != nil {
		return Config{}, s.Errorf("", "%v", err)
	}
	if errs := validation.ValidateKubeSchedulerConfiguration(defaulted); errs != nil {
		return Config{}, s.locate(errs.Errors()[0])
	}
	c, err := newConfig(s.File, &written, defaulted)
	if err != nil {
		return Config{}, s.locate(err)
	}
	return c, nil
}

// checkArgs checks each plugin's arguments against their Go type. kube-scheduler's decoder does that too, but its
// errors have no line.
func (s source) checkArgs(profiles []configv1.KubeSchedulerProfile) error {
	for i, profile := range profiles {
		for j, plugin := range profile.PluginConfig {
			args := s.Field("profiles", fmt.Sprint(i), "pluginConfig", fmt.Sprint(j), "args")
			argsType := scheme.Scheme.AllKnownTypes()[configv1.SchemeGroupVersion.WithKind(plugin.Name+"Args")]
			if args == nil || argsType == nil {
				continue
			}
			_, err := args.JSON(argsType, s.options)
			if located, ok := errors.AsType[*yamlfile.Error](err); ok {
				path := fmt.Sprintf("profiles[%d].pluginConfig[%d].args.%s", i, j, located.Field)
				located.Field = strings.TrimSuffix(path, ".")
			}
			if err != nil {
				return err
			}
		}
	}
	return nil
}

// locate adds the file, and the line of the field if it names one, to an error of validation.
func (s source) locate(err error) error {
	if invalid, ok := errors.AsType[*field.Error](err); ok {
		return s.Errorf(invalid.Field, "%s", invalid.ErrorBody())
	}
	return s.Errorf("", "%v", err)
}

// decode converts JSON to kube-scheduler's internal type, with its defaults.
func decode(data []byte) (*config.KubeSchedulerConfiguration, error) {
	object, version, err := scheme.Codecs.UniversalDecoder().Decode(data, nil, nil)
	if err != nil {
		return nil, err
	}
	decoded, ok := object.(*config.KubeSchedulerConfiguration)
	if !ok {
		return nil, fmt.Errorf("want a %s, got a %s", kind, version.Kind)
	}
	// The conversion drops the version, and the validation reads it.
	decoded.APIVersion = version.GroupVersion().String()
	return decoded, nil
}
