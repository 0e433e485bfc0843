package codec

import (
	"reflect"
	"slices"
	"strings"
	"unicode"
)

// A field is a struct's field as package encoding/json sees it.
type field struct {
	name   string // in JSON
	goName string // with the names of the structs that it is promoted through
	index  []int
	t      reflect.Type
	shape  *shape

	tagged, quoted      bool
	omitEmpty, omitZero bool
	hasIsZero           bool // omitZero asks the value's own method
	viaPointer          bool // it is promoted through an embedded pointer
	isOdd               bool // only trying a value shows what package json makes of it
	quiet               bool // no value needs a mend
}

type zeroer interface{ IsZero() bool }

// goFields lists a struct's fields for the private setting. An unexported pointer
// is not followed: it may lead to anything.
func goFields(t reflect.Type) []*field {
	var fields []*field
	for f := range t.Fields() {
		if f.Name != "_" && (f.IsExported() || f.Type.Kind() != reflect.Pointer) {
			fields = append(fields, &field{name: f.Name, goName: f.Name, index: f.Index, t: f.Type})
		}
	}
	return fields
}

// jsonFields lists the fields that package encoding/json stores, in its order, and
// those that it does not.
func jsonFields(t reflect.Type) (stored, lost []*field) {
	var w fieldWalk
	w.visit(t, &field{}, []reflect.Type{t})
	rivals := map[string][]*field{}
	for _, f := range w.named {
		rivals[f.name] = append(rivals[f.name], f)
	}
	lost = w.unnamed
	for _, f := range w.named {
		if slices.ContainsFunc(rivals[f.name], f.yieldsTo) {
			lost = append(lost, f)
		} else {
			stored = append(stored, f)
		}
	}
	for _, p := range w.pointers {
		if !slices.ContainsFunc(stored, p.holds) { // nothing would bring it back
			lost = append(lost, p)
		}
	}
	return stored, lost
}

// yieldsTo reports whether a rival for its name keeps f out of the JSON.
func (f *field) yieldsTo(rival *field) bool {
	if len(rival.index) != len(f.index) {
		return len(rival.index) < len(f.index)
	}
	return rival != f && (rival.tagged || !f.tagged)
}

func (f *field) holds(inner *field) bool {
	return len(inner.index) > len(f.index) && slices.Equal(inner.index[:len(f.index)], f.index)
}

// A fieldWalk gathers a struct's fields, and those of the structs that it embeds.
type fieldWalk struct {
	named    []*field // with a name in JSON, which others may have too
	unnamed  []*field
	pointers []*field // embedded ones
}

func (w *fieldWalk) visit(t reflect.Type, outer *field, open []reflect.Type) {
	for sf := range t.Fields() {
		f := newField(sf, outer)
		target := sf.Type
		if target.Kind() == reflect.Pointer && target.Name() == "" {
			target = target.Elem()
		}
		embedsStruct := sf.Anonymous && target.Kind() == reflect.Struct
		switch {
		case sf.Name == "_":
		case sf.Tag.Get("json") == "-" || !sf.IsExported() && !embedsStruct:
			w.unnamed = append(w.unnamed, f)
		case !embedsStruct || f.tagged:
			f.quoted = f.quoted && isScalar(target.Kind())
			f.isOdd = !sf.IsExported() || f.quoted && (marshals(target) || unmarshals(target))
			w.named = append(w.named, f)
		case slices.Contains(open, target):
			w.unnamed = append(w.unnamed, f)
		default:
			if target != sf.Type {
				f.viaPointer = true
				w.pointers = append(w.pointers, f)
			}
			if target != sf.Type && !sf.IsExported() { // decoding cannot allocate it
				w.unnamed = append(w.unnamed, f)
			}
			w.visit(target, f, append(open, target))
		}
	}
}

func newField(sf reflect.StructField, outer *field) *field {
	tag := strings.Split(sf.Tag.Get("json"), ",")
	f := &field{
		name:       sf.Name,
		goName:     strings.TrimPrefix(outer.goName+"."+sf.Name, "."),
		index:      slices.Concat(outer.index, sf.Index),
		t:          sf.Type,
		tagged:     isFieldName(tag[0]),
		quoted:     slices.Contains(tag[1:], "string"),
		omitEmpty:  slices.Contains(tag[1:], "omitempty"),
		omitZero:   slices.Contains(tag[1:], "omitzero"),
		viaPointer: outer.viaPointer,
	}
	if f.tagged {
		f.name = tag[0]
	}
	f.hasIsZero = f.omitZero && (sf.Type.Implements(reflect.TypeFor[zeroer]()) || implements[zeroer](sf.Type))
	return f
}

// isFieldName reports whether package encoding/json takes name from a tag.
func isFieldName(name string) bool {
	return name != "" && !strings.ContainsFunc(name, func(r rune) bool {
		return !unicode.IsLetter(r) && !unicode.IsDigit(r) && !strings.ContainsRune("!#$%&()*+-./:;<=>?@[]^_{|}~ ", r)
	})
}

func isScalar(k reflect.Kind) bool {
	return k == reflect.String || k >= reflect.Bool && k <= reflect.Float64
}

// mayHideValue reports whether leaving the field out of the JSON can lose anything
// of a type that needs no mends itself.
func (f *field) mayHideValue() bool {
	k := f.t.Kind()
	return f.hasIsZero || f.omitEmpty && (k == reflect.Slice || k == reflect.Map) || f.viaPointer && (f.omitEmpty || f.omitZero)
}

// of returns the field of v. It is not valid if an embedded pointer is nil.
func (f *field) of(v reflect.Value) reflect.Value {
	if f.shape != nil && f.shape.setting.isPrivate() {
		return exposed(v, f.index[0])
	}
	part, _ := v.FieldByIndexErr(f.index)
	return part
}

// reach returns the field of the settable v, and allocates the embedded pointers
// on the way. It is not valid if one of them cannot be set.
func (f *field) reach(v reflect.Value) reflect.Value {
	if !f.viaPointer {
		return f.of(v)
	}
	for _, i := range f.index {
		if v.Kind() == reflect.Pointer && v.IsNil() {
			if !v.CanSet() {
				return reflect.Value{}
			}
			v.Set(reflect.New(v.Type().Elem()))
		}
		v = reflect.Indirect(v).Field(i)
	}
	return v
}

// shows reports whether the JSON has a member for part, the field's value.
func (f *field) shows(part reflect.Value) bool {
	switch {
	case !part.IsValid(), f.omitEmpty && isEmpty(part):
		return false
	case f.hasIsZero:
		return !saysZero(part)
	default:
		return !f.omitZero || !part.IsZero()
	}
}

func isEmpty(v reflect.Value) bool {
	switch v.Kind() {
	case reflect.Array, reflect.Map, reflect.Slice, reflect.String:
		return v.Len() == 0
	case reflect.Struct, reflect.Complex64, reflect.Complex128:
		return false
	default:
		return v.IsZero()
	}
}

func saysZero(v reflect.Value) bool {
	if v.Kind() != reflect.Pointer && v.Kind() != reflect.Interface {
		v = addressable(v).Addr()
	}
	return v.IsNil() || v.Interface().(zeroer).IsZero()
}
