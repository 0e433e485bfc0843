package channel

import (
	"fmt"
	"iter"
	"math/bits"
	"slices"
)

// A Layout gives each of a graph's channels an index.
type Layout struct {
	Defs  []*Def
	table []place // open addressing, by the hash of the name
	empty base
	cure  string // what to do about a channel that is not here; "" reads it as zero
}

type place struct {
	def   *Def
	index int
}

// NewLayout indexes defs.
func NewLayout(defs []*Def, cure string) *Layout {
	return (&Layout{Defs: defs, empty: base{pages: make([]*page, (len(defs)+pageSize-1)/pageSize)}}).only(defs, cure, func(i int) int { return i })
}

// Restrict returns a layout with the same indexes, in which only defs are found.
func (l *Layout) Restrict(defs []*Def, cure string) *Layout {
	return l.only(defs, cure, func(i int) int { return l.Index(defs[i]) })
}

func (l *Layout) only(defs []*Def, cure string, index func(int) int) *Layout {
	table := make([]place, 2<<bits.Len(uint(len(defs))))
	for i, d := range defs {
		at := int(d.hash) & (len(table) - 1)
		for table[at].def != nil {
			at = (at + 1) & (len(table) - 1)
		}
		table[at] = place{d, index(i)}
	}
	only := &Layout{Defs: l.Defs, table: table, cure: cure}
	only.empty = base{only, l.empty.pages}
	return only
}

// Index returns d's index, or -1.
func (l *Layout) Index(d *Def) int {
	for at := int(d.hash); ; at++ {
		switch p := &l.table[at&(len(l.table)-1)]; p.def {
		case d:
			return p.index
		case nil:
			return -1
		}
	}
}

// Missing is the error for reading or writing d when Index does not find it.
func (l *Layout) Missing(d *Def) error {
	if l.Index(d) < 0 && !slices.Contains(l.Defs, d) && slices.ContainsFunc(l.Defs, func(own *Def) bool { return own.Name == d.Name }) {
		return fmt.Errorf("%w: the graph's %q is another handle of that name; declare the channel once and share it", ErrUnknown, d.Name)
	}
	return fmt.Errorf("%w: %q; %s", ErrUnknown, d.Name, l.cure)
}

// Empty returns the snapshot in which nothing has been written.
func (l *Layout) Empty() Snapshot { return Snapshot{base: &l.empty} }

// Snapshot takes cells, one for each channel.
func (l *Layout) Snapshot(cells []Write) Snapshot {
	var written []slot
	for index, cell := range cells {
		if cell != nil {
			written = append(written, slot{index, cell})
		}
	}
	return l.empty.with(written)
}

// with returns a snapshot of b and then recent, which it may keep.
func (b *base) with(recent []slot) Snapshot {
	if len(recent) <= maxRecent {
		return Snapshot{b, slices.Clip(recent)}
	}
	pages := slices.Clone(b.pages)
	for _, r := range recent {
		at := r.index / pageSize
		if pages[at] == b.pages[at] {
			pages[at] = new(page)
			if b.pages[at] != nil {
				*pages[at] = *b.pages[at]
			}
		}
		pages[at][r.index%pageSize] = r.cell
	}
	return Snapshot{base: &base{b.layout, pages}}
}

// A Snapshot is an immutable state. A step copies only the short list of recent
// cells, so its cost does not grow with the number of channels.
// It is four words long, which is the most that the compiler keeps in registers.
type Snapshot struct {
	base   *base  // nil in the zero Snapshot
	recent []slot // the later slot for an index wins
}

type base struct {
	layout *Layout
	pages  []*page // nil where nothing has been written
}

// A page is the unit in which a base is copied.
type page [pageSize]Write

const pageSize = 16

type slot struct {
	index int
	cell  Write
}

// Cell returns the cell at a layout index, or nil if it was never written.
func (s Snapshot) Cell(index int) Write {
	for i := len(s.recent) - 1; i >= 0; i-- {
		if s.recent[i].index == index {
			return s.recent[i].cell
		}
	}
	if p := s.base.pages[uint(index)/pageSize]; p != nil {
		return p[uint(index)%pageSize]
	}
	return nil
}

func (s Snapshot) find(d *Def) Write {
	if s.base == nil {
		return nil
	}
	l := s.base.layout
	if i := l.Index(d); i >= 0 {
		return s.Cell(i)
	}
	if l.cure != "" {
		panic(l.Missing(d))
	}
	return nil
}

// Enter returns the snapshot with which a subgraph of layout l begins: it has the
// values of the channels that s has too.
func (s Snapshot) Enter(l *Layout) Snapshot {
	cells := make([]Write, len(l.Defs))
	for i := 0; i < len(cells) && s.base != nil; i++ {
		if at := s.base.layout.Index(l.Defs[i]); at >= 0 {
			cells[i] = s.Cell(at)
		}
	}
	return l.Snapshot(cells)
}

// As returns s read through another layout with the same indexes.
func (s Snapshot) As(l *Layout) Snapshot {
	if s.base.layout != l {
		s.base = &base{l, s.base.pages}
	}
	return s
}

// All visits the channels that s can read, in the order declared.
func (s Snapshot) All() iter.Seq2[*Def, Write] {
	return func(yield func(*Def, Write) bool) {
		if s.base == nil {
			return
		}
		for i, d := range s.base.layout.Defs {
			if s.base.layout.Index(d) >= 0 && !yield(d, s.Cell(i)) {
				return
			}
		}
	}
}

// InGraph reports whether the graph that s comes from has d, readable or not.
func (s Snapshot) InGraph(d *Def) bool {
	return s.base != nil && slices.Contains(s.base.layout.Defs, d)
}

// Overlay returns s with the values of writes in place of its own. It skips
// channels that s does not have.
func (s Snapshot) Overlay(writes []Write) Snapshot {
	return s.extend(writes, func(_ Snapshot, _ *Def, _, i int) Write { return writes[i] })
}

// Preview returns s after writes, which are reduced only if they are read.
func (s Snapshot) Preview(writes []Write) Snapshot {
	return s.extend(writes, func(s Snapshot, d *Def, index, i int) Write {
		if !d.Reduces {
			return writes[i]
		}
		return d.postpone(s.Cell(index), writes[i:i+1])
	})
}

func (s Snapshot) extend(writes []Write, cell func(s Snapshot, d *Def, index, i int) Write) Snapshot {
	if len(writes) == 0 {
		return s
	}
	s.recent = append(make([]slot, 0, len(s.recent)+len(writes)), s.recent...)
	for i, w := range writes {
		if d, _ := w.target(); d != nil {
			if index := s.base.layout.Index(d); index >= 0 {
				s.recent = append(s.recent, slot{index, cell(s, d, index, i)})
			}
		}
	}
	return s
}

// Apply returns s after writes. If s belongs to no graph, it gains the channels
// that it lacks.
func (s Snapshot) Apply(writes []Write) Snapshot {
	var defs []*Def
	var cells []Write
	for d, cell := range s.All() {
		defs, cells = append(defs, d), append(cells, cell)
	}
	cure := ""
	if s.base != nil {
		cure = s.base.layout.cure
	}
	for i, w := range writes {
		if w == nil {
			continue
		}
		d, _ := w.target()
		if d == nil {
			continue
		}
		at := slices.Index(defs, d)
		if at < 0 {
			s.find(d) // panics unless s belongs to no graph
			at, defs, cells = len(defs), append(defs, d), append(cells, nil)
		}
		cells[at] = d.reduce(cells[at], writes[i:i+1])
	}
	return NewLayout(defs, cure).Snapshot(cells)
}
