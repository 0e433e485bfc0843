package channel

import (
	"slices"

	"github.com/superstep/superstep/internal/clone"
)

// Lookup returns a copy of one entry of a map channel.
func Lookup[M ~map[K]V, K comparable, V any](c *Of[M], s Snapshot, key K) (V, bool) {
	cell := s.find(&c.Def)
	value, found := c.holder(cell, func(m M) bool { _, has := m[key]; return has })[key]
	return clone.Of(value), found
}

// holder returns the newest waiting write that has a key, or else the map beneath those
// writes. It folds the cell only once searching has come to cost as much as folding.
func (c *Of[T]) holder(cell Write, has func(T) bool) T {
	top, _ := cell.(*lazy[T])
	searched := 0
	defer func() {
		// A step's searches are taken to be like those of the steps that it looks through.
		if searched > 0 && top.searches.Add(1)*int64(searched*searched) > int64(top.credit) {
			top.force()
		}
	}()
	for l := top; l != nil && l.id != nil; l, _ = cell.(*lazy[T]) {
		prev, done := l.state()
		if done != nil {
			break
		}
		for _, w := range slices.Backward(l.writes) {
			searched++
			if put := w.(*write[T]).value; has(put) {
				return put
			}
		}
		cell = prev
	}
	return c.read(cell)
}
