package graph

import (
	"cmp"
	"slices"

	"github.com/superstep/superstep/internal/likeness"
	"github.com/superstep/superstep/internal/record"
)

// A series is a task's calls that have the same scope, graph and input. It says which of
// those that earlier attempts made each call of this attempt repeats.
type series struct {
	unclaimed []*record.Call // in order of count
	recorded  map[int]bool   // their counts, claimed or not
	taken     int            // no count up to this one is free
	mixed     bool           // they differ in their graph's settings
	overlap   bool           // some of them ran at once, so their order means nothing

	running int
	failed  []failedCall // in this attempt, since a call last began
}

func (s *series) remember(c *record.Call) {
	put(&s.recorded, c.Count, true)
	s.unclaimed = append(s.unclaimed, c)
	s.mixed = s.mixed || c.Settings != s.unclaimed[0].Settings
	s.overlap = s.overlap || c.Overlaps
}

func (s *series) sort() {
	slices.SortFunc(s.unclaimed, func(a, b *record.Call) int { return cmp.Compare(a.Count, b.Count) })
}

// next returns the count of the next call, whose graph has those settings. Other settings make
// another call only where nothing else tells calls apart, since a node may give new ones each time.
func (s *series) next(settings record.Digest) int {
	for s.recorded[s.taken+1] {
		s.taken++
	}
	at := -1
	if s.mixed {
		at = slices.IndexFunc(s.unclaimed, func(c *record.Call) bool { return c.Settings == settings })
	}
	// A fork keeps only one call of a series, and those before it are made anew.
	inTurn := len(s.unclaimed) > 0 && s.unclaimed[0].Count <= s.taken && (!s.mixed || !s.overlap)
	if at < 0 && !inTurn {
		s.taken++
		return s.taken
	}
	at = max(at, 0)
	count := s.unclaimed[at].Count
	copy(s.unclaimed[1:], s.unclaimed[:at])
	s.unclaimed = s.unclaimed[1:]
	return count
}

// settingsDigest sums up the settings that a called graph got through With.
func settingsDigest(f *frame) record.Digest {
	var parts []string
	for _, setting := range f.g.settings[f.g.ownSettings:] {
		parts = append(parts, likeness.Plain(setting))
	}
	return record.Sum(f.run.identity.secret(), parts...)
}
