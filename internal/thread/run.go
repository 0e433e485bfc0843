package thread

import (
	"bytes"
	"slices"
	"time"

	"github.com/superstep/superstep/checkpoint"
	"github.com/superstep/superstep/internal/record"
)

// These change the run as a whole, so no task may be running when they are called.

// Safeguards returns the settings that are stored with the run.
func (h *Head) Safeguards() record.SafeguardList { return h.safeguards }

// SetSafeguards replaces them. They are also kept under the run, for a fork to find.
func (t *Thread) SetSafeguards(list record.SafeguardList) {
	t.mu.Lock()
	defer t.mu.Unlock()
	last := t.Root.Last
	if len(list)+len(t.safeguards) == 0 {
		return
	}
	same := slices.EqualFunc(list, t.safeguards, func(a, b record.Safeguard) bool { return a.Key == b.Key && bytes.Equal(a.Value, b.Value) })
	if !same {
		t.safeguards = list
		t.queue(record.Put(record.Pending+safeguardTag, &t.safeguards, 0))
	}
	if !same || len(list) > 0 && last.Run == last.ID {
		t.queue(record.Put(record.Numbered(record.Safeguards, last.Run), &t.safeguards, 0))
	}
}

// Reconsider readies the run's breakpoints for a resume. If pass is set, the run
// goes through those that it has reported. One that a crash or a failure kept from
// being reported pauses again.
func (t *Thread) Reconsider(pass bool) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.Root.Each(func(w *Work) {
		b := w.Breaks
		if b == nil || b.Passed {
			return
		}
		if pass && t.Info.Status == checkpoint.Paused {
			t.queue(w.setBreaks(&record.Breaks{Before: b.Before, After: b.After, Passed: true}))
		}
		t.wake(w)
	})
}

// Wake makes w's task run again, and so those around it.
func (t *Thread) Wake(w *Work) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.wake(w)
}

// WakeUnder makes every waiting task under w run again, as after an edit. What
// they keep in memory may follow from the old state, so it goes.
func (t *Thread) WakeUnder(w *Work) {
	t.mu.Lock()
	defer t.mu.Unlock()
	w.Each(func(w *Work) {
		w.memos = nil
		t.wake(w)
	})
}

// MarkResumable marks the thread as ready to resume, unless it still waits for something.
func (t *Thread) MarkResumable() {
	left := t.Survey()
	if len(left.Interrupts)+len(left.Breakpoints) == 0 {
		t.SetStatus(checkpoint.Stopped)
	}
}

// TellRunner marks the thread as due, if a runner hosts it.
func (t *Thread) TellRunner() {
	if t.mail.hosted {
		t.Schedule(time.Now(), t.mail.seen)
	}
}

// Conclude records how a call of the run ended, and when it next needs a runner.
// note says why it did not finish, and may be nil.
func (t *Thread) Conclude(status checkpoint.Status, note *record.Note) {
	t.Inbox.dropRefused()
	t.SetStatus(status)
	t.Schedule(t.Deadline(), t.mail.seen)
	t.TellRunner()
	t.mu.Lock()
	defer t.mu.Unlock()
	if note != nil || t.Root.Note != nil {
		t.queue(t.Root.setNote(note))
	}
}
