package thread

import (
	"context"
	"slices"
	"sync"

	"github.com/superstep/superstep/checkpoint"
	"github.com/superstep/superstep/internal/record"
)

// A Journal holds the entries of the run and of its tasks.
type Journal struct {
	// Mutex is held throughout a transaction. It guards the run's entries, and is
	// taken before the thread's lock.
	sync.Mutex
	thread *Thread
}

// runEntries are those of a run's entries that are known.
type runEntries struct {
	run      int64
	values   map[string][]byte
	complete bool // the store has no others
	size     int
}

func (e *runEntries) put(key string, value []byte) {
	e.size += len(value) - len(e.values[key])
	set(&e.values, key, value)
}

// JournalKey returns where a run's entry is stored.
func JournalKey(run int64, key string) string { return record.Numbered(record.Journals, run) + key }

// A Change is a transaction's effect on the journal. A nil value removes its entry.
type Change struct {
	RunEntries  map[string][]byte
	Task        Task // needed only for what follows
	TaskEntries map[string][]byte
	Drafts      []*Draft
}

// RunEntry returns the value of one of the run's entries, or nil. The first call
// reads them all, since a resumed node tends to go over all that it has recorded.
func (j *Journal) RunEntry(ctx context.Context, key string) ([]byte, error) {
	t := j.thread
	if err := j.load(ctx); err != nil {
		t.session.Fail(err)
		return nil, err
	}
	return t.journal.values[key], nil
}

func (j *Journal) load(ctx context.Context) error {
	t := j.thread
	if t.journal.complete {
		return nil
	}
	prefix := JournalKey(t.Steps(t.Root).Last().Run, "")
	_, found, err := t.taskReader().Read(ctx, record.Under(prefix))
	if err != nil {
		return err
	}
	for _, rec := range found[0] {
		value, err := record.DecodeBlob(rec)
		if err != nil {
			return err
		}
		key := rec.Key[len(prefix):]
		if _, newer := t.journal.values[key]; !newer {
			t.journal.put(key, value)
		}
	}
	t.journal.complete = true
	return nil
}

// TaskEntry returns the value of one of a task's entries, or nil.
func (j *Journal) TaskEntry(task Task, key string) []byte {
	j.thread.mu.Lock()
	defer j.thread.mu.Unlock()
	return task.work.entries[key]
}

// Apply makes a change. All of it goes in one commit.
func (j *Journal) Apply(c *Change) Ticket {
	t, w := j.thread, c.Task.work
	t.mu.Lock()
	defer t.mu.Unlock()
	var ops []checkpoint.Op
	for key, value := range c.RunEntries {
		t.journal.put(key, value)
		if t.session != nil {
			t.journal.run = t.Root.Last.Run
			ops = append(ops, record.PutBlob(JournalKey(t.journal.run, key), value))
		}
	}
	for key, value := range c.TaskEntries {
		w.size += len(value) - len(w.entries[key])
		set(&w.entries, key, value)
		ops = append(ops, record.PutBlob(w.Key+entryTag+key, value))
	}
	for _, draft := range c.Drafts {
		ops = w.addDraft(ops, draft)
	}
	return t.queue(ops...)
}

func (w *Work) addDraft(ops []checkpoint.Op, draft *Draft) []checkpoint.Op {
	at := len(w.Drafts)
	for i, old := range slices.Backward(w.Drafts) {
		if old.Key == draft.Key {
			at = i
			w.size -= record.Size(old.Writes)
			break
		}
	}
	if at == len(w.Drafts) {
		w.Drafts = append(w.Drafts, nil)
	}
	w.Drafts[at] = draft
	w.size += record.Size(draft.Writes)
	for outer := w.Parent; outer.Parent != nil && outer.Call == nil && !outer.Drafted; outer = outer.Parent {
		outer.Drafted = true
		ops = append(ops, outer.putCursor())
	}
	return append(ops, record.Put(record.Numbered(w.Key+draftTag, int64(at+1)), &draft.Draft, record.Size(draft.Writes)))
}
