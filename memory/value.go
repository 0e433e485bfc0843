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
	if len(data) > MaxValue {
		return nil, fmt.Errorf("%w value: it takes %d bytes, and the limit is %d", ErrInvalid, len(data), MaxValue)
	}
	return data, nil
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
