package codec

import (
	"reflect"
	"strconv"
)

// lookahead is the longest run of removed items that is noticed after the first change.
const lookahead = 16

// A listDiff works through two lists from the front. The edits so far have made the
// stored list into b[:j] followed by a[i:].
type listDiff struct {
	*differ
	shape *shape
	a, b  reflect.Value
	i, j  int
	// The lists are alike from these indexes on.
	endA, endB int
	// replacing is how many items just before j are still to be stored in place of as many old ones.
	replacing int
}

func (d *differ) patchList(s *shape, a, b reflect.Value) bool {
	if a.Len() == 0 || b.Len() == 0 {
		return false
	}
	if a.Kind() == reflect.Array {
		if s.t.Elem().Kind() == reflect.Uint8 { // a slice of it would be written in base64
			return false
		}
		a, b = addressable(a).Slice(0, a.Len()), addressable(b).Slice(0, b.Len())
	}
	l := listDiff{differ: d, shape: s, a: a, b: b, endA: a.Len(), endB: b.Len()}
	l.trim()
	l.align()
	return l.walk()
}

func (l *listDiff) alike(i, j int) bool { return identical(l.a.Index(i), l.b.Index(j)) }

func (l *listDiff) more() bool { return l.i < l.endA && l.j < l.endB }

// trim passes over what is alike at both ends.
func (l *listDiff) trim() {
	if l.a.Pointer() == l.b.Pointer() { // it grew in place, and stored items never change
		l.i = min(l.endA, l.endB)
		l.j = l.i
	}
	for l.more() && l.alike(l.i, l.j) {
		l.i++
		l.j++
	}
	for l.more() && l.alike(l.endA-1, l.endB-1) {
		l.endA--
		l.endB--
	}
}

// align deals with a first change that removes or inserts a run of any length, as a
// sliding window does. Two items must match after it, since one may do so by chance.
func (l *listDiff) align() {
	matches := func(i, j int) bool {
		return i+1 < l.endA && j+1 < l.endB && l.alike(i, j) && l.alike(i+1, j+1)
	}
	for run := 1; l.more() && run < max(l.endA-l.i, l.endB-l.j); run++ {
		switch {
		case matches(l.i+run, l.j+run): // items were only replaced
			return
		case matches(l.i+run, l.j):
			l.splice(run, 0)
			return
		case matches(l.i, l.j+run):
			l.splice(0, run)
			return
		}
	}
}

// walk edits the rest, and reports whether enough was kept to be worth the edits.
func (l *listDiff) walk() bool {
	replaced := 0
	kept := l.i > 0 && l.j > 0 || l.endA < l.a.Len()
	for l.more() {
		skip := l.seek()
		switch {
		case skip > 0:
			l.splice(skip, 0)
			continue
		case skip == 0 || l.patchPart(strconv.Itoa(l.j), l.shape.elem, l.a.Index(l.i), l.b.Index(l.j)):
			l.flush()
			kept = true
		case replaced > max(lookahead, l.b.Len()/4):
			return false
		default:
			replaced++
			l.replacing++
		}
		l.i++
		l.j++
	}
	if !kept {
		return false
	}
	if l.endA < l.a.Len() {
		l.splice(l.endA-l.i, l.endB-l.j)
		return true
	}
	l.splice(l.endA-l.i, 0)
	if l.j < l.endB {
		l.add(Edit{Op: Append}, l.shape, l.b.Slice(l.j, l.endB))
	}
	return true
}

// seek returns how many old items come before the one that is like b[j], or -1.
func (l *listDiff) seek() int {
	for skip := range min(lookahead, l.endA-l.i) {
		if l.alike(l.i+skip, l.j) {
			return skip
		}
	}
	return -1
}

// splice drops the next old items, and puts the next new ones in their place.
func (l *listDiff) splice(drop, insert int) {
	at := l.j - l.replacing
	if l.replacing+drop+insert > 0 {
		l.add(Edit{Op: Splice, At: at, Drop: l.replacing + drop}, l.shape, l.b.Slice(at, l.j+insert))
	}
	l.i += drop
	l.j += insert
	l.replacing = 0
}

func (l *listDiff) flush() { l.splice(0, 0) }
