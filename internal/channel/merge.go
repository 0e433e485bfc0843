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
	grown  int // the size of the last slab, which is small for a short run

	// Folding is the channel whose reducer is running, so that a panic can name it.
	Folding *Def
}

type group struct {
	index  int
	writer int
	last   Write
	writes []Write // all of them, if the channel has a reducer
}

// maxRecent is how many cells a snapshot holds apart from its base.
const maxRecent = 6

// Reset forgets the writes added so far.
func (m *Merger) Reset() {
	for i := range m.groups {
		g := &m.groups[i]
		m.where[g.index] = 0
	}
	m.groups = m.groups[:0]
}

// Release is Reset, and also lets go of every value, before m is pooled.
func (m *Merger) Release() {
	m.Reset()
	for i, all := 0, m.groups[:cap(m.groups)]; i < len(all) && all[i].last != nil; i++ {
		clear(all[i].writes[:cap(all[i].writes)])
		all[i].last = nil
	}
	m.slab, m.grown = nil, 0
}

// Add adds one writer's writes, all of which l must know. If a channel with no
// reducer already has another writer, it returns that channel.
func (m *Merger) Add(l *Layout, writer int, writes []Write) (conflict *Def) {
	if m.where == nil {
		m.where = make([]int32, len(l.Defs))
	}
	for _, w := range writes {
		d, _ := w.target()
		if d == nil {
			continue
		}
		index := l.Index(d)
		at := int(m.where[index])
		if at == 0 {
			at = len(m.groups) + 1
			if at > cap(m.groups) {
				m.groups = slices.Grow(m.groups, 1)
			}
			m.groups, m.where[index] = m.groups[:at], int32(at)
			g := &m.groups[at-1]
			g.index, g.writer, g.writes = index, writer, g.writes[:0]
		}
		g := &m.groups[at-1]
		g.last = w
		if d.Reduces {
			g.writes = append(g.writes, w)
		} else if g.writer != writer {
			return d
		}
	}
	return nil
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
		m.grown = min(2*m.grown+6, 31)
		m.slab = make([]slot, max(need, m.grown))
	}
	recent := m.slab[:0]
	for _, old := range s.recent {
		if m.where[old.index] == 0 {
			recent = append(recent, old)
		}
	}
	for i := range m.groups {
		g := &m.groups[i]
		cell := g.last
		if len(g.writes) > 0 {
			m.Folding = s.base.layout.Defs[g.index]
			cell = m.Folding.fold(s.Cell(g.index), g.writes)
			m.Folding = nil
		}
		recent = append(recent, slot{g.index, cell})
	}
	m.slab = m.slab[len(recent):]
	return s.base.with(recent)
}
