package channel

import (
	"sync"
)

// A grown cell comes from a batch reducer.
type grown[T any] struct {
	write[T]
	line  *line[T]
	count int // of the writes that its line had taken when it was made
}

// A line is cells that have each been grown in place from the one before. Several
// branches may extend a cell, but only its line's tip has room to spare.
//
// A graph folds again the writes that its subgraph has folded already, into the same
// cell. So a line remembers its last writes, and such a fold goes on from the tip.
type line[T any] struct {
	mu   sync.Mutex // guards the rest
	tip  *grown[T]  // nil once a reducer has panicked
	memo any
	// recent has the nth write at n modulo its length. It lacks those that made the first
	// cell, which has none before it to be folded again from.
	recent *[recentWrites]Write
}

const recentWrites = 32

// grow folds writes into old with the batch reducer.
func (c *Of[T]) grow(old Write, writes []Write) Write {
	if later, ok := old.(*lazy[T]); ok {
		old = later.force()
	}
	if g, ok := old.(*grown[T]); ok {
		if next := g.line.extend(c, g, writes); next != nil {
			return next
		}
	}
	l := &line[T]{}
	return l.take(c, c.read(old), 0, writes)
}

// extend returns from after writes, or nil if the line has gone another way since from.
func (l *line[T]) extend(c *Of[T], from *grown[T], writes []Write) *grown[T] {
	l.mu.Lock()
	defer l.mu.Unlock()
	tip := l.tip
	if tip == nil {
		return nil
	}
	if l.recent == nil {
		l.recent = new([recentWrites]Write)
	}
	taken := tip.count - from.count
	if taken > min(len(writes), recentWrites) {
		return nil
	}
	for i, w := range writes[:taken] {
		if l.recent[(from.count+i)%recentWrites] != w {
			return nil
		}
	}
	if taken == len(writes) {
		return tip
	}
	return l.take(c, tip.value, tip.count, writes[taken:])
}

// take folds writes into value, which count writes have led to, and makes that the tip.
func (l *line[T]) take(c *Of[T], value T, count int, writes []Write) *grown[T] {
	next := make([]T, len(writes))
	for i, w := range writes {
		next[i] = w.(*write[T]).value
		if l.recent != nil {
			l.recent[(count+i)%recentWrites] = w
		}
	}
	cell := &grown[T]{write: write[T]{mode: &c.reducing}, line: l, count: count + len(writes)}
	l.tip = nil
	cell.value, l.memo = c.reducer.Batch(value, l.memo, next)
	l.tip = cell
	return cell
}
