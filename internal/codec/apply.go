package codec

import (
	"bytes"
	"errors"
	"slices"
)

var errEdit = errors.New("a change does not fit the value before it")

// Apply returns the stored form that the last whole Set and the edits after it add
// up to. It needs no Go type, and its time is linear in the bytes given.
func Apply(edits []Edit) ([]byte, error) {
	start := len(edits) - 1
	for start >= 0 && !edits[start].Whole() {
		start--
	}
	if start < 0 {
		return nil, errEdit
	}
	base, edits := edits[start].Data, edits[start+1:]
	if len(edits) == 0 {
		return base, nil
	}
	if isPlain(base) && !slices.ContainsFunc(edits, needsParsing) {
		return concat(base, edits)
	}
	root, err := newNode(base)
	if err != nil {
		return nil, err
	}
	for _, e := range edits {
		if err := root.edit(e); err != nil {
			return nil, err
		}
	}
	text, m := root.appendTo(make([]byte, 0, len(base)))
	return withMends(text, m), nil
}

func isPlain(stored []byte) bool { return bytes.IndexByte(stored, 0) < 0 }

func needsParsing(e Edit) bool { return e.Op != Append || len(e.Path) > 0 || !isPlain(e.Data) }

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
		if len(e.Data) < 3 || e.Data[0] != base[0] {
			return nil, errEdit
		}
		out = out[:len(out)-1]
		if base[0] == '[' {
			out = append(out, ',')
		}
		out = append(out, e.Data[1:]...)
	}
	return out, nil
}
