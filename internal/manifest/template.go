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

func isTemplate(apiVersion, kind string) bool {
	return kind == "Template" && (apiVersion == "template.openshift.io/v1" || apiVersion == "v1")
}

// template reads an OpenShift Template's objects. A variable that the user has
// set overrides a parameter's default.
func (r *Reader) template(d *yamlfile.Document, around scope, each func(*Object) error) error {
	vars := map[string]string{}
	maps.Copy(vars, around.vars)
	var parameters []*yamlfile.Document
	if field := d.Field("parameters"); field != nil {
		var isList bool
		if parameters, isList = field.Items(); !isList {
			return d.Errorf("parameters", "want a list")
		}
	}
	for i, p := range parameters {
		name, value := p.Text("name"), p.Text("value")
		switch _, given := vars[name]; {
		case given:
		case value == "" && p.Text("generate") != "":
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
	return r.items(d, "objects", scope{vars: vars, depth: around.depth + 1}, each)
}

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
