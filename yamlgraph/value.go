package yamlgraph

// value is a decoded part of the file, with its place. A nil *value is a field
// that is absent; every method accepts one.
type value struct {
	key     string   // in its map
	keyAt   position // of the key, or of the item in a list
	valueAt position
	bad     bool // an error has been reported, and the rest is unset

	scalar
	parts []*value // of a list or map, in file order
}

// get follows keys down through records.
func (v *value) get(path ...string) *value {
	for _, key := range path {
		parts := v.all()
		v = nil
		for _, part := range parts {
			if part.key == key {
				v = part
				break
			}
		}
	}
	return v
}

func (v *value) all() []*value {
	if v == nil {
		return nil
	}
	return v.parts
}

// ok reports whether v is present and well formed.
func (v *value) ok() bool { return v != nil && !v.bad }

func (v *value) isTrue() bool { return v.textOr("") == "true" }

func (v *value) textOr(fallback string) string {
	if !v.ok() {
		return fallback
	}
	return v.text
}

func (v *value) integerOr(fallback int) int {
	if !v.ok() {
		return fallback
	}
	return v.integer
}

// texts returns a list's items without repeats.
func (v *value) texts() []string {
	var texts []string
	seen := map[string]bool{}
	for _, item := range v.all() {
		if !seen[item.text] {
			seen[item.text] = true
			texts = append(texts, item.text)
		}
	}
	return texts
}
