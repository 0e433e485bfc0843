package memory

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"math/big"
	"slices"
	"strings"
	"time"

	"github.com/superstep/superstep/internal/codec"
)

// A Filter says what the fields of a value must hold, by their JSON names. A field
// must equal what is given for it, unless that is itself an object. Then its
// members are conditions on the field's own fields, or these operators:
//
//	$eq, $ne              equal or not, as a whole
//	$gt, $gte, $lt, $lte  of numbers, of times, or of other strings bytewise
//	$in                   equal to one in a list
//
// For example:
//
//	memory.Filter{"kind": "pet", "age": memory.Filter{"$gte": 3}}
//
// A field that an item lacks counts as null. One that the collection's struct type lacks
// is [ErrInvalid].
type Filter map[string]any

// A predicate tests a value as [generic] returns it.
type predicate func(value any) bool

// compile returns a test for values of a schema, or nil for an empty filter. text is the filter as JSON.
func (f Filter) compile(of *codec.Schema) (test predicate, text []byte, err error) {
	if len(f) == 0 {
		return nil, nil, nil
	}
	text, err = codec.Marshal(f)
	if err != nil {
		return nil, nil, err
	}
	// JSON has this escape only in place of a bad byte, and all of those would be equal.
	if bytes.Contains(bytes.ReplaceAll(text, []byte(`\\`), nil), []byte(`\ufffd`)) {
		return nil, nil, errors.New("it holds text that is not UTF-8")
	}
	tree, err := generic(text)
	if err == nil {
		err = checkNames(tree, of)
	}
	if err != nil {
		return nil, nil, err
	}
	test, err = condition(tree)
	return test, text, err
}

// checkNames refuses a field that a struct lacks, since a typo would just match nothing.
func checkNames(want any, of *codec.Schema) error {
	members, _ := want.(map[string]any)
	if of == nil || of.Type != "object" {
		return nil
	}
	for _, name := range slices.Sorted(maps.Keys(members)) {
		if strings.HasPrefix(name, "$") {
			continue
		}
		inner := cmp.Or(of.Values, of.Properties[name])
		if inner == nil {
			return fmt.Errorf("there is no field %.40q; the fields there are %q", name, slices.Sorted(maps.Keys(of.Properties)))
		}
		err := checkNames(members[name], inner)
		if err != nil {
			return err
		}
	}
	return nil
}

func condition(want any) (predicate, error) {
	members, isObject := want.(map[string]any)
	if !isObject || len(members) == 0 {
		return operator("$eq", want)
	}
	var tests []predicate
	for _, name := range slices.Sorted(maps.Keys(members)) {
		compile := field
		if strings.HasPrefix(name, "$") {
			compile = operator
		}
		test, err := compile(name, members[name])
		if err != nil {
			return nil, err
		}
		tests = append(tests, test)
	}
	return func(value any) bool {
		return !slices.ContainsFunc(tests, func(test predicate) bool { return !test(value) })
	}, nil
}

func field(name string, want any) (predicate, error) {
	test, err := condition(want)
	return func(value any) bool {
		object, _ := value.(map[string]any)
		return test(object[name])
	}, err
}

func operator(name string, operand any) (predicate, error) {
	switch name {
	case "$eq":
		return func(value any) bool { return equal(value, operand) }, nil
	case "$ne":
		return func(value any) bool { return !equal(value, operand) }, nil
	case "$in":
		list, isList := operand.([]any)
		if !isList && operand != nil { // a nil slice is an empty list
			return nil, fmt.Errorf("%s needs a list", name)
		}
		return func(value any) bool {
			return slices.ContainsFunc(list, func(item any) bool { return equal(value, item) })
		}, nil
	case "$gt":
		return ordering(name, operand, +1)
	case "$gte":
		return ordering(name, operand, +1, 0)
	case "$lt":
		return ordering(name, operand, -1)
	case "$lte":
		return ordering(name, operand, -1, 0)
	}
	return nil, fmt.Errorf("unknown operator %.40q; use $eq, $ne, $gt, $gte, $lt, $lte or $in", name)
}

// ordering passes a value whose order against the operand is one of those given.
func ordering(name string, operand any, orders ...int) (predicate, error) {
	_, ordered := compare(operand, operand)
	if !ordered {
		return nil, fmt.Errorf("%s needs a number, a time or a string", name)
	}
	return func(value any) bool {
		order, ordered := compare(value, operand)
		return ordered && slices.Contains(orders, order)
	}, nil
}

func equal(a, b any) bool {
	switch a := a.(type) {
	case []any:
		b, isList := b.([]any)
		return isList && slices.EqualFunc(a, b, equal)
	case map[string]any:
		b, isObject := b.(map[string]any)
		return isObject && maps.EqualFunc(a, b, equal)
	}
	order, ordered := compare(a, b)
	return ordered && order == 0 || a == b
}

// compare orders two numbers or two strings.
func compare(a, b any) (order int, ordered bool) {
	switch a := a.(type) {
	case json.Number:
		b, isNumber := b.(json.Number)
		if isNumber {
			return compareNumbers(a, b)
		}
	case string:
		b, isString := b.(string)
		if isString {
			return compareStrings(a, b), true
		}
	}
	return 0, false
}

// compareNumbers keeps the digits that a float64 would lose, as in a 64-bit ID.
func compareNumbers(a, b json.Number) (order int, ordered bool) {
	const bits, longest = 256, 1000 // parsing takes more than linear time
	if max(len(a), len(b)) > longest {
		return 0, false
	}
	x, _, errX := big.ParseFloat(string(a), 10, bits, big.ToNearestEven)
	y, _, errY := big.ParseFloat(string(b), 10, bits, big.ToNearestEven)
	if errX != nil || errY != nil {
		return 0, false
	}
	return x.Cmp(y), true
}

// compareStrings compares times as instants, since their text varies with the zone.
func compareStrings(a, b string) int {
	y, err := time.Parse(time.RFC3339, b)
	if err != nil {
		return cmp.Compare(a, b)
	}
	x, err := time.Parse(time.RFC3339, a)
	if err != nil {
		return cmp.Compare(a, b)
	}
	return x.Compare(y)
}
