package reducer

import (
	"slices"

	"github.com/superstep/superstep/internal/clone"
)

// Append adds each write's items to the end of a list.
func Append[E any]() Reducer[[]E] {
	return Reducer[[]E]{Adds: true, Batch: func(old []E, memo any, next [][]E) ([]E, any) {
		list, ok := memo.(*[]E)
		if !ok {
			list = new(slices.Clip(old))
		}
		added := 0
		for _, items := range next {
			added += len(items)
		}
		*list = slices.Grow(*list, added)
		for _, items := range next {
			*list = append(*list, items...)
		}
		return slices.Clip(*list), list
	}}
}

// Union keeps a set as a list, in the order that its items were first written.
func Union[E comparable]() Reducer[[]E] {
	r := keyed(func(item E) (E, Action) { return item, Insert })
	r.Adds = true
	return r
}

// Upsert replaces the item that has the same key, in its place, and appends an
// item whose key is new.
func Upsert[E any, K comparable](key func(E) K) Reducer[[]E] {
	if key == nil {
		return Reducer[[]E]{} // which Compile reports
	}
	return Keyed(func(item E) (K, Action) { return key(item), Put })
}

// An Action is what a [Keyed] reducer does with one written item.
type Action int

const (
	Put    Action = iota // replace the item with this key, or else append
	Insert               // append, unless there is an item with this key
	Delete               // remove the item with this key, if there is one
	Add                  // append; the item has no key
)

// Keyed keeps a list in which classify gives each item's key and action.
func Keyed[E any, K comparable](classify func(E) (K, Action)) Reducer[[]E] {
	if classify == nil {
		return Reducer[[]E]{} // which Compile reports
	}
	copyOf := clone.For[E]()
	if copyOf == nil {
		return keyed(classify)
	}
	// classify is the user's, and might sort or trim what it is given.
	return keyed(func(item E) (K, Action) { return classify(copyOf(item)) })
}

func keyed[E any, K comparable](classify func(E) (K, Action)) Reducer[[]E] {
	return Reducer[[]E]{Batch: func(old []E, memo any, next [][]E) ([]E, any) {
		list, ok := memo.(*keyedList[E, K])
		if !ok {
			list = &keyedList[E, K]{classify: classify, items: slices.Clip(old)}
			list.reindex()
		}
		list.apply(next)
		return slices.Clip(list.items), list
	}}
}

type keyedList[E any, K comparable] struct {
	classify func(E) (K, Action)
	items    []E
	index    map[K]int
}

func (l *keyedList[E, K]) reindex() {
	l.index = make(map[K]int, len(l.items))
	for i, item := range l.items {
		if key, action := l.classify(item); action != Add {
			l.index[key] = i
		}
	}
}

func (l *keyedList[E, K]) apply(writes [][]E) {
	shared := len(l.items) // earlier snapshots still see this many
	var removed []int
	for _, items := range writes {
		for _, item := range items {
			key, action := l.classify(item)
			at, found := l.index[key]
			switch {
			case action == Add:
				l.items = append(l.items, item)
			case action == Delete:
				if found {
					removed = append(removed, at)
					delete(l.index, key)
				}
			case !found:
				l.index[key] = len(l.items)
				l.items = append(l.items, item)
			case action == Put:
				if at < shared {
					l.items, shared = slices.Clone(l.items), 0
				}
				l.items[at] = item
			}
		}
	}
	if removed == nil {
		return
	}
	slices.Sort(removed)
	kept, from := make([]E, 0, len(l.items)), 0
	for _, at := range removed {
		kept, from = append(kept, l.items[from:at]...), at+1
	}
	l.items = append(kept, l.items[from:]...)
	l.reindex()
}
