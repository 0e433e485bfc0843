package graph

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"iter"
	"slices"
	"time"

	"github.com/superstep/superstep/checkpoint"
	"github.com/superstep/superstep/internal/record"
	"github.com/superstep/superstep/internal/thread"
)

// A StoredThread is a thread seen without its graph. Its methods are also those
// of a [Thread]. Reading and answering need no lease, and work while the thread runs.
// Any other change then fails with [checkpoint.ErrBusy]. All fail with
// [checkpoint.ErrNotFound] if it has never had input.
type StoredThread struct {
	store           checkpoint.Store
	id              string
	lease, busyWait time.Duration
	inside          []string            // see [StoredThread.In]
	formerNames     map[string][]string // of renamed nodes, if In was given a graph
}

// Stored returns the thread of that ID, for tools that lack the graph's code. To
// find threads, use the store's List.
func Stored(store checkpoint.Store, id string) *StoredThread {
	return &StoredThread{store: store, id: id, lease: thread.DefaultLease}
}

// ID returns the thread's ID.
func (s *StoredThread) ID() string { return s.id }

// check refuses a thread that no store could hold.
func (s *StoredThread) check() error {
	if s.store == nil {
		return fmt.Errorf("%w: it has no store; compile the graph with graph.WithCheckpointer", ErrNoThread)
	}
	if !validName(s.id) || len(s.id) > checkpoint.MaxThreadID {
		return fmt.Errorf("%w: a thread's ID must be text of 1 to %d bytes with no NUL", ErrInvalid, checkpoint.MaxThreadID)
	}
	return nil
}

// checkWhole also refuses a handle that was made by In.
func (s *StoredThread) checkWhole() error {
	if len(s.inside) > 0 {
		return fmt.Errorf("%w: that concerns the whole thread, so call it without In", ErrInvalid)
	}
	return s.check()
}

func (s *StoredThread) fail(err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("thread %.512q: %w", s.id, err)
}

func (s *StoredThread) reader() thread.Reader { return thread.Reader{Source: s.store, ID: s.id} }

func (s *StoredThread) open(ctx context.Context, create bool, cache *thread.Cache) (*thread.Thread, error) {
	if err := s.check(); err != nil {
		return nil, err
	}
	return thread.Open(ctx, s.store, s.id, thread.Options{Lease: s.lease, BusyWait: s.busyWait, Create: create, Cache: cache})
}

// change runs f with the thread open. It commits all that f did, or if f fails, nothing.
func (s *StoredThread) change(ctx context.Context, cache *thread.Cache, f func(*thread.Thread) error) error {
	t, err := s.open(ctx, false, cache)
	if err != nil {
		return s.fail(err)
	}
	defer t.Abandon() //nolint:errcheck // After a refusal, the lease runs out by itself.
	before := t.Info.Status
	if err := f(t); err != nil {
		return s.fail(err)
	}
	// After any other change the run waits for whoever made it to resume it.
	if t.Root.HasAnswers() || t.Info.Status == checkpoint.Done && before != checkpoint.Done {
		t.TellRunner()
	}
	return s.fail(t.Close())
}

// Summary says where the thread stands, and what it waits for.
func (s *StoredThread) Summary(ctx context.Context) (Summary, error) {
	h, at, err := s.locate(ctx)
	if err != nil {
		return Summary{}, s.fail(err)
	}
	return summaryOf(h, at), nil
}

// Answer records answers without running the thread; a later Resume acts on them.
// If any of them is refused, none is recorded. If the thread is running they go to its
// inbox, and that call acts on them before it would pause.
func (s *StoredThread) Answer(ctx context.Context, answers ...Answer) error {
	eager := *s
	eager.busyWait = 0
	err := eager.change(ctx, nil, func(t *thread.Thread) error {
		woken, err := t.Inbox.Settle(ctx, storedAnswers(answers), true)
		if woken {
			t.MarkResumable()
		}
		return err
	})
	if !errors.Is(err, checkpoint.ErrBusy) && !errors.Is(err, checkpoint.ErrExists) {
		return err
	}
	_, err = thread.PostAnswers(ctx, s.store, s.id, storedAnswers(answers))
	return s.fail(err)
}

// CheckAnswers returns the error with which [StoredThread.Answer] would now refuse the
// answers. It records nothing.
func (s *StoredThread) CheckAnswers(ctx context.Context, answers ...Answer) error {
	if err := s.check(); err != nil {
		return s.fail(err)
	}
	_, err := thread.Letters(ctx, s.store, s.id, storedAnswers(answers))
	return s.fail(err)
}

// Replies returns how each of the thread's interrupts was settled, oldest first.
// It covers every run and every branch that has not been pruned.
func (s *StoredThread) Replies(ctx context.Context) (replies []Reply, _ error) {
	if err := s.check(); err != nil {
		return nil, s.fail(err)
	}
	stored, err := s.reader().Replies(ctx)
	for _, r := range stored {
		replies = append(replies, replyOf(r))
	}
	slices.SortStableFunc(replies, func(a, b Reply) int { return cmp.Or(a.At.Compare(b.At), a.Asked.Compare(b.Asked)) })
	return replies, s.fail(err)
}

// A JournalEntry is a [RunEntry] as it is stored.
type JournalEntry struct {
	Key   string          `json:"key"`
	Value json.RawMessage `json:"value"`
}

// Journal visits a run's entries whose keys start with prefix, in order of key.
// A run is named by the checkpoint of its input, or by 0 for the latest.
func (s *StoredThread) Journal(ctx context.Context, run int64, prefix string) iter.Seq2[JournalEntry, error] {
	return func(yield func(JournalEntry, error) bool) {
		if err := s.scanJournal(ctx, run, prefix, yield); err != nil {
			yield(JournalEntry{}, s.fail(err))
		}
	}
}

func (s *StoredThread) scanJournal(ctx context.Context, run int64, prefix string, yield func(JournalEntry, error) bool) error {
	if err := s.check(); err != nil {
		return err
	}
	if run == 0 {
		h, err := thread.Load(ctx, s.reader())
		if err != nil {
			return err
		}
		run = h.Root.Last.Run
	}
	return s.reader().Scan(ctx, record.Under(thread.JournalKey(run, prefix)), func(rec checkpoint.Record) (bool, error) {
		value, err := record.DecodeBlob(rec)
		if err != nil {
			return false, err
		}
		text, _ := split(value)
		return yield(JournalEntry{rec.Key[len(thread.JournalKey(run, "")):], text}, nil), nil
	})
}

// Origin stands for the empty state from which every thread begins. Fork from it to
// replace a thread's first input.
const Origin int64 = thread.Origin

// Fork takes the thread back to a checkpoint, as a new entry of its history. The
// old branch's checkpoints stay, and its unfinished superstep is dropped. Resume
// then runs the checkpoint's tasks afresh, with new keys, [Once] records and
// questions. The run's journal is kept, so what was spent stays spent.
//
// Under [StoredThread.In], the thread goes back to the superstep in which that graph
// began, and the graph goes on from its own checkpoint.
func (s *StoredThread) Fork(ctx context.Context, id int64, options ...ChangeOption) error {
	return s.change(ctx, nil, func(t *thread.Thread) error {
		terms, at, err := s.prepareChange(ctx, t, options)
		if err != nil {
			return err
		}
		return thread.Fork(ctx, t, at.history.Name, id, terms.by)
	})
}

// A Retention says how much history to keep. A checkpoint goes if it is past
// either limit. At least one must be set.
type Retention struct {
	Count int           // keep this many of the newest checkpoints
	Age   time.Duration // keep the checkpoints younger than this
}

// Prune removes old checkpoints, with the steps inside them, and returns how many. The
// latest always stays, with all that a resume needs. A run's journal and replies go
// with the last of its checkpoints.
func (s *StoredThread) Prune(ctx context.Context, keep Retention) (removed int, _ error) {
	if keep.Count < 0 || keep.Age < 0 || keep == (Retention{}) {
		return 0, fmt.Errorf("%w: pruning needs a positive count or age to keep", ErrInvalid)
	}
	if err := s.checkWhole(); err != nil {
		return 0, s.fail(err)
	}
	err := s.change(ctx, nil, func(t *thread.Thread) (err error) {
		removed, err = thread.Prune(ctx, t, keep.Count, keep.Age)
		return err
	})
	if err != nil {
		return 0, err
	}
	return removed, nil
}

// Delete removes the thread and all that it has stored, even if that is damaged.
func (s *StoredThread) Delete(ctx context.Context) error {
	if err := s.checkWhole(); err != nil {
		return s.fail(err)
	}
	return s.fail(thread.Delete(ctx, s.store, s.id, thread.Options{Lease: s.lease, BusyWait: s.busyWait}))
}
