package channel

import "strings"

// A Set is several channels that pass as one Handle.
type Set struct{ members []Handle }

// NewSet gathers handles, which may be sets themselves.
func NewSet(handles []Handle) *Set { return &Set{Flatten(handles)} }

// Name lists the names of the members.
func (s *Set) Name() string {
	var names []string
	for _, h := range s.members {
		if d := DefOf(h); d != nil {
			names = append(names, d.Name)
		}
	}
	return strings.Join(names, ", ")
}

func (*Set) def() *Def { return nil }

// Flatten returns a new list, never nil, with the members of each Set in its place.
func Flatten(handles []Handle) []Handle {
	flat := make([]Handle, 0, len(handles))
	for _, h := range handles {
		if set, ok := h.(*Set); ok {
			flat = append(flat, set.members...)
		} else {
			flat = append(flat, h)
		}
	}
	return flat
}

// Strict reports whether reading a channel that s lacks is a mistake, and not a zero.
func (s Snapshot) Strict() bool { return s.base != nil && s.base.layout.cure != "" }
