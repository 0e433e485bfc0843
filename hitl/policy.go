package hitl

import (
	"bytes"
	"encoding/json"
	"maps"
)

// A Permission is a policy's word on a call. The zero value asks.
type Permission int

// Any other number counts as Ask.
const (
	Ask   Permission = iota // run it only if a person accepts it
	Allow                   // run it unattended
	Deny                    // never run it
)

// ByName returns a policy that looks up the call's name, and asks about any
// name that permissions lacks.
func ByName(permissions map[string]Permission) func(Call) Permission {
	permissions = maps.Clone(permissions)
	return func(c Call) Permission { return permissions[c.Name] }
}

// SameArgs is a [Gate.Dedupe] under which calls match if their arguments are the
// same JSON, whatever its spacing, escapes and order of keys.
func SameArgs(c Call) string {
	var value any
	dec := json.NewDecoder(bytes.NewReader(c.Args))
	dec.UseNumber()
	if err := dec.Decode(&value); err != nil {
		return string(c.Args)
	}
	sorted, err := json.Marshal(value)
	if err != nil {
		return string(c.Args)
	}
	return string(sorted)
}
