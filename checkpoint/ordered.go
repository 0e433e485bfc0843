package checkpoint

import (
	"iter"
	"slices"
	"sort"
)

// ordered is a sorted map, kept in pages so that an insert moves little.
type ordered[V any] struct {
	pages [][]entry[V] // none is empty
}

type entry[V any] struct {
	key   string
	value V
}

const pageSize = 128

// seek returns the place of the first key at or after key. Past the last key,
// that is the end of the last page.
func (o *ordered[V]) seek(key string) (page, index int, found bool) {
	if len(o.pages) == 0 {
		return 0, 0, false
	}
	page = sort.Search(len(o.pages)-1, func(p int) bool { return o.pages[p][len(o.pages[p])-1].key >= key })
	entries := o.pages[page]
	index = sort.Search(len(entries), func(i int) bool { return entries[i].key >= key })
	return page, index, index < len(entries) && entries[index].key == key
}

func (o *ordered[V]) get(key string) (value V, ok bool) {
	p, i, ok := o.seek(key)
	if ok {
		value = o.pages[p][i].value
	}
	return value, ok
}

func (o *ordered[V]) put(key string, value V) {
	p, i, found := o.seek(key)
	if found {
		o.pages[p][i].value = value
		return
	}
	if len(o.pages) == 0 {
		o.pages = append(o.pages, make([]entry[V], 0, 8))
	}
	page := slices.Insert(o.pages[p], i, entry[V]{key, value})
	if len(page) == pageSize {
		o.pages = slices.Insert(o.pages, p+1, slices.Clone(page[pageSize/2:]))
		page = slices.Delete(page, pageSize/2, pageSize)
	}
	o.pages[p] = page
}

// remove deletes the keys in [from, to).
func (o *ordered[V]) remove(from, to string) {
	if len(o.pages) == 0 || from >= to {
		return
	}
	first, i, _ := o.seek(from)
	last, j, _ := o.seek(to)
	if first == last {
		o.pages[first] = slices.Delete(o.pages[first], i, j)
	} else {
		o.pages[first] = slices.Delete(o.pages[first], i, len(o.pages[first]))
		o.pages[last] = slices.Delete(o.pages[last], 0, j)
		clear(o.pages[first+1 : last])
	}
	if last > first || len(o.pages[first]) == 0 {
		o.pages = slices.DeleteFunc(o.pages, func(page []entry[V]) bool { return len(page) == 0 })
	}
}

// ascend visits the keys at or after from.
func (o *ordered[V]) ascend(from string) iter.Seq2[string, V] {
	return func(yield func(string, V) bool) {
		for p, i, _ := o.seek(from); p < len(o.pages); p, i = p+1, 0 {
			for _, e := range o.pages[p][i:] {
				if !yield(e.key, e.value) {
					return
				}
			}
		}
	}
}

// descend visits the keys before to, highest first.
func (o *ordered[V]) descend(to string) iter.Seq2[string, V] {
	return func(yield func(string, V) bool) {
		for p, i, _ := o.seek(to); p >= 0 && p < len(o.pages); p, i = p-1, pageSize {
			for _, e := range slices.Backward(o.pages[p][:min(i, len(o.pages[p]))]) {
				if !yield(e.key, e.value) {
					return
				}
			}
		}
	}
}
