package checkpoint

import (
	"cmp"
	"slices"
	"strings"
	"time"
)

// A Query selects a page of threads. A thread must pass every filter that is not
// empty. One that has never been given a status is found only through DueBy
// or All.
type Query struct {
	Prefix        string            // of the ID, taken literally
	Contains      string            // anywhere in the ID, taken literally
	IDs           []string          // any of these; there may be 10,000
	Graphs        []string          // any of these
	Status        Status            // exactly this
	Labels        map[string]string // all of these; "" matches a thread without that label
	Holding       []Range           // a record in any of these; only From and To count
	UpdatedBefore time.Time         // strictly before
	DueBy         time.Time         // due then or sooner, and not leased
	All           bool              // threads that have no status, too

	Order   Order
	Reverse bool   // the whole order backwards, ties included
	After   string // the last ID of the page before; only ByID heeds it
	Offset  int    // how many threads to skip
	Limit   int    // 0 for all
}

// An Order is the order of a list of threads. Ties go by ID.
type Order int

const (
	ByID      Order = iota // bytewise
	ByUpdated              // newest first
	ByCreated              // newest first
	ByDue                  // soonest first, and then those that are never due
)

// matches applies the filters that need only the thread's summary, other than IDs, Graphs
// and the range of IDs, which a search works out once.
func (q *Query) matches(t *Thread) bool {
	switch {
	case !strings.Contains(t.ID, q.Contains):
		return false
	case q.Status != "" && t.Status != q.Status:
		return false
	case !q.UpdatedBefore.IsZero() && !t.Updated.Before(q.UpdatedBefore):
		return false
	case !HasLabels(t.Labels, q.Labels):
		return false
	}
	if q.DueBy.IsZero() {
		return t.Status != "" || q.All
	}
	return !t.Leased && !t.Due.IsZero() && !t.Due.After(q.DueBy)
}

// IDRange returns the IDs that Prefix and After allow, which are those from one
// up to but not including the other.
func (q *Query) IDRange() (from, to string) {
	// An ID is UTF-8, so it never holds the byte 0xff.
	from, to = q.Prefix, q.Prefix+"\xff"
	switch {
	case q.Order != ByID || q.After == "":
		return from, to
	case q.Reverse:
		return from, min(to, q.After)
	}
	return max(from, q.After+"\x00"), to
}

// sort puts the threads in the query's order.
func (q *Query) sort(threads []Thread) {
	slices.SortFunc(threads, func(a, b Thread) int {
		if q.Reverse {
			a, b = b, a
		}
		return cmp.Or(q.Order.compare(&a, &b), strings.Compare(a.ID, b.ID))
	})
}

func (o Order) compare(a, b *Thread) int {
	switch {
	case o == ByUpdated:
		return b.Updated.Compare(a.Updated)
	case o == ByCreated:
		return b.Created.Compare(a.Created)
	case o == ByID, a.Due.Equal(b.Due):
		return 0
	case earlier(a.Due, b.Due).Equal(a.Due):
		return -1
	}
	return 1
}

// earlier returns the earlier of two due times, where zero is never.
func earlier(a, b time.Time) time.Time {
	if a.IsZero() || !b.IsZero() && b.Before(a) {
		return b
	}
	return a
}
