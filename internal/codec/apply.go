package codec

import (
	"encoding/json"
	"errors"
	"maps"
	"slices"
)

var errEdit = errors.New("a change does not fit the value before it")

// Apply returns the JSON that a Set and the edits after it add up to. It needs
// no Go type, and its time is linear in the bytes given.
func Apply(edits []Edit) ([]byte, error) {
	for i, e := range slices.Backward(edits) {
		if e.Whole() {
			edits = edits[i:]
			break
		}
	}
	if len(edits) == 0 || edits[0].Op != Set {
		return nil, errEdit
	}
	base, edits := edits[0].Data, edits[1:]
	has := func(ops ...Op) bool {
		return slices.ContainsFunc(edits, func(e Edit) bool { return slices.Contains(ops, e.Op) })
	}
	switch {
	case len(edits) == 0:
		return base, nil
	case has(Put, Delete):
		return applyToObject(base, edits)
	case has(Splice):
		return applyToArray(base, edits)
	}
	return concat(base, edits)
}

// concat joins strings or arrays without parsing them. Diff never appends to
// an empty value, and never appends nothing.
func concat(base []byte, edits []Edit) ([]byte, error) {
	if len(base) < 3 || base[0] != '"' && base[0] != '[' {
		return nil, errEdit
	}
	size := len(base)
	for _, e := range edits {
		size += len(e.Data)
	}
	out := append(make([]byte, 0, size), base...)
	for _, e := range edits {
		if e.Op != Append || len(e.Data) < 3 || e.Data[0] != base[0] {
			return nil, errEdit
		}
		if out = out[:len(out)-1]; base[0] == '[' {
			out = append(out, ',')
		}
		out = append(out, e.Data[1:]...)
	}
	return out, nil
}

func applyToArray(base []byte, edits []Edit) ([]byte, error) {
	var items []json.RawMessage
	if json.Unmarshal(base, &items) != nil {
		return nil, errEdit
	}
	for _, e := range edits {
		if e.Op == Append {
			e.At, e.Drop = len(items), 0
		}
		var added []json.RawMessage
		if json.Unmarshal(e.Data, &added) != nil || e.At < 0 || e.Drop < 0 || e.At > len(items) || e.Drop > len(items)-e.At {
			return nil, errEdit
		}
		items = slices.Replace(items, e.At, e.At+e.Drop, added...)
	}
	return Marshal(items)
}

func applyToObject(base []byte, edits []Edit) ([]byte, error) {
	var members map[string]json.RawMessage
	if json.Unmarshal(base, &members) != nil || members == nil {
		return nil, errEdit
	}
	for _, e := range edits {
		var given map[string]json.RawMessage
		if json.Unmarshal(e.Data, &given) != nil || e.Op != Put && e.Op != Delete {
			return nil, errEdit
		}
		if e.Op == Put {
			maps.Copy(members, given)
			continue
		}
		for key := range given {
			delete(members, key)
		}
	}
	return Marshal(members)
}
