package manifest

import (
	"encoding/json"
	"fmt"
	"maps"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"
	utiljson "k8s.io/apimachinery/pkg/util/json"

	"github.com/quotamark/quotamark/internal/yamlfile"
)

// isTemplate reports whether a kind is an OpenShift Template, in its own API group or in the legacy v1.
func isTemplate(apiVersion, kind string) bool {
	return kind == "Template" && (apiVersion == "template.openshift.io/v1" || apiVersion == "v1")
}

// readTemplate calls each for the objects of an OpenShift Template, with the Template's parameters substituted and its
// labels added. A variable that the user has set overrides a parameter's default.
func (r *Reader) readTemplate(d *yamlfile.Document, outer scope, each func(*Object) error) error {
	vars := map[string]string{}
	maps.Copy(vars, outer.vars)
	var parameters []*yamlfile.Document
	if field := d.Field("parameters"); field != nil {
		items, ok := field.Items()
		if !ok {
			return d.Errorf("parameters", "want a list")
		}
		parameters = items
	}
	for i, p := range parameters {
		name := p.Text("name")
		if _, given := vars[name]; given {
			continue
		}
		switch value := p.Text("value"); {
		case value == "" && p.Text("generate") != "":
			// OpenShift would generate a random value, such as a password.
			vars[name] = "generated"
		case value == "" && p.Text("required") == "true":
			return d.Errorf(fmt.Sprintf("parameters[%d]", i),
				"variable %s is not set, and the Template requires it; pass --var %[1]s=VALUE", name)
		default:
			vars[name] = value
		}
	}

	if field := d.Field("labels"); field != nil {
		common, err := yamlfile.Decode[labels.Set](field, yamlfile.Options{Vars: vars})
		if err != nil {
			return err
		}
		next := each
		each = func(o *Object) error {
			if err := o.addLabels(*common); err != nil {
				return err
			}
			return next(o)
		}
	}
	return r.readItems(d, "objects", scope{vars: vars, depth: outer.depth + 1}, each)
}

// addLabels merges more into the labels in the object's JSON, overriding those with the same key.
func (o *Object) addLabels(more labels.Set) (err error) {
	if o.JSON == nil {
		return nil
	}
	var object unstructured.Unstructured
	if err := utiljson.Unmarshal(o.JSON, &object.Object); err != nil {
		return o.Errorf("", "%v", err)
	}
	object.SetLabels(labels.Merge(object.GetLabels(), more))
	o.JSON, err = json.Marshal(object.Object)
	return err
}
