// Package checkpoint is the contract between a graph and the place where its
// threads are kept, and a store that keeps them in memory.
//
// A store knows bytes, not graphs. For each thread it holds a status, a lease
// and a set of records ordered by key. The format of the records, lease
// renewal, batching and pruning are all written once, above the store, so a new
// store has five methods to write. Package checkpointtest checks them.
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
// atomic. A method that returns nil has made its change durable. A store never
// changes a byte slice that it is given or has returned, and nor does its
// caller.
//
// Thread IDs are valid UTF-8 without NUL, of at most [MaxThreadID] bytes. Keys
// are any bytes, from 1 to [MaxKey] of them. Both are ordered bytewise.
type Store interface {
	// Acquire makes lease.Owner the thread's owner for lease.TTL, and returns the
	// owner before it, "" for a new thread. It fails with ErrBusy while another
	// owner's lease is live, and with ErrNotFound if the thread does not exist
	// and create is false.
	Acquire(ctx context.Context, lease Lease, create bool) (previous string, err error)

	// Commit applies the batch if lease.Owner is still the thread's latest owner,
	// even one whose time has run out. Otherwise it fails with ErrLeaseLost.
	// Committing a batch twice has the effect of committing it once.
	Commit(ctx context.Context, lease Lease, batch Batch) error

	// Read returns the thread and the records in each range, all as of one
	// moment. It needs no lease, and fails with ErrNotFound.
	Read(ctx context.Context, thread string, ranges ...Range) (Thread, [][]Record, error)

	// List returns the threads that match, in order of ID. A thread that has
	// never been given a status is not listed.
	List(ctx context.Context, query Query) ([]Thread, error)

	// Delete removes the thread and its records. It is fenced like Commit.
	Delete(ctx context.Context, lease Lease) error
}

// Limits on what a store is asked to hold, in bytes.
const (
	MaxThreadID = 512
	MaxKey      = 2000
)

var (
	// ErrNotFound means that there is no such thread or checkpoint.
	ErrNotFound = errors.New("not found")
	// ErrBusy means that another runner holds the thread. Try again later.
	ErrBusy = errors.New("busy")
	// ErrLeaseLost means that another runner has taken the thread over.
	ErrLeaseLost = errors.New("lease on the thread was lost")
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
}

// An Op stores Value, which is not empty, at Key. If End is set, it instead
// deletes every key from Key up to but not including End.
type Op struct {
	Key   string
	End   string
	Value []byte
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
	Running Status = "running" // or, if no one holds the lease, it crashed
	Paused  Status = "paused"  // at a question or a breakpoint
	Stopped Status = "stopped" // cancelled, stopped, answered or edited: ready to resume
	Failed  Status = "failed"  // on an error or at a limit; it can be resumed
	Done    Status = "done"
)

// A Thread is a store's summary of one thread.
type Thread struct {
	ID      string    `json:"id"`
	Graph   string    `json:"graph,omitzero"` // the name of the graph that ran it
	Status  Status    `json:"status"`
	Updated time.Time `json:"updated"` // when Status was last set
	Leased  bool      `json:"leased"`  // a runner holds it now
}

// A Query selects a page of threads.
type Query struct {
	Prefix string // of the ID, taken literally
	Status Status // "" for any
	After  string // the last ID of the page before
	Limit  int    // 0 for all
}
