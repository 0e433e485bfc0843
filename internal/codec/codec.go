// Package codec stores Go values as JSON, and refuses any value that would not
// come back as it went in.
package codec

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"reflect"
	"unicode/utf8"
)

// ErrLossy marks a type or value that JSON cannot restore.
var ErrLossy = errors.New("cannot be stored")

// Marshal returns v as compact JSON, with no check for loss.
func Marshal(v any) ([]byte, error) {
	var out line
	enc := json.NewEncoder(&out)
	enc.SetEscapeHTML(false)
	if err := enc.Encode(v); err != nil {
		return nil, fmt.Errorf("%w: %w", ErrLossy, err)
	}
	return out[:len(out)-1], nil
}

// A line is like a bytes.Buffer, but takes no more room than it is given bytes.
type line []byte

func (l *line) Write(p []byte) (int, error) {
	*l = append(*l, p...)
	return len(p), nil
}

// RoundTrip encodes the value that ptr points to, and returns a pointer to the
// copy that decoding gives. The two differ at most in what carries no meaning:
// a monotonic clock reading, or spaces in a json.RawMessage.
func RoundTrip(ptr any) (data []byte, restored any, err error) {
	if data, err = Marshal(ptr); err != nil {
		return nil, nil, err
	}
	before := reflect.ValueOf(ptr).Elem()
	after := reflect.New(before.Type())
	if err := json.Unmarshal(data, after.Interface()); err != nil {
		return nil, nil, fmt.Errorf("%w: it cannot be read back: %w", ErrLossy, err)
	}
	if l := compare(before, after.Elem(), false); l != nil {
		return nil, nil, fmt.Errorf("%w: value%s %s", ErrLossy, l.path, l.why)
	}
	return data, after.Interface(), nil
}

// Encode is RoundTrip for a value of type t, or a part of one, when the copy
// is not wanted. It skips the trip where the type allows no loss.
func (t *Type) Encode(ptr any) ([]byte, error) {
	if t.Exact {
		// The encoder writes this escape in place of invalid UTF-8.
		if data, err := Marshal(ptr); err != nil || !bytes.Contains(data, []byte(`\ufffd`)) {
			return data, err
		}
	}
	data, _, err := RoundTrip(ptr)
	return data, err
}

// Parse decodes JSON that a person or another program wrote. An unknown field
// is an error, since it is most likely a typo.
func Parse(data []byte, ptr any) error {
	if !utf8.Valid(data) {
		return errors.New("it is not valid UTF-8")
	}
	dec := json.NewDecoder(bytes.NewReader(bytes.TrimPrefix(data, []byte("\ufeff"))))
	dec.DisallowUnknownFields()
	if err := dec.Decode(ptr); err != nil {
		return err
	}
	if _, err := dec.Token(); !errors.Is(err, io.EOF) {
		return errors.New("more text follows the JSON value")
	}
	return nil
}
