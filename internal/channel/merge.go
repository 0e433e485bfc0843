package channel

import (
	"iter"
	"slices"
)

// A Merger gathers one superstep's writes and folds each channel's at once. It
// keeps its buffers from step to step. The zero Merger is ready to use.
type Merger struct {
	groups []group
	where  []int32 // by channel index: its place in groups, plus one
	slab   []slot

	// Folding is the channel whose reducer is running, so that a panic can name it.
	Folding *Def
}

type group struct {
	index  int
	writer int
	writes []Write
}

// maxRecent is how many cells a snapshot holds apart from its base.
const maxRecent = 6

// Reset forgets the writes added so far.
func (m *Merger) Reset() {
	for i := range m.groups {
		g := &m.groups[i]
		m.where[g.index] = 0
		for j := range g.writes {
			g.writes[j] = nil
		}
	}
	m.groups = m.groups[:0]
}

// Release is Reset, and also lets go of every value, before m is pooled.
func (m *Merger) Release() {
	m.Reset()
	m.slab = nil
}

// Add adds one writer's writes, all of which l must know. If a channel with no
// reducer already has another writer, it returns that channel and writer.
func (m *Merger) Add(l *Layout, writer int, writes []Write) (conflict *Def, rival int) {
	if m.where == nil {
		m.where = make([]int32, len(l.Defs))
	}
	for _, w := range writes {
		d, _ := w.target()
		if d == nil {
			continue
		}
		index := l.Index(d)
		if m.where[index] == 0 {
			n := len(m.groups)
			m.groups = slices.Grow(m.groups, 1)[:n+1]
			g := &m.groups[n]
			g.index, g.writer, g.writes = index, writer, g.writes[:0]
			m.where[index] = int32(n + 1)
		}
		g := &m.groups[m.where[index]-1]
		if !d.Reduces && g.writer != writer {
			return d, g.writer
		}
		g.writes = append(g.writes, w)
	}
	return nil, 0
}

// Written visits the index of each channel that has been written since Reset.
func (m *Merger) Written() iter.Seq[int] {
	return func(yield func(int) bool) {
		for i := range m.groups {
			if !yield(m.groups[i].index) {
				return
			}
		}
	}
}

// Merge returns s after the writes. It runs the reducers, which may panic.
func (m *Merger) Merge(s Snapshot) Snapshot {
	if len(m.groups) == 0 {
		return s
	}
	need := len(s.recent) + len(m.groups)
	if len(m.slab) < need {
		m.slab = make([]slot, max(need, 8))
	}
	recent := m.slab[:0]
	for _, old := range s.recent {
		if m.where[old.index] == 0 {
			recent = append(recent, old)
		}
	}
	for i := range m.groups {
		g := &m.groups[i]
		cell := g.writes[len(g.writes)-1]
		if d := s.layout.Defs[g.index]; d.Reduces {
			m.Folding = d
			cell = d.fold(s.Cell(g.index), g.writes)
			m.Folding = nil
		}
		recent = append(recent, slot{g.index, cell})
	}
	m.slab = m.slab[len(recent):]
	if len(recent) <= maxRecent {
		return Snapshot{s.layout, s.base, slices.Clip(recent)}
	}
	base := slices.Clone(s.base)
	for _, r := range recent {
		base[r.index] = r.cell
	}
	return Snapshot{layout: s.layout, base: base}
}
