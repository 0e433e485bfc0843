package graph

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"iter"
	"time"

	"github.com/superstep/superstep/checkpoint"
	"github.com/superstep/superstep/internal/codec"
	"github.com/superstep/superstep/internal/record"
	"github.com/superstep/superstep/internal/session"
)

// A StoredThread is a thread seen without its graph. Its methods are also those
// of a [Thread]. Reading needs no lease, and works while the thread runs. A method
// that changes the thread fails with [checkpoint.ErrBusy] while it runs. All fail
// with [checkpoint.ErrNotFound] if it has never had input.
type StoredThread struct {
	store           checkpoint.Store
	id              string
	lease, busyWait time.Duration
}

// Stored returns the thread of that ID, for tools that lack the graph's code. To
// find threads, use the store's List.
func Stored(store checkpoint.Store, id string) *StoredThread {
	return &StoredThread{store: store, id: id, lease: defaultLease}
}

// ID returns the thread's ID.
func (s *StoredThread) ID() string { return s.id }

// Summary says where the thread stands, and what it waits for.
func (s *StoredThread) Summary(ctx context.Context) (Summary, error) {
	h, info, err := s.head(ctx)
	if err != nil {
		return Summary{}, err
	}
	return h.summary(info), nil
}

func (s *StoredThread) head(ctx context.Context) (*head, checkpoint.Thread, error) {
	if err := s.check(); err != nil {
		return nil, checkpoint.Thread{}, err
	}
	h, info, err := loadHead(ctx, s.store, s.id)
	if err == nil && h.last == nil {
		err = checkpoint.ErrNotFound
	}
	return h, info, s.fail(err)
}

// checkpoint reads one checkpoint, or the latest if id is 0.
func (s *StoredThread) checkpoint(ctx context.Context, id int64) (*record.Checkpoint, error) {
	return session.LoadCheckpoint(ctx, s.store, s.id, id)
}

// Values returns the JSON of each channel that had been written at a checkpoint,
// or at the latest if id is 0.
func (s *StoredThread) Values(ctx context.Context, id int64) (map[string]json.RawMessage, error) {
	if err := s.check(); err != nil {
		return nil, err
	}
	c, err := s.checkpoint(ctx, id)
	if err != nil {
		return nil, s.fail(err)
	}
	values, err := session.LoadValues(ctx, s.store, s.id, c)
	if id == 0 && s.overtaken(ctx, c, err) {
		return s.Values(ctx, 0)
	}
	if err != nil {
		return nil, s.fail(err)
	}
	byName := make(map[string]json.RawMessage, len(values))
	for _, v := range values {
		byName[v.Channel], _ = codec.Split(v.Data)
	}
	return byName, nil
}

// overtaken reports whether err came of the thread moving on from its latest
// checkpoint, and being pruned, while that was being read.
func (s *StoredThread) overtaken(ctx context.Context, latest *record.Checkpoint, err error) bool {
	if !errors.Is(err, checkpoint.ErrNotFound) {
		return false
	}
	now, err := s.checkpoint(ctx, 0)
	return err == nil && now.ID != latest.ID
}

// A Checkpoint is one entry of a thread's history.
type Checkpoint struct {
	ID     int64     `json:"id"`     // counts up from 1
	Parent int64     `json:"parent"` // the one before, or where a fork was taken; 0 for the first
	Run    int64     `json:"run"`    // the checkpoint of its run's input
	Kind   string    `json:"kind"`   // "input", "step", "update", "edit" or "fork"
	Step   int       `json:"step"`   // supersteps that the run had finished
	Time   time.Time `json:"time"`

	Ran     []string `json:"ran,omitzero"`  // the nodes of the step that led here, each once
	Next    []string `json:"next,omitzero"` // a name for each task that it scheduled
	Changes []Change `json:"changes,omitzero"`
}

// A Change is what a checkpoint did to one channel, after reducing.
type Change struct {
	Channel string `json:"channel"`
	// Op says what was done with Value:
	//
	//	"set"     it is the new value
	//	"append"  the string or array goes on the end
	//	"splice"  the array takes the place of Drop items at index At
	//	"put"     the object's members are added or replaced
	//	"delete"  the object's keys are removed
	Op    string          `json:"op"`
	At    int             `json:"at,omitzero"`
	Drop  int             `json:"drop,omitzero"`
	Value json.RawMessage `json:"value"`
}

// History visits the thread's checkpoints, newest first, on every branch. It
// begins below the ID before, or at the latest if that is 0. It reads in pages,
// so stopping early is cheap.
func (s *StoredThread) History(ctx context.Context, before int64) iter.Seq2[Checkpoint, error] {
	return func(yield func(Checkpoint, error) bool) {
		if err := s.check(); err != nil {
			yield(Checkpoint{}, err)
			return
		}
		r, newer := record.Under(record.Checkpoints), int64(0)
		if r.Reverse = true; before > 0 {
			r.To = record.Numbered(record.Checkpoints, before)
		}
		err := session.Scan(ctx, s.store, s.id, r, func(rec checkpoint.Record) (bool, error) {
			c, err := record.DecodeCheckpoint(rec)
			if err == nil && newer > 0 && c.ID != newer-1 {
				err = fmt.Errorf("%w: checkpoint %d is missing", checkpoint.ErrFormat, newer-1)
			}
			newer = c.ID
			return err == nil && yield(checkpointOf(c), nil), err
		})
		if err == nil && newer == 0 && before <= 0 {
			_, err = s.checkpoint(ctx, 0) // says whether it never had one, or has lost them
		}
		if err != nil {
			yield(Checkpoint{}, s.fail(err))
		}
	}
}

func checkpointOf(c *record.Checkpoint) Checkpoint {
	kinds := [...]string{record.Input: "input", record.Step: "step", record.Update: "update", record.Edit: "edit", record.Fork: "fork"}
	ops := [...]string{codec.Set: "set", codec.Append: "append", codec.Splice: "splice", codec.Put: "put", codec.Delete: "delete"}
	out := Checkpoint{ID: c.ID, Parent: c.Parent, Run: c.Run, Kind: kinds[c.Kind], Step: c.Step, Time: timeOf(c.Time)}
	if c.Kind == record.Step || c.Kind == record.Update {
		out.Ran = c.Ran
	}
	for _, t := range c.Tasks {
		out.Next = append(out.Next, t.Node)
	}
	for _, change := range c.Changes {
		for _, e := range change.Edits {
			data, _ := codec.Split(e.Data)
			out.Changes = append(out.Changes, Change{change.Channel, ops[e.Op], e.At, e.Drop, data})
		}
	}
	return out
}

// change runs f with the thread open, and commits what f queued.
func (s *StoredThread) change(ctx context.Context, f func(*openThread) error) error {
	t, err := s.open(ctx, false, &cache{}, func(error) {})
	if err != nil {
		return err
	}
	defer t.Close()
	if err := f(t); err != nil {
		return s.fail(err)
	}
	return s.fail(t.Close())
}

// Fork takes the thread back to a checkpoint, as a new entry of its history. The
// old branch's checkpoints stay, and its unfinished superstep is dropped. Resume
// then runs the checkpoint's tasks afresh, with new keys, [Once] records and
// questions. The run's journal is kept, so what was spent stays spent.
func (s *StoredThread) Fork(ctx context.Context, id int64) error {
	return s.change(ctx, func(t *openThread) error {
		from, err := s.checkpoint(ctx, id)
		if err != nil {
			return err
		}
		values, err := session.LoadValues(ctx, s.store, s.id, from)
		if err != nil {
			return err
		}
		next := t.last.ID + 1
		t.append(&record.Checkpoint{ID: next, Kind: record.Fork, Parent: from.ID, Run: from.Run, Branch: next, Visit: next,
			Salt: from.Salt, Step: from.Step, Frontier: from.Frontier, Whole: true, Values: values}, checkpoint.Stopped, t.leaveBoundary(nil))
		return nil
	})
}

// Delete removes the thread and all that it has stored, even if that is damaged.
func (s *StoredThread) Delete(ctx context.Context) error {
	held, err := s.acquire(ctx, false, func(error) {})
	if err != nil {
		return err
	}
	defer held.Close()
	if err := held.Delete(ctx); err != nil {
		return s.fail(fmt.Errorf("deleting it: %w", err))
	}
	return nil
}
