package channel

import (
	"reflect"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/superstep/superstep/internal/codec"
)

// A lazy cell folds its writes when it is first read. So a router pays only
// for what it reads, and a large map is not copied by steps that only add keys.
type lazy[T any] struct {
	Other
	of     *Of[T]
	writes []Write
	credit int // how many more writes may wait before they outweigh the value

	// id is set if the writes only put keys into a map that is not empty. after is the id
	// of prev, if it has one: it outlasts prev, and keeps no old value alive.
	id, after *byte

	searches atomic.Int64 // how often a key was looked up without folding

	mu   sync.Mutex // guards the rest
	prev Write      // dropped once done is set
	done Write
}

// smallMap is the size below which copying a map costs less than putting it off.
const smallMap = 16

func (c *Of[T]) postpone(old Write, writes []Write) Write {
	return &lazy[T]{of: c, prev: old, writes: slices.Clone(writes)}
}

// fold returns the cell that results from writes, of which there is at least one.
func (c *Of[T]) fold(old Write, writes []Write) Write {
	if !c.reducer.Puts || slices.ContainsFunc(writes, func(w Write) bool { return w.(*write[T]).replace }) {
		return c.reduce(old, writes)
	}
	var credit int
	earlier, isLazy := old.(*lazy[T])
	if isLazy && earlier.credit > 0 {
		credit = earlier.credit - len(writes)
	} else {
		credit = reflect.ValueOf(c.read(old)).Len()
		if credit < smallMap {
			return c.reduce(old, writes)
		}
	}
	next := &lazy[T]{of: c, prev: old, writes: slices.Clone(writes), credit: credit, id: new(byte)}
	if isLazy {
		next.after = earlier.id
	}
	return next
}

// state returns the cell before l, or else what l has been folded to.
func (l *lazy[T]) state() (prev, done Write) {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.prev, l.done
}

func (l *lazy[T]) force() Write {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.done != nil {
		return l.done
	}
	base, runs := l.prev, [][]Write{l.writes}
	for {
		earlier, isLazy := base.(*lazy[T])
		if !isLazy {
			break
		}
		prev, done := earlier.state()
		if done != nil {
			base = done
			break
		}
		base, runs = prev, append(runs, earlier.writes)
	}
	slices.Reverse(runs)
	l.done, l.prev = l.of.reduce(base, slices.Concat(runs...)), nil
	return l.done
}

// putsSince returns the writes that made old into l, if they are still known and
// only put keys.
func (l *lazy[T]) putsSince(old Write) (writes []Write, ok bool) {
	var runs [][]Write
	lazyOld, _ := old.(*lazy[T])
	for l != nil && l.id != nil {
		runs = append(runs, l.writes)
		prev, _ := l.state()
		if prev == old || lazyOld != nil && l.after != nil && l.after == lazyOld.id {
			slices.Reverse(runs)
			return slices.Concat(runs...), true
		}
		l, _ = prev.(*lazy[T])
	}
	return nil, false
}

func (c *Of[T]) diff(old, next Write) ([]codec.Edit, error) {
	switch old {
	case nil:
		return c.Type.Diff(nil, c.pointer(next))
	case next:
		return nil, nil
	}
	edits, ok := c.diffPuts(old, next)
	if ok {
		return edits, nil
	}
	return c.Type.Diff(c.pointer(old), c.pointer(next))
}

// diffPuts spares folding a large map to find what a few writes did to it.
func (c *Of[T]) diffPuts(old, next Write) (edits []codec.Edit, ok bool) {
	l, _ := next.(*lazy[T])
	writes, ok := l.putsSince(old)
	if !ok {
		return nil, false
	}
	earlier, isLazy := old.(*lazy[T])
	if isLazy {
		_, old = earlier.state()
	}
	var before any // stays nil if nobody has read the old map
	if old != nil {
		before = c.pointer(old)
	}
	return c.Type.DiffPuts(before, c.pointer(c.reduce(nil, writes)))
}
