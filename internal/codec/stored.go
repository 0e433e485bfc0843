package codec

import (
	"bytes"
	"encoding/json"
	"slices"
)

// Split takes a stored form apart. The mends are nil if it is plain JSON.
func Split(stored []byte) (text, mends []byte) {
	text, mends, _ = bytes.Cut(stored, []byte{0})
	return slices.Clip(text), mends
}

// Join undoes Split.
func Join(text, mends []byte) []byte {
	if len(mends) == 0 || string(mends) == "null" {
		return text
	}
	return slices.Concat(text, []byte{0}, mends)
}

// Decode fills *ptr, which must be zero, from a stored form.
func Decode(stored []byte, ptr any) error { return json.Unmarshal(stored, ptr) }

// DecodeStrict is Decode for what may have come from outside.
func DecodeStrict(stored []byte, ptr any) error { return Parse(stored, ptr) }
