// Package mediatype sorts files as the adapters do, for them and for the agent that
// must know beforehand what they will send. Its types are in lower case, without parameters.
package mediatype

import (
	"slices"
	"strings"
)

// IsImage reports whether kind is a type of image that every provider takes.
func IsImage(kind string) bool {
	return slices.Contains([]string{"image/png", "image/jpeg", "image/jpg", "image/gif", "image/webp"}, kind)
}

// IsText reports whether data of that kind is sent as text.
func IsText(kind string) bool {
	_, subtype, _ := strings.Cut(kind, "/")
	_, syntax, _ := strings.Cut(subtype, "+")
	textual := []string{"json", "xml", "yaml", "x-yaml", "toml", "javascript", "x-ndjson", "sql"}
	return strings.HasPrefix(kind, "text/") || slices.Contains(textual, subtype) || slices.Contains(textual, syntax)
}
