package server

import (
	"maps"
	"slices"
)

// These bound a filter, each of whose parts may be tried on every part of a value.
const (
	maxFilterBytes = 16 << 10
	maxFilterParts = 100
)

// contains reports whether m has all that subset has, at any depth.
func (m metadata) contains(subset metadata) bool {
	for key, wanted := range subset {
		if m[key] == nil || !holds(decodeAny(m[key]), decodeAny(wanted)) {
			return false
		}
	}
	return true
}

// holds takes decoded JSON. An object holds any that has some of its members, and a list
// any that has some of its elements.
func holds(value, wanted any) bool {
	switch wanted := wanted.(type) {
	case map[string]any:
		members, isObject := value.(map[string]any)
		for key, part := range wanted {
			member, has := members[key]
			if !has || !holds(member, part) {
				return false
			}
		}
		return isObject
	case []any:
		elements, isList := value.([]any)
		for _, part := range wanted {
			if !slices.ContainsFunc(elements, func(element any) bool { return holds(element, part) }) {
				return false
			}
		}
		return isList
	}
	return value == wanted
}

// split parts the members that match only themselves from objects and lists.
func (m metadata) split() (exact, nested metadata) {
	exact, nested = metadata{}, metadata{}
	for key, value := range m {
		if value[0] == '{' || value[0] == '[' {
			nested[key] = value
		} else {
			exact[key] = value
		}
	}
	return exact, nested
}

func (m metadata) checkFilter(member string) error {
	if m.size() > maxFilterBytes {
		return invalid("the filter on %s is over %d bytes", member, maxFilterBytes)
	}
	parts := 0
	for _, value := range m {
		parts += countParts(decodeAny(value))
	}
	if parts > maxFilterParts {
		return invalid("the filter on %s has over %d members and elements", member, maxFilterParts)
	}
	return nil
}

// countParts counts decoded JSON itself, and all that is inside it.
func countParts(value any) int {
	inside, _ := value.([]any)
	if members, isObject := value.(map[string]any); isObject {
		inside = slices.Collect(maps.Values(members))
	}
	count := 1
	for _, part := range inside {
		count += countParts(part)
	}
	return count
}
