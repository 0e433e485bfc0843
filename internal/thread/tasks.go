package thread

import (
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/superstep/superstep/checkpoint"
	"github.com/superstep/superstep/internal/codec"
	"github.com/superstep/superstep/internal/record"
)

// ErrPromptChanged means that a task came back for an answer with another prompt.
var ErrPromptChanged = errors.New("prompt has changed since it was answered")

// A Task is the way to one task's records.
type Task struct {
	thread *Thread
	work   *Work
}

// Task returns the task that has the given ID in the graph whose work is parent.
func (t *Thread) Task(parent *Work, id record.Digest) Task {
	t.mu.Lock()
	defer t.mu.Unlock()
	return Task{t, t.add(parent, id)}
}

// Recorded returns the work of a task, or nil if it has none.
func (t *Thread) Recorded(parent *Work, id record.Digest) *Work {
	t.mu.Lock()
	defer t.mu.Unlock()
	return parent.Tasks[id]
}

func (t *Thread) add(parent *Work, id record.Digest) *Work {
	known := parent.Tasks[id] != nil
	w := parent.child(id)
	if !known && len(w.Key) == deepSize { // Its children name it, so it needs a record.
		t.queue(record.Put(w.Key+linkTag, new(record.Blob), 0))
	}
	return w
}

// Work returns what the task has recorded.
func (k Task) Work() *Work { return k.work }

// Finish records the task's result.
func (k Task) Finish(r *record.Result) Ticket {
	op := record.Put(k.work.Key+resultTag, r, 32+record.Size(r.Writes)+32*len(r.Routes))
	k.thread.mu.Lock()
	defer k.thread.mu.Unlock()
	k.work.Result = r
	return k.thread.queue(op)
}

// Reopen forgets the task's result, so that it runs again.
func (k Task) Reopen() {
	k.thread.mu.Lock()
	defer k.thread.mu.Unlock()
	if k.work.Result != nil {
		k.work.Result = nil
		k.thread.queue(record.Delete(record.Only(k.work.Key + resultTag)))
	}
}

// Fail records an attempt that did not finish. The task keeps its questions and
// their answers.
func (k Task) Fail(note record.Note) {
	k.thread.mu.Lock()
	defer k.thread.mu.Unlock()
	if k.work.Note != nil {
		note.Interrupts = k.work.Note.Interrupts
	}
	k.thread.queue(k.work.setNote(&note))
}

// SetVerdict records the failure that one of the task's calls is to repeat, or with nil
// lets it go on.
func (k Task) SetVerdict(call *Work, why *record.Note) {
	k.thread.mu.Lock()
	defer k.thread.mu.Unlock()
	k.thread.queue(call.setNote(why))
}

// startClocks makes the deadlines under w count from now. Nobody could see or answer
// the questions of a task that ran ahead. Its timers need nobody, so they stand.
func (t *Thread) startClocks(w *Work) {
	now := time.Now().UnixMicro()
	w.Each(func(w *Work) {
		if w.Note == nil || len(w.Note.Interrupts) == 0 {
			return
		}
		note := *w.Note
		note.Interrupts = slices.Clone(note.Interrupts)
		for i := range note.Interrupts {
			in := &note.Interrupts[i]
			if in.Deadline != 0 && in.Wait != record.ForTime {
				in.Asked, in.Deadline = now, now+in.Deadline-in.Asked
			}
		}
		t.queue(w.setNote(&note))
	})
}

func (w *Work) setNote(n *record.Note) checkpoint.Op {
	w.Note = n
	if n == nil {
		return record.Delete(record.Only(w.Key + noteTag))
	}
	return record.Put(w.Key+noteTag, n, 32+192*len(n.Interrupts))
}

// Pause records that the task waits: for its own interrupts, or for a graph inside
// it. asked reports whether the attempt came to an interrupt. The task fails instead
// if a new question stands where an answer was left unclaimed.
func (k Task) Pause(timing record.Timing, pending []record.Interrupt, asked func(id string) bool) (Ticket, error) {
	t, w := k.thread, k.work
	t.mu.Lock()
	defer t.mu.Unlock()
	note := &record.Note{Timing: timing, Waiting: true, Interrupts: pending}
	err := carryOver(w, pending, asked)
	if err != nil {
		note.Error = err.Error()
		note.Waiting = false
	}
	for _, in := range pending {
		t.Inbox.reopenIfRefused(in.ID)
	}
	if w.Answered != nil {
		w.Answered = nil
		t.queue(record.Delete(record.Under(w.Key + answeredTag)))
	}
	return t.queue(w.setNote(note)), err
}

// carryOver gives interrupts that were pending already their first times.
func carryOver(w *Work, pending []record.Interrupt, asked func(string) bool) (err error) {
	if w.Note == nil {
		return nil
	}
	before := make(map[string]*record.Interrupt, len(w.Note.Interrupts))
	var unclaimed []*record.Interrupt
	for i := range w.Note.Interrupts {
		old := &w.Note.Interrupts[i]
		before[old.ID] = old
		if w.Answered[old.ID] && !asked(old.ID) {
			unclaimed = append(unclaimed, old)
		}
	}
	for i := range pending {
		in := &pending[i]
		if old := before[in.ID]; old != nil {
			in.Asked, in.Deadline = old.Asked, old.Deadline
			continue
		}
		at := slices.IndexFunc(unclaimed, func(old *record.Interrupt) bool { return old.Question == in.Question && old.Scope == in.Scope })
		if at >= 0 {
			was, _ := codec.Split(unclaimed[at].Prompt)
			now, _ := codec.Split(in.Prompt)
			err = fmt.Errorf("%w: question %q was answered for %.200s, but is now asked for %.200s; compute the prompt inside graph.Once, so that it stays the same",
				ErrPromptChanged, in.Question, was, now)
		}
	}
	return err
}

// HasPaused reports whether an earlier attempt may have asked a question.
func (k Task) HasPaused() bool {
	k.thread.mu.Lock()
	defer k.thread.mu.Unlock()
	return k.work.Note != nil
}

// MarkEarly records that the task starts before its superstep is planned.
func (k Task) MarkEarly(early *record.Early) {
	k.thread.mu.Lock()
	defer k.thread.mu.Unlock()
	k.work.Early = early
	k.thread.queue(record.Put(k.work.Key+earlyTag, early, 0))
}

// Memo returns what the task keeps in memory under key, making it if need be.
func (k Task) Memo(key string, make func() any) any {
	k.thread.mu.Lock()
	defer k.thread.mu.Unlock()
	if k.work.memos[key] == nil {
		set(&k.work.memos, key, make())
	}
	return k.work.memos[key]
}

// Calls is [Work.Calls] for a task that is running.
func (k Task) Calls() []*Work {
	k.thread.mu.Lock()
	defer k.thread.mu.Unlock()
	return k.work.Calls()
}

// Call returns the work of one of the task's calls, recording the call if it is new.
func (k Task) Call(call *record.Call) *Work {
	k.thread.mu.Lock()
	defer k.thread.mu.Unlock()
	w := k.thread.add(k.work, call.ID)
	if w.Call == nil {
		w.Call = call
		k.thread.queue(record.Put(w.Key+callTag, call, 0))
	}
	return w
}

// DropCall forgets one of the task's calls, with its questions.
func (k Task) DropCall(call *Work) {
	k.thread.mu.Lock()
	defer k.thread.mu.Unlock()
	k.thread.drop(call)
}

// drop forgets w, and all that lies under it.
func (t *Thread) drop(w *Work) {
	delete(w.Parent.Tasks, w.ID())
	t.queue(record.Delete(record.Under(w.Key)))
	if len(w.Key) == deepSize {
		for _, child := range w.Tasks {
			t.drop(child)
		}
	}
}

// wake makes w's task, and those around it, worth running again.
func (t *Thread) wake(w *Work) {
	for ; w != nil; w = w.Parent {
		if w.Blocked() {
			note := *w.Note
			note.Waiting = false
			t.queue(w.setNote(&note))
		}
	}
}
