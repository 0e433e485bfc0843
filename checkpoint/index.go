package checkpoint

import (
	"encoding/binary"
	"iter"
	"slices"
	"time"
)

// An index holds a memory store's threads, and finds those that match a query.
type index struct {
	byID  ordered[*memoryThread]
	byDue map[string]*ordered[*memoryThread] // for each graph, those with a due time, by dueKey
}

// dueKey sorts as ByDue does. Flipping the sign bit puts times before 1970 first.
func dueKey(info *Thread) string {
	return string(binary.BigEndian.AppendUint64(nil, uint64(info.Due.UnixMicro())^1<<63)) + info.ID
}

// update gives t its new summary.
func (x *index) update(t *memoryThread, info Thread) {
	old := t.info
	t.info = info
	if info.Due.Equal(old.Due) && info.Graph == old.Graph {
		return
	}
	x.unschedule(&old)
	t.info.Due = info.Due.Truncate(time.Microsecond).UTC()
	if t.info.Due.IsZero() {
		return
	}
	if x.byDue == nil {
		x.byDue = map[string]*ordered[*memoryThread]{}
	}
	if x.byDue[info.Graph] == nil {
		x.byDue[info.Graph] = &ordered[*memoryThread]{}
	}
	x.byDue[info.Graph].put(dueKey(&t.info), t)
}

func (x *index) unschedule(info *Thread) {
	if !info.Due.IsZero() {
		key := dueKey(info)
		x.byDue[info.Graph].remove(key, key+"\x00")
	}
}

func (x *index) remove(t *memoryThread) {
	x.unschedule(&t.info)
	x.byID.remove(t.info.ID, t.info.ID+"\x00")
}

// page returns the page that q asks for.
func (x *index) page(q *Query) []Thread {
	offset := max(q.Offset, 0)
	enough := 0
	if q.Limit > 0 {
		enough = max(offset+q.Limit, 0) // a sum that overflows is no limit
	}
	var found []Thread
	keepFirst := func() {
		q.sort(found)
		if enough > 0 {
			found = found[:min(len(found), enough)]
		}
	}
	for info := range x.search(q, enough) {
		found = append(found, info)
		if enough > 0 && len(found)/2 > enough {
			keepFirst()
		}
	}
	keepFirst()
	return found[min(offset, len(found)):]
}

// search visits the threads that match, in no order. If enough is not 0, it may
// leave out any that are not among the first so many in the query's order.
func (x *index) search(q *Query, enough int) iter.Seq[Thread] {
	return func(yield func(Thread) bool) {
		now := time.Now()
		graphs := setOf(q.Graphs)
		from, to := q.IDRange()
		walks, inOrder := x.walks(q, graphs)
		for _, walk := range walks {
			count := 0
			for t := range walk {
				info := t.info
				info.Leased = now.Before(t.expires)
				if info.ID < from || info.ID >= to || len(graphs) > 0 && !graphs[info.Graph] || !q.matches(&info) {
					continue
				}
				if len(q.Holding) > 0 && !slices.ContainsFunc(q.Holding, t.holdsAnyIn) {
					continue
				}
				if !yield(info) {
					return
				}
				count++
				if inOrder && count == enough {
					break
				}
			}
		}
	}
}

// holdsAnyIn reports whether the thread has a record in r.
func (t *memoryThread) holdsAnyIn(r Range) bool {
	for key := range t.records.ascend(r.From) {
		return key < r.To
	}
	return false
}

// walks returns sequences that between them visit every match once, and no thread
// outside q.IDs. It also reports whether each of them is in the query's order.
func (x *index) walks(q *Query, graphs map[string]bool) (walks []iter.Seq[*memoryThread], inOrder bool) {
	switch {
	case len(q.IDs) > 0:
		var named []*memoryThread
		for id := range setOf(q.IDs) {
			if t, exists := x.byID.get(id); exists {
				named = append(named, t)
			}
		}
		return append(walks, slices.Values(named)), false
	case !q.DueBy.IsZero():
		isDue := func(t *memoryThread) bool { return !t.info.Due.After(q.DueBy) }
		for graph, scheduled := range x.byDue {
			if len(graphs) == 0 || graphs[graph] {
				walks = append(walks, while(scheduled.ascend(""), isDue))
			}
		}
		return walks, q.Order == ByDue && !q.Reverse
	}
	from, to := q.IDRange()
	walk := x.byID.ascend(from)
	if q.Reverse {
		walk = x.byID.descend(to)
	}
	inRange := func(t *memoryThread) bool { return from <= t.info.ID && t.info.ID < to }
	return append(walks, while(walk, inRange)), q.Order == ByID
}

// while visits the threads of walk up to the first that is not wanted.
func while(walk iter.Seq2[string, *memoryThread], wanted func(*memoryThread) bool) iter.Seq[*memoryThread] {
	return func(yield func(*memoryThread) bool) {
		for _, t := range walk {
			if !wanted(t) || !yield(t) {
				return
			}
		}
	}
}

func setOf(names []string) map[string]bool {
	set := make(map[string]bool, len(names))
	for _, name := range names {
		set[name] = true
	}
	return set
}
