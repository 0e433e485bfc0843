package memory

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"reflect"
	"unicode/utf8"

	"github.com/superstep/superstep/internal/codec"
)

// encode returns the stored form of a value.
func encode[T any](value T) ([]byte, error) {
	data, err := storedForm(value)
	if err != nil {
		return nil, fmt.Errorf("%w value: %w", ErrInvalid, err)
	}
	return withinLimit(data)
}

func withinLimit(data []byte) ([]byte, error) {
	if len(data) > MaxValue {
		return nil, fmt.Errorf("%w value: it takes %d bytes, and the limit is %d", ErrInvalid, len(data), MaxValue)
	}
	return data, nil
}

// revise returns what change makes of a stored form, with the fields that T lacks.
func revise[T any](old []byte, change func(T) (T, error)) ([]byte, error) {
	value, err := decode[T](old)
	if err != nil {
		return nil, err
	}
	read, err := storedForm(value) // now, since change may alter what value points to
	if err != nil {
		return nil, fmt.Errorf("%w value: %w", ErrInvalid, err)
	}
	value, err = change(value)
	if err != nil {
		return nil, err
	}
	next, err := encode(value)
	if err != nil || bytes.Equal(read, old) {
		return next, err
	}
	whole, err := codec.KeepUnread(old, read, next)
	if err == nil && !readsAs[T](whole, next) {
		err = errors.New("they would undo the change")
	}
	if err != nil {
		return nil, fmt.Errorf("%w update: the item has fields that %v lacks, and %w; use a type that has them, or Put to drop them",
			ErrInvalid, reflect.TypeFor[T](), err)
	}
	return withinLimit(whole)
}

// readsAs reports whether two stored forms are the same T. A type that decodes itself may
// read a field that it never writes.
func readsAs[T any](a, b []byte) bool {
	first, firstErr := decode[T](a)
	second, secondErr := decode[T](b)
	return firstErr == nil && secondErr == nil && codec.Identical(first, second)
}

func storedForm[T any](value T) ([]byte, error) {
	raw, isJSON := any(&value).(*json.RawMessage)
	if isJSON { // it stands for an item of any type, so it has to be readable as one
		if !json.Valid(*raw) || !utf8.Valid(*raw) {
			return nil, errors.New("it is not JSON in UTF-8")
		}
		return bytes.Clone(*raw), nil
	}
	t := codec.Analyze(reflect.TypeFor[T]())
	if t.Err != nil {
		return nil, t.Err
	}
	return t.Encode(&value)
}

func decode[T any](data []byte) (T, error) {
	var value T
	raw, wantsJSON := any(&value).(*json.RawMessage)
	if wantsJSON { // whatever type it was stored from
		*raw = bytes.Clone(jsonOf(data))
		return value, nil
	}
	err := codec.Decode(data, &value)
	if err != nil {
		var zero T
		return zero, fmt.Errorf("the item is not a %v: %w", reflect.TypeFor[T](), err)
	}
	return value, nil
}

// jsonOf returns the JSON in a stored form.
func jsonOf(data []byte) []byte {
	text, _ := codec.Split(data)
	return text
}

// generic returns JSON as maps, slices and the like, with its numbers as written.
func generic(text []byte) (any, error) {
	decoder := json.NewDecoder(bytes.NewReader(text))
	decoder.UseNumber()
	var value any
	err := decoder.Decode(&value)
	return value, err
}
