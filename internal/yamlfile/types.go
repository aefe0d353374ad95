package yamlfile

import (
	"encoding/json"
	"maps"
	"reflect"
	"slices"
	"strings"
	"sync"

	"github.com/agnivade/levenshtein"
)

// typeInfo is what encoding/json would make of a type.
type typeInfo struct {
	readsItself bool
	fields      map[string]reflect.Type
	names       []string
}

var typeInfos sync.Map // reflect.Type to *typeInfo

func describe(t reflect.Type) *typeInfo {
	if known, ok := typeInfos.Load(t); ok {
		return known.(*typeInfo)
	}
	info := &typeInfo{
		readsItself: reflect.PointerTo(t).Implements(reflect.TypeFor[json.Unmarshaler]()),
		fields:      map[string]reflect.Type{},
	}
	if t.Kind() == reflect.Struct {
		for field := range t.Fields() {
			switch name, _, _ := strings.Cut(field.Tag.Get("json"), ","); {
			case name == "" && field.Anonymous:
				maps.Copy(info.fields, describe(field.Type).fields)
			case name != "" && name != "-":
				info.fields[name] = field.Type
			}
		}
	}
	info.names = slices.Sorted(maps.Keys(info.fields))
	typeInfos.Store(t, info)
	return info
}

// homeOf names the field, one level down, that has the given key.
func (info *typeInfo) homeOf(key string) string {
	for _, name := range info.names {
		t := info.fields[name]
		if t.Kind() == reflect.Pointer {
			t = t.Elem()
		}
		if _, ok := describe(t).fields[key]; ok && name != "status" {
			return name
		}
	}
	return ""
}

func kindName(t reflect.Type) string {
	switch t.Kind() {
	case reflect.Struct, reflect.Map:
		return "a map"
	case reflect.Slice:
		return "a list"
	case reflect.String:
		return "text"
	case reflect.Bool:
		return "true or false"
	case reflect.Float32, reflect.Float64:
		return "a number"
	default:
		return "a whole number"
	}
}

// Nearest returns the candidate that word is most likely a slip for, or "".
func Nearest(word string, candidates []string) string {
	if len(word) > 64 {
		return ""
	}
	best, bestDistance := "", 2
	if len(word) > 6 {
		bestDistance = 3
	}
	word = strings.ToLower(word)
	for _, candidate := range candidates {
		lower := strings.ToLower(candidate)
		distance := levenshtein.ComputeDistance(word, lower)
		if distance == 2 && slices.Equal(letters(word), letters(lower)) {
			distance = 1 // two letters swapped
		}
		if distance < bestDistance {
			best, bestDistance = candidate, distance
		}
	}
	return best
}

func letters(word string) []byte { return slices.Sorted(slices.Values([]byte(word))) }
