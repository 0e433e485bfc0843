// Package checkpoint is the contract between a graph and the place where its
// threads are kept, and a store that keeps them in memory.
//
// A store knows bytes, not graphs. For each thread it holds a status, a lease,
// labels, a time when it is next due, and a set of records ordered by key. The
// format of the records, lease renewal, batching and pruning are all written
// once, above the store. Package checkpointtest checks a new store.
//
// To read, answer, prune or delete a thread with no graph code, see
// graph.Stored.
package checkpoint

import (
	"context"
	"errors"
	"time"
)

// A Store keeps threads. Its methods may be called concurrently, and each is
// atomic. A Commit, Post or Delete that returns nil is durable, and so is every
// Acquire of that thread before it. A store never changes a slice or map that it
// is given or has returned, and its caller never changes a byte slice.
//
// Thread IDs are valid UTF-8 without NUL, of at most [MaxThreadID] bytes. Keys
// are any bytes, from 1 to [MaxKey] of them. Both are ordered bytewise.
type Store interface {
	// Acquire makes lease.Owner the thread's owner for lease.TTL, and returns the
	// owner before it: "" if this call made the thread, and Nobody if a Post did.
	// It fails with ErrBusy while another owner's lease is live, and with
	// ErrNotFound if the thread does not exist and create is false.
	Acquire(ctx context.Context, lease Lease, create bool) (previous string, err error)

	// Commit applies the batch if lease.Owner is still the thread's latest owner,
	// even one whose time has run out. Otherwise it fails with ErrLeaseLost.
	// Committing a batch twice has the effect of committing it once.
	Commit(ctx context.Context, lease Lease, batch Batch) error

	// Post changes a thread without its lease, and returns it as it then is. It
	// takes effect wholly before or wholly after any Commit on that thread.
	Post(ctx context.Context, thread string, post Post) (Thread, error)

	// Read returns the thread and the records in each range, all as of one
	// moment. It needs no lease, and fails with ErrNotFound.
	Read(ctx context.Context, thread string, ranges ...Range) (Thread, [][]Record, error)

	// List returns a page of the threads that match.
	List(ctx context.Context, query Query) ([]Thread, error)

	// Count returns how many threads match, for each status that any of them has.
	// It ignores the query's order and paging.
	Count(ctx context.Context, query Query) (map[Status]int, error)

	// Delete removes the thread and its records. It is fenced like Commit.
	Delete(ctx context.Context, lease Lease) error

	// Notify passes the notices, in order, to every Watch on the same data, in any
	// process. They are not stored, and may be lost.
	Notify(ctx context.Context, notices ...Notice) error

	// Watch calls hear with the zero Notice once it is sure that it hears every
	// process, and then with each notice, one at a time. hear must not block or
	// call the store. Watch returns an error when ctx ends or it stops hearing.
	// That is errors.ErrUnsupported if it never can, and the caller then polls.
	Watch(ctx context.Context, hear func(Notice)) error
}

// Limits on what a store is asked to hold, in bytes.
const (
	MaxThreadID = 512
	MaxKey      = 2000
	MaxNotice   = 4000 // of a Notice's Data
	NoticeRoom  = 100  // how much of that a caller leaves free, for a store that wraps another
)

// Nobody is the owner of a thread that a Post made, until it is first acquired.
const Nobody = "nobody"

var (
	// ErrNotFound means that there is no such thread or checkpoint.
	ErrNotFound = errors.New("not found")
	// ErrBusy means that another runner holds the thread. Try again later.
	ErrBusy = errors.New("busy")
	// ErrLeaseLost means that another runner has taken the thread over.
	ErrLeaseLost = errors.New("lease on the thread was lost")
	// ErrExists means that someone else wrote first: a key that had to be new was
	// not, or a guarded write came too late. Nothing was changed.
	ErrExists = errors.New("already exists")
	// ErrLabels means that labels are past their limits. Nothing was changed.
	ErrLabels = errors.New("invalid labels")
	// ErrFormat means that stored data is damaged, or is from a newer release.
	ErrFormat = errors.New("stored data cannot be read")
)

// A Lease is one runner's claim on a thread. Owner is never used twice, so it
// is also the fencing token.
type Lease struct {
	Thread string
	Owner  string
	TTL    time.Duration // measured by the store's clock
}

// A Batch is one atomic change to a thread.
type Batch struct {
	Ops     []Op   // applied in order
	Status  Status // if not empty, the new status; it also sets Thread.Updated
	Graph   string // stored with Status
	Renew   bool   // make the lease last for its TTL from now
	Release bool   // end the lease now; it outranks Renew

	// Labels are merged into the thread's, as by [MergeLabels].
	Labels map[string]string
	// IfLabels makes the commit fail with ErrExists unless the thread has all of
	// these, as in a [Query]. A lease does not keep a Post from changing labels.
	IfLabels map[string]string

	// If Schedule is set, the thread's due time becomes Due, which is zero for
	// never. But if Thread.Posts is above Seen, it becomes the earlier of Due and
	// its own, so that a runner cannot clear the mark of a post that it has not seen.
	Schedule bool
	Due      time.Time
	Seen     int64
}

// IsPut reports whether the batch stores one record and does nothing else. That is
// the usual step, so a store does well to have a quick way for it.
func (b *Batch) IsPut() bool {
	changesThread := b.Status != "" || b.Renew || b.Release || b.Schedule || len(b.Labels) > 0 || len(b.IfLabels) > 0
	return !changesThread && len(b.Ops) == 1 && b.Ops[0].End == "" && !b.Ops[0].New
}

// An Op stores Value, which is not empty, at Key. If End is set, it instead
// deletes every key from Key up to but not including End.
type Op struct {
	Key   string
	End   string
	Value []byte

	// New makes the commit fail with ErrExists if Key held another value before
	// the batch. The same value is allowed, so that a batch can be repeated.
	New bool
}

// A Post is one atomic change to a thread by someone who does not hold it. Any
// post sets Thread.Updated, and one with Records or Due adds one to Thread.Posts.
type Post struct {
	// Records are stored among the thread's others. Every key must be new, or the
	// post fails with ErrExists. But if Records[0] is there with the same value,
	// the post is a repeat: it succeeds and changes nothing, guarded or not.
	Records []Record

	Create bool              // make the thread if it is missing, in place of ErrNotFound
	Graph  string            // set only if the thread has none
	Status Status            // set only if the thread has none
	Labels map[string]string // merged into the thread's, as by [MergeLabels]
	Due    time.Time         // if not zero, the thread is due then at the latest

	// If Guarded is set, the post fails with ErrExists unless Thread.Posts equals
	// Posts. A missing thread has had none.
	Guarded bool
	Posts   int64
}

// A Notice tells those who watch that something happened to a thread.
type Notice struct {
	Thread string
	Data   []byte // at most MaxNotice bytes, less NoticeRoom
}

// A Range is the keys from From up to but not including To.
type Range struct {
	From, To string
	Reverse  bool // highest key first
	Limit    int  // the most records to return; 0 for all
}

// A Record is a key and its value.
type Record struct {
	Key   string
	Value []byte
}

// Status says how a thread's latest run stands.
type Status string

const (
	New     Status = "new"     // made by a Post, with no input yet
	Running Status = "running" // or, if no one holds the lease, it crashed
	Paused  Status = "paused"  // at a question or a breakpoint
	Stopped Status = "stopped" // cancelled, stopped, answered or edited: ready to resume
	Failed  Status = "failed"  // on an error or at a limit; it can be resumed
	Done    Status = "done"
)

// A Thread is a store's summary of one thread. Due is by the clock of whoever set
// it, to the microsecond, and the other times are by the store's.
type Thread struct {
	ID      string            `json:"id"`
	Graph   string            `json:"graph,omitzero"` // the name of the graph that ran it
	Status  Status            `json:"status"`
	Created time.Time         `json:"created"`
	Updated time.Time         `json:"updated"`         // when Status was last set, or a Post came
	Due     time.Time         `json:"due,omitzero"`    // when it next needs a runner; zero for never
	Leased  bool              `json:"leased"`          // a runner holds it now
	Labels  map[string]string `json:"labels,omitzero"` // nil if it has none
	Posts   int64             `json:"-"`               // how many posts have brought records or a due time
}
