package codec

import (
	"bytes"
	"maps"
	"reflect"
	"slices"
	"strconv"
)

// marshalValue marshals v as package encoding/json would where it lies.
func marshalValue(v reflect.Value) ([]byte, error) {
	if v.CanAddr() {
		v = v.Addr()
	}
	return marshal(v.Interface())
}

// render appends the JSON of v, whose mends are m. Package encoding/json writes all
// of it but the way down to a stand-in or an alias.
func render(out []byte, s *shape, v reflect.Value, m *mend) ([]byte, error) {
	if m == nil || !m.byHand {
		text, err := marshalValue(v)
		if out == nil {
			return text, err
		}
		return append(out, text...), err
	}
	if m.standIn != nil {
		return append(out, m.standIn...), nil
	}
	switch s.form {
	case formPointer:
		return render(out, s.elem, v.Elem(), m)
	case formAny:
		return render(out, shapeOf(v.Elem().Type(), dynamic), v.Elem(), m)
	case formList:
		return renderList(out, s, v, m)
	case formMap:
		return renderMap(out, s, v, m)
	default:
		return renderFields(out, s.fields, v, m)
	}
}

func renderList(out []byte, s *shape, v reflect.Value, m *mend) (_ []byte, err error) {
	mends := m.byStep()
	out = append(out, '[')
	for i := range v.Len() {
		out, err = render(appendComma(out), s.elem, v.Index(i), mends[strconv.Itoa(i)])
		if err != nil {
			return nil, err
		}
	}
	return append(out, ']'), nil
}

func renderMap(out []byte, s *shape, v reflect.Value, m *mend) ([]byte, error) {
	keys, err := keysByName(v)
	if err != nil {
		return nil, err
	}
	mends := m.byStep()
	out = append(out, '{')
	for _, name := range slices.Sorted(maps.Keys(keys)) {
		out, err = render(appendName(out, name), s.elem, v.MapIndex(keys[name]), mends[name])
		if err != nil {
			return nil, err
		}
	}
	return append(out, '}'), nil
}

// renderFields writes some or all of the fields of the struct v as an object.
func renderFields(out []byte, fields []*field, v reflect.Value, m *mend) (_ []byte, err error) {
	mends := m.byStep()
	out = append(out, '{')
	for _, f := range fields {
		part := f.of(v)
		if !f.shows(part) {
			continue
		}
		out = appendName(out, f.name)
		start := len(out)
		out, err = render(out, f.shape, part, mends[f.name])
		if err != nil {
			return nil, err
		}
		if f.quoted && !bytes.Equal(out[start:], null) {
			out = appendQuoted(out[:start], string(out[start:]))
		}
	}
	return append(out, '}'), nil
}
