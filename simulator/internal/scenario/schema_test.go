package scenario

import (
	"bytes"
	"encoding/json"
	"flag"
	"maps"
	"os"
	"path/filepath"
	"reflect"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/invopop/jsonschema"
	validator "github.com/santhosh-tekuri/jsonschema/v6"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/yaml"

	"github.com/quotamark/quotamark/builder"
	"github.com/quotamark/quotamark/internal/testing/testfiles"
)

var update = flag.Bool("update", false, "rewrite the published schemas")

func anyOf(types ...string) *jsonschema.Schema {
	schema := &jsonschema.Schema{}
	for _, name := range types {
		schema.AnyOf = append(schema.AnyOf, &jsonschema.Schema{Type: name})
	}
	return schema
}

// schemaFor describes the types that read their own JSON.
func schemaFor(t reflect.Type) *jsonschema.Schema {
	switch t {
	case reflect.TypeFor[resource.Quantity]():
		return anyOf("string", "number")
	case reflect.TypeFor[metav1.Duration](), reflect.TypeFor[metav1.Time]():
		return &jsonschema.Schema{Type: "string"}
	case reflect.TypeFor[corev1.PodTemplateSpec]():
		return &jsonschema.Schema{Type: "object"}
	case reflect.TypeFor[map[string]string]():
		return &jsonschema.Schema{Type: "object", AdditionalProperties: anyOf("string", "number", "boolean")}
	case reflect.TypeFor[Count]():
		bounds := &jsonschema.Schema{
			Type: "object", Properties: jsonschema.NewProperties(), AdditionalProperties: jsonschema.FalseSchema,
		}
		bounds.Properties.Set("min", orVariable(&jsonschema.Schema{Type: "integer"}))
		bounds.Properties.Set("max", orVariable(&jsonschema.Schema{Type: "integer"}))
		count := orVariable(&jsonschema.Schema{Type: "integer"})
		count.AnyOf = append(count.AnyOf, bounds)
		return count
	}
	return nil
}

func orVariable(plain *jsonschema.Schema) *jsonschema.Schema {
	variable := &jsonschema.Schema{Type: "string", Pattern: `\$\{`}
	described := &jsonschema.Schema{Description: plain.Description, AnyOf: []*jsonschema.Schema{plain, variable}}
	plain.Description = ""
	return described
}

func generate(t *testing.T, root reflect.Type) []byte {
	reflector := &jsonschema.Reflector{Anonymous: true, ExpandedStruct: true, Mapper: schemaFor}
	for _, dir := range []string{"builder", "nodegroup", "simulator/internal/scenario"} {
		if err := reflector.AddGoComments("github.com/quotamark/quotamark", dir); err != nil {
			t.Fatal(err)
		}
	}
	schema := reflector.ReflectFromType(root)
	for _, object := range append(slices.Collect(maps.Values(schema.Definitions)), schema) {
		for pair := object.Properties.Oldest(); pair != nil; pair = pair.Next() {
			field := pair.Value
			if field.Type == "integer" || field.Type == "number" || field.Type == "boolean" || len(field.Enum) > 1 {
				pair.Value = orVariable(field)
			}
		}
	}
	data, err := json.MarshalIndent(schema, "", "  ")
	if err != nil {
		t.Fatal(err)
	}
	return append(data, '\n')
}

func TestThePublishedSchemas(t *testing.T) {
	t.Chdir(testfiles.InModule(t, "."))
	examples, _ := filepath.Glob("examples/*/*.yaml")
	roots := map[string]reflect.Type{"Config": reflect.TypeFor[builder.Config](), "Scenario": reflect.TypeFor[File]()}
	for kind, root := range roots {
		path, want := "schemas/"+strings.ToLower(kind)+".schema.json", generate(t, root)
		if *update {
			if err := os.WriteFile(path, want, 0o644); err != nil {
				t.Fatal(err)
			}
		}
		if got, _ := os.ReadFile(path); !bytes.Equal(got, want) {
			t.Fatalf("%s does not match the Go types; run make schemas (-want +got):\n%s",
				path, cmp.Diff(string(want), string(got)))
		}

		schema, checked := validator.NewCompiler().MustCompile(path), 0
		validate := func(text []byte) error {
			// A variable inside braces is not YAML to anyone else.
			quoted := regexp.MustCompile(`: (\$\{[^}]+\})([,}])`).ReplaceAll(text, []byte(`: "$1"$2`))
			data, err := yaml.YAMLToJSON(quoted)
			if err != nil {
				return err
			}
			document, _ := validator.UnmarshalJSON(bytes.NewReader(data))
			return schema.Validate(document)
		}
		for _, example := range examples {
			if text, _ := os.ReadFile(example); bytes.Contains(text, []byte("\nkind: "+kind+"\n")) {
				checked++
				if err := validate(text); err != nil {
					t.Errorf("%s: got the error %v, want it to be valid", example, err)
				}
				if validate(append(text, "colour: red\n"...)) == nil {
					t.Errorf("%s with an unknown field: got no error, want one", example)
				}
			}
		}
		if checked == 0 {
			t.Errorf("got no example of kind %s, want at least one", kind)
		}
	}
}
