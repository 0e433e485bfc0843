package codec

import (
	"cmp"
	"encoding"
	"encoding/json"
	"fmt"
	"hash/fnv"
	"net/url"
	"reflect"
	"slices"
	"strings"
	"sync"
	"time"
)

// A Type is what storage needs to know about a Go type.
type Type struct {
	Err    error // why no value of it can be restored, or nil
	Exact  bool  // every value can be encoded, and comes back identical
	Schema *Schema
	Text   []byte // Schema as JSON
	Hash   uint64 // of Text

	shape *shape
}

var analyzed sync.Map // reflect.Type to *Type

// Analyze inspects t. The result is shared, and must not be changed.
func Analyze(t reflect.Type) *Type {
	if known, ok := analyzed.Load(t); ok {
		return known.(*Type)
	}
	a := analysis{Type: &Type{shape: shapeOf(t, declared)}}
	a.Schema = a.visit(t, t.String())
	a.Exact = a.Err == nil && a.shape.exact
	a.Text, _ = json.Marshal(a.Schema) // a Schema holds only plain data
	h := fnv.New64a()
	h.Write(a.Text)
	a.Hash = h.Sum64()
	analyzed.Store(t, a.Type)
	return a.Type
}

type analysis struct {
	*Type
	open []reflect.Type // the types being visited, to stop at recursion
}

func (a *analysis) refuse(where, why string) *Schema {
	if a.Err == nil {
		a.Err = fmt.Errorf("%w: %s %s", ErrLossy, where, why)
	}
	return &Schema{}
}

func implements[I any](t reflect.Type) bool {
	return reflect.PointerTo(t).Implements(reflect.TypeFor[I]())
}

func marshals(t reflect.Type) bool {
	return implements[json.Marshaler](t) || implements[encoding.TextMarshaler](t)
}

func unmarshals(t reflect.Type) bool {
	return implements[json.Unmarshaler](t) || implements[encoding.TextUnmarshaler](t)
}

// Opaque reports whether t chooses its own JSON, which need not mirror its
// items.
func Opaque(t reflect.Type) bool {
	return marshals(t) || unmarshals(t) || t.Kind() == reflect.Slice && t.Elem().Kind() == reflect.Uint8
}

func (a *analysis) visit(t reflect.Type, where string) *Schema {
	if slices.Contains(a.open, t) {
		return &Schema{}
	}
	a.open = append(a.open, t)
	defer func() { a.open = a.open[:len(a.open)-1] }()

	if t == reflect.TypeFor[url.Userinfo]() { // only a URL that has one is refused
		return &Schema{Type: "object"}
	}
	if marshals(t) || unmarshals(t) {
		switch {
		case t == reflect.TypeFor[time.Time]():
			return &Schema{Type: "string", Format: "date-time"}
		case !unmarshals(t) && t.Kind() == reflect.Struct:
			return a.refuse(where, "can be marshalled but not unmarshalled")
		case !implements[json.Marshaler](t) && !implements[json.Unmarshaler](t):
			return &Schema{Type: "string"}
		}
		return &Schema{}
	}
	switch kind := t.Kind(); kind {
	case reflect.Bool:
		return &Schema{Type: "boolean"}
	case reflect.String:
		if t == reflect.TypeFor[json.Number]() {
			return &Schema{Type: "number"}
		}
		return &Schema{Type: "string"}
	case reflect.Int, reflect.Int8, reflect.Int16, reflect.Int32, reflect.Int64:
		return &Schema{Type: "integer", Format: fmt.Sprint("int", bits(t))}
	case reflect.Uint, reflect.Uint8, reflect.Uint16, reflect.Uint32, reflect.Uint64, reflect.Uintptr:
		return &Schema{Type: "integer", Format: fmt.Sprint("uint", bits(t))}
	case reflect.Float32, reflect.Float64:
		return &Schema{Type: "number"}
	case reflect.Complex64, reflect.Complex128:
		return &Schema{Format: kind.String()}
	case reflect.Interface:
		if t.NumMethod() > 0 {
			return a.refuse(where, "is an interface; use a concrete type")
		}
		return &Schema{}
	case reflect.Pointer:
		s := a.visit(t.Elem(), where)
		s.Nullable = true
		return s
	case reflect.Slice, reflect.Array:
		if Opaque(t) && !marshals(t.Elem()) {
			return &Schema{Type: "string", Format: "byte", Nullable: true}
		}
		s := &Schema{Type: "array", Items: a.visit(t.Elem(), where+"[]"), Nullable: kind == reflect.Slice}
		if kind == reflect.Array {
			s.MaxItems = t.Len()
		}
		return s
	case reflect.Map:
		if key := a.visit(t.Key(), where+" key"); key.Nullable || key.Type != "string" && key.Type != "integer" && !implements[encoding.TextUnmarshaler](t.Key()) {
			return a.refuse(where, "has keys that are not strings, integers or text")
		}
		return &Schema{Type: "object", Values: a.visit(t.Elem(), where+"[]"), Nullable: true}
	case reflect.Struct:
		s := &Schema{Type: "object", Properties: map[string]*Schema{}}
		a.fields(s, t, where)
		return s
	default:
		return a.refuse(where, "is a "+kind.String())
	}
}

// bits is the same on every platform, so that a thread can move between them.
func bits(t reflect.Type) int {
	if k := t.Kind(); k == reflect.Int || k == reflect.Uint || k == reflect.Uintptr {
		return 64
	}
	return t.Bits()
}

func (a *analysis) fields(s *Schema, t reflect.Type, where string) {
	for f := range t.Fields() {
		tag := f.Tag.Get("json")
		name, options, _ := strings.Cut(tag, ",")
		inner := f.Type
		if inner.Kind() == reflect.Pointer {
			inner = inner.Elem()
		}
		switch {
		case f.Name == "_", tag == "-":
		case f.Anonymous && name == "" && inner.Kind() == reflect.Struct:
			for key, field := range a.visit(inner, where+"."+f.Name).Properties {
				s.Properties[key] = cmp.Or(s.Properties[key], field)
			}
		case !f.IsExported():
			a.refuse(where+"."+f.Name, "is unexported; export it, or give the type MarshalJSON and UnmarshalJSON methods")
		default:
			name = cmp.Or(name, f.Name)
			field := a.visit(f.Type, where+"."+f.Name)
			if slices.Contains(strings.Split(options, ","), "string") {
				field = &Schema{Type: "string", Nullable: field.Nullable}
			}
			s.Properties[name] = field
		}
	}
}
