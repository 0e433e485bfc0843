package agent

import (
	"encoding"
	"encoding/json"
	"errors"
	"fmt"
	"math/big"
	"reflect"
	"slices"
	"time"

	"github.com/google/jsonschema-go/jsonschema"
)

// inferSchema describes the JSON that encoding/json reads into a T.
func inferSchema[T any]() (*schema, error) {
	t := reflect.TypeFor[T]()
	if t.Kind() == reflect.Pointer {
		t = t.Elem() // the root may not be null
	}
	special := map[reflect.Type]*jsonschema.Schema{}
	findSpecialTypes(t, special)
	if err := checkFields(special); err != nil {
		return nil, err
	}
	s, err := jsonschema.ForType(t, &jsonschema.ForOptions{TypeSchemas: special})
	if err != nil {
		return nil, err
	}
	if err := applyTags(t, s); err != nil {
		return nil, err
	}
	if s.Type == "object" && s.Properties == nil {
		s.Properties = map[string]*jsonschema.Schema{} // OpenAI wants the keyword even if it is empty
	}
	raw, err := json.Marshal(s)
	if err != nil {
		return nil, err
	}
	return parseSchema(raw)
}

// checkFields refuses a struct that JSON could put nothing in, or not all that its tags name.
func checkFields(types map[reflect.Type]*jsonschema.Schema) error {
	var faults []string
	for t, special := range types {
		if special != nil || t.Kind() != reflect.Struct || reflect.PointerTo(t).Implements(reflect.TypeFor[json.Unmarshaler]()) {
			continue
		}
		fields := slices.Collect(t.Fields())
		blind := !slices.ContainsFunc(fields, func(f reflect.StructField) bool { return f.IsExported() || f.Anonymous })
		for _, f := range fields {
			tag := f.Tag.Get("json")
			hidden := !f.IsExported() && !f.Anonymous && f.Name != "_"
			if hidden && tag != "-" && (blind || tag != "") {
				faults = append(faults, fmt.Sprintf("the field %s of %v is unexported, so no argument can reach it; export it", f.Name, t))
			}
		}
	}
	if faults == nil {
		return nil
	}
	return errors.New(slices.Min(faults))
}

// findSpecialTypes visits the types within t. It maps those whose JSON does not
// follow from their Go shape to a schema, and the rest to nil.
func findSpecialTypes(t reflect.Type, found map[reflect.Type]*jsonschema.Schema) {
	if _, seen := found[t]; seen {
		return
	}
	found[t] = specialSchema(t)
	if found[t] != nil {
		return
	}
	switch t.Kind() {
	case reflect.Pointer, reflect.Slice, reflect.Array, reflect.Map:
		findSpecialTypes(t.Elem(), found)
	case reflect.Struct:
		for f := range t.Fields() {
			if (f.IsExported() || f.Anonymous) && f.Tag.Get("json") != "-" {
				findSpecialTypes(f.Type, found)
			}
		}
	}
}

func specialSchema(t reflect.Type) *jsonschema.Schema {
	switch {
	case t == reflect.TypeFor[time.Time]():
		return &jsonschema.Schema{Type: "string", Format: "date-time"}
	case t == reflect.TypeFor[big.Int]():
		return &jsonschema.Schema{Type: "integer"}
	case t == reflect.TypeFor[json.Number]():
		return &jsonschema.Schema{Type: "number"}
	case reflect.PointerTo(t).Implements(reflect.TypeFor[encoding.TextUnmarshaler]()):
		return &jsonschema.Schema{Type: "string"}
	case t.Kind() != reflect.Struct && reflect.PointerTo(t).Implements(reflect.TypeFor[json.Unmarshaler]()):
		// Only the type knows what it takes, and decoding asks it.
		return &jsonschema.Schema{Types: []string{"null", "boolean", "number", "string", "array", "object"}, Items: &jsonschema.Schema{}}
	case t.Kind() == reflect.Slice && t.Elem().Kind() == reflect.Uint8:
		return &jsonschema.Schema{Type: "string", ContentEncoding: "base64"}
	}
	return nil
}
