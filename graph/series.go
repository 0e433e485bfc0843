package graph

import (
	"cmp"
	"slices"

	"github.com/superstep/superstep/internal/record"
	"github.com/superstep/superstep/internal/thread"
)

// A series is a task's calls that have the same scope, graph and input. It says which of
// those that earlier attempts made each call of this attempt repeats.
type series struct {
	unclaimed []*thread.Work // in the order in which they are handed out
	recorded  map[int]bool   // their counts, claimed or not
	mixed     bool           // they differ in their graph's settings
	taken     int            // no count up to this one is free
}

// arrange puts the calls that broke off last, and the latest of those first. A node that
// tries a call until it works then gets the try that did, and repeats none of its effects.
func (s *series) arrange() {
	brokenOff := map[*thread.Work]bool{}
	for _, w := range s.unclaimed {
		put(&s.recorded, w.Call.Count, true)
		s.mixed = s.mixed || w.Call.Settings != s.unclaimed[0].Call.Settings
		brokenOff[w] = brokeOff(w)
	}
	slices.SortFunc(s.unclaimed, func(a, b *thread.Work) int {
		switch {
		case brokenOff[a] && brokenOff[b]:
			return cmp.Compare(b.Call.Count, a.Call.Count)
		case brokenOff[a]:
			return 1
		case brokenOff[b]:
			return -1
		}
		return cmp.Compare(a.Call.Count, b.Call.Count)
	})
}

// brokeOff reports whether a call is known to have failed or been cut off. One whose steps
// are not kept has to run again from its start anyway, so it keeps its place.
func brokeOff(w *thread.Work) bool {
	if kept, unstored := w.Decoded.(*progress); unstored {
		return len(kept.tasks) > 0
	}
	exhausted := w.Note != nil
	return w.Last != nil && !w.Last.Finished() && !w.Waits() && !exhausted
}

// next returns the count of the next call, whose graph has those settings. They matter only
// where they tell recorded calls apart, since a node may change them from attempt to attempt.
func (s *series) next(settings record.Digest) int {
	free := s.taken + 1
	for s.recorded[free] {
		free++
	}
	at := slices.IndexFunc(s.unclaimed, func(w *thread.Work) bool { return !s.mixed || w.Call.Settings == settings })
	// A fork keeps one call of a series, and those before it are made anew.
	if at < 0 || !s.mixed && free < s.unclaimed[at].Call.Count {
		s.taken = free
		return free
	}
	s.taken = free - 1
	count := s.unclaimed[at].Call.Count
	copy(s.unclaimed[1:], s.unclaimed[:at])
	s.unclaimed = s.unclaimed[1:]
	return count
}
