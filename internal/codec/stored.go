package codec

import (
	"bytes"
	"encoding/json"
	"fmt"
	"reflect"
	"slices"
	"unicode/utf8"
)

// Split takes a stored form apart. The mends are nil if it is plain JSON.
func Split(stored []byte) (text, mends []byte) {
	text, mends, _ = bytes.Cut(stored, []byte{0})
	return slices.Clip(text), mends
}

// SplitToSend is Split for JSON that will be read as input from outside, and so must
// be UTF-8. Only a json.RawMessage can spoil that, and then a mend has its bytes.
func SplitToSend(stored []byte) (text, mends []byte) {
	text, mends = Split(stored)
	return asUTF8(text), mends
}

// asUTF8 replaces each bad byte, as package encoding/json does in a string.
func asUTF8(text []byte) []byte {
	if utf8.Valid(text) {
		return text
	}
	return []byte(string(bytes.Runes(text)))
}

// Join undoes Split.
func Join(text, mends []byte) []byte {
	if len(mends) == 0 || string(mends) == "null" {
		return text
	}
	return slices.Concat(text, []byte{0}, mends)
}

// withMends returns the stored form of text, which it may extend, and m.
func withMends(text []byte, m *mend) []byte {
	if m == nil {
		return text
	}
	return m.appendTo(append(text, 0))
}

// Encode returns the stored form of *ptr, a value of type t.
func (t *Type) Encode(ptr any) ([]byte, error) {
	return encode(t.shape, reflect.ValueOf(ptr).Elem(), 0)
}

// encode returns the stored form of v, which lies within depth arrays and objects.
func encode(s *shape, v reflect.Value, depth int) ([]byte, error) {
	m, l := survey(s, v, depth)
	if l != nil {
		return nil, l.err()
	}
	text, err := render(nil, s, v, m)
	if err != nil {
		return nil, fmt.Errorf("%w: %w", ErrLossy, err)
	}
	return withMends(text, m), nil
}

// Restored returns a pointer to what a store would give back for *ptr.
func (t *Type) Restored(ptr any) (any, error) {
	stored, err := t.Encode(ptr)
	if err != nil {
		return nil, err
	}
	restored := reflect.New(t.shape.t).Interface()
	if err := Decode(stored, restored); err != nil {
		return nil, fmt.Errorf("%w: it cannot be read back: %w", ErrLossy, err)
	}
	return restored, nil
}

// Decode fills *ptr, which must be zero, from a stored form. It skips the fields
// that the type lacks.
func Decode(stored []byte, ptr any) error {
	text, mends := Split(stored)
	err := json.Unmarshal(text, ptr)
	if err != nil || mends == nil {
		return err
	}
	return new(restorer).restoreAll(mends, ptr)
}

// DecodeStrict is Decode for what may have come from outside. As in [Parse], an
// unknown field is an error. So are mends that make the value say something that
// its JSON does not, since the JSON is what people and schemas check.
func DecodeStrict(stored []byte, ptr any) error {
	text, mends := Split(stored)
	if mends == nil {
		return Parse(text, ptr)
	}
	if err := parseFields(text, ptr); err != nil {
		return err
	}
	said, err := escapedJSON(reflect.ValueOf(ptr).Elem())
	if err != nil {
		return err
	}
	r := restorer{strict: true}
	if err := r.restoreAll(mends, ptr); err != nil {
		return err
	}
	says, err := withoutMends(reflect.ValueOf(ptr).Elem())
	if err != nil || !bytes.Equal(asUTF8(said), asUTF8(says)) {
		return fmt.Errorf("%w: they contradict the JSON", errMends)
	}
	return nil
}

// withoutMends returns as JSON what v would become if its mends were lost.
func withoutMends(v reflect.Value) ([]byte, error) {
	stored, err := encode(shapeOf(v.Type(), declared), v, 0)
	if err != nil {
		return nil, err
	}
	text, _ := Split(stored)
	plain := reflect.New(v.Type())
	if err := json.Unmarshal(text, plain.Interface()); err != nil {
		return nil, err
	}
	return escapedJSON(plain.Elem())
}

// escapedJSON returns the JSON of v with HTML escaped, as a transport may have done.
func escapedJSON(v reflect.Value) ([]byte, error) {
	stored, err := encode(shapeOf(v.Type(), declared), v, 0)
	text, _ := Split(stored)
	var escaped bytes.Buffer
	json.HTMLEscape(&escaped, text)
	return escaped.Bytes(), err
}
