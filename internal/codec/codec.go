// Package codec stores Go values so that they come back exactly, and refuses any
// value that would not.
//
// A value's stored form is the JSON that package encoding/json gives it. Where
// that JSON alone would come back changed, a NUL byte and mends follow it.
// docs/format-values.md describes both, and the edits that turn one value into the next.
package codec

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"reflect"
	"unicode/utf8"
)

// ErrLossy marks a type or value that cannot be restored.
var ErrLossy = errors.New("cannot be stored")

// Marshal returns v as compact JSON, with no check for loss.
func Marshal(v any) ([]byte, error) {
	data, err := marshal(v)
	if err != nil {
		return nil, fmt.Errorf("%w: %w", ErrLossy, err)
	}
	return data, nil
}

func marshal(v any) ([]byte, error) {
	var out line
	enc := json.NewEncoder(&out)
	enc.SetEscapeHTML(false)
	if err := enc.Encode(v); err != nil {
		return nil, err
	}
	return out[:len(out)-1], nil
}

// A line is like a bytes.Buffer, but takes no more room than it is given bytes.
type line []byte

func (l *line) Write(p []byte) (int, error) {
	*l = append(*l, p...)
	return len(p), nil
}

// RoundTrip is for a value that must travel as JSON alone. It encodes the value
// that ptr points to, and returns a pointer to the copy that decoding gives. The
// two differ at most in a monotonic clock reading, a time zone that has no name,
// and spaces in a json.RawMessage.
func RoundTrip(ptr any) (data []byte, restored any, err error) {
	data, err = Marshal(ptr)
	if err != nil {
		return nil, nil, err
	}
	before := reflect.ValueOf(ptr).Elem()
	after := reflect.New(before.Type())
	if err := json.Unmarshal(data, after.Interface()); err != nil {
		return nil, nil, fmt.Errorf("%w: it cannot be read back: %w", ErrLossy, err)
	}
	if !equivalent(before, after.Elem()) {
		return nil, nil, whyChanged(before)
	}
	return data, after.Interface(), nil
}

// whyChanged names a place where JSON alone would change v.
func whyChanged(v reflect.Value) error {
	m, l := survey(shapeOf(v.Type(), declared), v, 0)
	if l != nil {
		return l.err()
	}
	var path string
	for m != nil && len(m.children) > 0 && m.typeName == "" {
		path += fmt.Sprintf("[%q]", m.children[0].step)
		m = m.children[0].mend
	}
	return fmt.Errorf("%w: value%s would come back changed from JSON alone, as do text that is not UTF-8, "+
		"a named time zone, an int in an any, and an empty list tagged omitempty", ErrLossy, path)
}

// Parse decodes JSON that a person or another program wrote. An unknown field
// is an error, since it is most likely a typo.
func Parse(data []byte, ptr any) error {
	if !utf8.Valid(data) {
		return errors.New("it is not valid UTF-8")
	}
	return parseFields(data, ptr)
}

func parseFields(data []byte, ptr any) error {
	data = bytes.TrimPrefix(data, []byte("\ufeff"))
	dec := json.NewDecoder(bytes.NewReader(data))
	dec.DisallowUnknownFields()
	if err := dec.Decode(ptr); err != nil {
		return err
	}
	if len(bytes.TrimLeft(data[dec.InputOffset():], " \t\r\n")) > 0 {
		return errors.New("more text follows the JSON value")
	}
	return nil
}
