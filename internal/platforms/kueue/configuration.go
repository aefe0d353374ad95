package kueue

import (
	"bytes"
	"cmp"
	"fmt"
	"reflect"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/quotamark/quotamark/internal/platforms"
	"github.com/quotamark/quotamark/internal/queues"
	"github.com/quotamark/quotamark/internal/yamlfile"
)

// ConfigurationKind is the kind of Kueue's configuration file. No API server serves it.
var ConfigurationKind = platforms.Kind{
	Group: "config." + Group, Name: "Configuration", Versions: []string{"v1beta2", "v1beta1"},
}

// The preemption strategies of fair sharing.
const (
	LessThanOrEqualToFinalShare = "LessThanOrEqualToFinalShare"
	LessThanInitialShare        = "LessThanInitialShare"
)

const (
	// configMapKey is the entry of Kueue's own ConfigMap that holds the Configuration.
	configMapKey = "controller_manager_config.yaml"
	// systemNamespace is where Kueue runs, unless its Configuration says otherwise.
	systemNamespace = "kueue-system"
)

// Configuration is Kueue's own configuration, defaulted and validated. It does not change once it has been read.
type Configuration struct {
	platforms.Object
	WaitForPodsReady WaitForPodsReady
	// FairSharingStrategies lists the preemption strategies in the order in which they are tried. It is nil if fair
	// sharing is off.
	FairSharingStrategies []string
	// Resources is nil if no resource is excluded or transformed.
	Resources *queues.ResourceRules
	// ManageJobsWithoutQueueName is set if Kueue also holds the jobs that name no queue, in the namespaces it manages.
	ManageJobsWithoutQueueName bool
	// JSON is the bare Configuration as it was given, with no defaults.
	JSON []byte
	// Document is where it was read from. It is nil for DefaultConfiguration.
	Document *yamlfile.Document

	managedNamespaces labels.Selector
}

// WaitForPodsReady says how long an admitted workload may wait for its pods, and how it is requeued after that.
type WaitForPodsReady struct {
	// Timeout runs from admission, and RecoveryTimeout from when a running workload loses a pod. 0 means off.
	Timeout, RecoveryTimeout time.Duration
	// BlockAdmission admits nothing while an admitted workload is not ready. RequeueByCreation orders a workload that
	// has timed out by its creation, and not by its eviction.
	BlockAdmission, RequeueByCreation bool
	// BackoffBase is the delay before the first requeuing, which then doubles up to BackoffMax.
	BackoffBase, BackoffMax time.Duration
	// BackoffLimit is how often a workload is requeued before it is deactivated. Nil means without limit.
	BackoffLimit *int32
}

// DefaultConfiguration returns what Kueue 0.19 uses if it is given no configuration file.
func DefaultConfiguration() *Configuration {
	file := &configurationFile{APIVersion: ConfigurationKind.Group + "/v1beta2", Kind: ConfigurationKind.Name}
	c, _ := file.convert() // the defaults are valid
	c.JSON = fmt.Appendf(nil, `{"apiVersion":%q,"kind":%q}`, file.APIVersion, file.Kind)
	return c
}

// ManagesNamespace reports whether managedJobsNamespaceSelector selects a namespace. By default that is every one but
// kube-system and Kueue's own, so the labels must include kubernetes.io/metadata.name.
func (c *Configuration) ManagesNamespace(namespaceLabels labels.Set) bool {
	if c.managedNamespaces == nil {
		name := namespaceLabels[corev1.LabelMetadataName]
		return name != metav1.NamespaceSystem && name != systemNamespace
	}
	return c.managedNamespaces.Matches(namespaceLabels)
}

// OnlyConfiguration returns the one Configuration of a set of files, given the one found so far and the next. Either
// may be nil. It is an error if the two differ, since a cluster has only one.
func OnlyConfiguration(found, next *Configuration) (*Configuration, error) {
	if found != nil && next != nil && !bytes.Equal(found.JSON, next.JSON) {
		const format = "Kueue's Configuration is given twice with different content, first at %s:%d; keep one of them"
		return nil, next.Document.Errorf("", format, found.Document.File, found.Document.Line())
	}
	return cmp.Or(found, next), nil
}

// lastConfiguration returns the last Configuration among objects of any kinds, or else the default.
func lastConfiguration(objects []metav1.Object) *Configuration {
	for _, object := range slices.Backward(objects) {
		if c, isConfiguration := object.(*Configuration); isConfiguration {
			return c
		}
	}
	return DefaultConfiguration()
}

// LoadConfiguration reads the Configuration in a file, bare or in its ConfigMap. Other documents are ignored.
func LoadConfiguration(path string, vars map[string]string) (found *Configuration, err error) {
	err = yamlfile.ReadFile(path, func(d *yamlfile.Document) error {
		next, err := ReadConfiguration(d, yamlfile.Options{Vars: vars})
		if err == nil {
			found, err = OnlyConfiguration(found, next)
		}
		return err
	})
	if err != nil {
		return nil, err
	}
	if found == nil {
		const cause = "want a Configuration of config.kueue.x-k8s.io/v1beta2 or v1beta1, bare or in a ConfigMap"
		return nil, &yamlfile.Error{File: path, Cause: cause}
	}
	return found, nil
}

// ReadConfiguration reads a document that is a Configuration, or a ConfigMap with one. It returns nil for any other
// document, and an error for a Configuration with which Kueue would not start. Of the options, it uses Vars and
// Literal.
func ReadConfiguration(d *yamlfile.Document, options yamlfile.Options) (*Configuration, error) {
	options = yamlfile.Options{Vars: options.Vars, Literal: options.Literal}
	if isConfiguration(d) {
		return readBareConfiguration(d, options)
	}
	data := d.Field("data")
	if data == nil || d.Text("kind") != "ConfigMap" {
		return nil, nil
	}
	for key, value := range data.Entries {
		if !strings.Contains(value.Text(), ConfigurationKind.Group) {
			continue
		}
		embedded, err := embeddedConfiguration(key, value, options)
		// Another entry may be any text that mentions the API group, such as a script.
		if err != nil && key == configMapKey {
			return nil, d.Errorf("data["+key+"]", "%v", err)
		}
		if err == nil && embedded != nil {
			return readBareConfiguration(embedded, yamlfile.Options{Literal: true})
		}
	}
	return nil, nil
}

func isConfiguration(d *yamlfile.Document) bool {
	return ConfigurationKind.Is(schema.FromAPIVersionAndKind(d.Text("apiVersion"), d.Text("kind")))
}

// embeddedConfiguration parses the text of a ConfigMap's entry, and returns the Configuration in it, or nil. Errors in
// the result point to the entry's file and line.
func embeddedConfiguration(
	key string, value *yamlfile.Document, options yamlfile.Options,
) (embedded *yamlfile.Document, err error) {
	text, err := value.Filled(options)
	if err != nil {
		return nil, err
	}
	err = yamlfile.Read(key, strings.NewReader(text), func(d *yamlfile.Document) error {
		if embedded != nil || !isConfiguration(d) {
			return nil
		}
		data, err := d.JSON(nil, yamlfile.Options{Literal: true})
		if err == nil {
			embedded, err = value.Derive(data)
		}
		return err
	})
	return embedded, err
}

func readBareConfiguration(d *yamlfile.Document, options yamlfile.Options) (*Configuration, error) {
	file, err := yamlfile.Decode[configurationFile](d, options)
	if err != nil {
		return nil, err
	}
	for _, path := range fieldsOfOtherVersion[file.version()] {
		if d.Field(strings.Split(path, ".")...) != nil {
			return nil, d.Errorf(path, "unknown field in %s; remove it", file.version())
		}
	}
	c, problems := file.convert()
	if len(problems) > 0 {
		return nil, d.Errorf(problems[0].field, "%s", problems[0].cause)
	}
	c.Document = d
	c.JSON, _ = d.JSON(reflect.TypeFor[configurationFile](), options) // Decode has done the same
	return c, nil
}
