package thread

import (
	"context"
	"slices"

	"github.com/superstep/superstep/checkpoint"
	"github.com/superstep/superstep/internal/record"
)

// An Inbox settles an open thread's interrupts: with answers that are given or
// have been posted, with signals, and at their deadlines.
//
// An interrupt is settled by whoever first stores its claim. A commit of the holder's
// that comes second fails with [checkpoint.ErrExists].
type Inbox struct {
	// Ending, if set, reports whether the run has been asked to end. It then takes no signal,
	// since one that came after that is for the next run.
	Ending func(context.Context) (bool, error)
	// Overtaken, if set, reports whether answers have come with a request for a later run.
	// Nothing is then settled, since they must act under that run's limits. posts is the
	// thread's count of them when the answers were read.
	Overtaken func(ctx context.Context, posts int64) (bool, error)

	thread *Thread
	// uses says what the tasks of this call have made of each reply that they have
	// refused or shared. The thread's lock guards it.
	uses map[string]*use
}

type use struct {
	taken    bool
	refused  bool
	reopened bool // its claim has been deleted, so it can be answered again
}

// Collect acts on what has been posted, and reports whether any task can go on
// because of it. No task may be running.
func (in *Inbox) Collect(ctx context.Context) (woken bool, _ error) {
	in.dropRefused()
	in.thread.mail.fresh = false
	return in.Settle(ctx, nil, false)
}

// Settle acts on what has been posted, and then on the answers. If expire is set,
// it also settles the interrupts whose deadlines have passed. It reports whether any
// task can go on. After an error the thread must be reloaded or abandoned.
func (in *Inbox) Settle(ctx context.Context, answers []Answer, expire bool) (woken bool, _ error) {
	t := in.thread
	if t.Root.Last == nil {
		return false, nil
	}
	j := newJudge(t.Reader(), t.Head)
	wantsSignal := slices.ContainsFunc(j.pending.Interrupts, func(a Asked) bool { return a.Wait == record.ForSignal })
	// Claims keep given answers from clashing with posted ones, so the inbox can wait
	// until the run pauses.
	var signals []*record.Signal
	var err error
	if wantsSignal || !t.mail.fresh && len(answers) == 0 {
		signals, err = in.read(ctx, wantsSignal)
		if err != nil {
			return false, err
		}
	}
	if len(t.mail.answers) > 0 && in.Overtaken != nil {
		overtaken, err := in.Overtaken(ctx, t.mail.seen)
		if overtaken || err != nil {
			return false, err
		}
	}
	if len(signals) > 0 && in.Ending != nil {
		ending, err := in.Ending(ctx)
		if err != nil {
			return false, err
		}
		if ending {
			signals = nil
		}
	}
	var replies []*record.Reply
	settle := func(r *record.Reply, ops ...checkpoint.Op) {
		set(&j.given, r.ID, r)
		replies = append(replies, r)
		t.Queue(ops...)
	}
	for _, posted := range t.mail.answers {
		settle(posted, record.Delete(record.Only(record.Answers+posted.ID)))
	}
	t.mail.taken = t.mail.taken || len(t.mail.answers)+len(signals) > 0
	t.mail.answers = nil
	for i := range j.pending.Interrupts {
		asked := &j.pending.Interrupts[i]
		at := slices.IndexFunc(signals, func(s *record.Signal) bool { return settles(s, asked) })
		expired := expire && (asked.expiredAt(j.now) || madeOverdue(ctx, asked))
		switch {
		case j.given[asked.ID] != nil:
		case at >= 0:
			s := signals[at]
			signals = slices.Delete(signals, at, at+1)
			settle(j.reply(asked, s.At, s.Value, s.By), record.Delete(record.Only(s.Key)))
		case expired && asked.Wait == record.ForAnswer:
			settle(j.reply(asked, asked.Deadline, nil, ""), Claim(asked.ID))
		case expired:
			settle(j.reply(asked, asked.Deadline, nil, ""))
		}
	}
	given, err := j.accept(ctx, answers)
	if err != nil {
		return false, err
	}
	for _, r := range given {
		t.Queue(Claim(r.ID))
	}
	for _, r := range append(replies, given...) {
		asked := j.pending.find(r.ID)
		woken = woken || asked != nil
		if err := in.record(ctx, r, asked); err != nil {
			return false, err
		}
	}
	return woken, nil
}

type overdueKey struct{}

// WithOverdue returns a context under which the deadlines of the interrupts with those
// IDs count as passed. It lets package graphtest reach a deadline without waiting.
func WithOverdue(ctx context.Context, ids []string) context.Context {
	return context.WithValue(ctx, overdueKey{}, ids)
}

func madeOverdue(ctx context.Context, asked *Asked) bool {
	if asked.Deadline == 0 {
		return false
	}
	ids, _ := ctx.Value(overdueKey{}).([]string)
	return slices.Contains(ids, asked.ID)
}

// settles reports whether a signal is one that asked waits for, and came in time.
func settles(s *record.Signal, asked *Asked) bool {
	return asked.Wait == record.ForSignal && s.Name == asked.Question && !asked.expiredAt(s.At)
}

// read brings the head's mail up to date, and returns the signals, oldest first.
func (in *Inbox) read(ctx context.Context, withSignals bool) ([]*record.Signal, error) {
	t, ranges := in.thread, mailRanges
	if withSignals {
		ranges = append(slices.Clip(ranges), record.Under(record.Signals))
	}
	if t.mail.taken { // Otherwise the store would show again what has been acted on.
		if err := t.Flush(); err != nil {
			return nil, err
		}
	}
	info, found, err := t.taskReader().Read(ctx, ranges...)
	if err == nil {
		err = t.mail.decode(info, found)
	}
	if err != nil || !withSignals {
		return nil, err
	}
	signals := make([]*record.Signal, len(found[len(mailRanges)]))
	for i, rec := range found[len(mailRanges)] {
		signals[i] = &record.Signal{Key: rec.Key}
		if err := record.Decode(rec, signals[i]); err != nil {
			return nil, err
		}
	}
	return signals, nil
}

// record stores a reply, and makes the tasks that asked ready to run again. asked
// is nil if the question has been dropped since it was answered.
func (in *Inbox) record(ctx context.Context, r *record.Reply, asked *Asked) error {
	t := in.thread
	if asked != nil && asked.Refusal != "" {
		earlier, err := in.Reply(ctx, r.ID, true)
		if err != nil {
			return err
		}
		if earlier != nil && earlier.Taken {
			t.Queue(earlier.SetAside())
		}
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	delete(in.uses, r.ID)
	set(&t.replies, r.ID, r)
	t.queue(r.Put())
	if asked == nil {
		return nil
	}
	for _, w := range asked.askers() {
		set(&w.Answered, r.ID, true)
		t.queue(record.Put(w.Key+answeredTag+r.ID, new(record.Blob), 0))
		t.wake(w.Parent)
	}
	return nil
}

// Reply returns the reply that a task may act on, or nil. It looks in the store
// only if mayBeStored is set.
func (in *Inbox) Reply(ctx context.Context, id string, mayBeStored bool) (*record.Reply, error) {
	t := in.thread
	t.mu.Lock()
	reply, known := t.replies[id]
	t.mu.Unlock()
	if known || !mayBeStored {
		return reply, nil
	}
	rec, found, err := t.taskReader().Get(ctx, record.Replies+id)
	if found {
		reply, err = record.DecodeReply(rec)
	}
	if err != nil {
		t.session.Fail(err)
		return nil, err
	}
	if found {
		t.mu.Lock()
		defer t.mu.Unlock()
		set(&t.replies, id, reply)
	}
	return reply, nil
}

func (in *Inbox) useOf(reply *record.Reply) *use {
	if in.uses[reply.ID] == nil {
		set(&in.uses, reply.ID, &use{taken: reply.Taken})
	}
	return in.uses[reply.ID]
}

// Share records that a task has acted on a reply which other tasks share, so that
// it stays on record even if one of them refuses it.
func (in *Inbox) Share(reply *record.Reply) {
	t := in.thread
	t.mu.Lock()
	defer t.mu.Unlock()
	if u := in.useOf(reply); !u.taken {
		u.taken = true
		marked := *reply
		marked.Taken = true
		t.replies[reply.ID] = &marked
		t.queue(marked.Put())
	}
}

// Refuse records that a task will not act on a reply.
func (in *Inbox) Refuse(reply *record.Reply) {
	in.thread.mu.Lock()
	defer in.thread.mu.Unlock()
	in.useOf(reply).refused = true
}

// reopenIfRefused lets an interrupt whose reply has been refused be answered again. The
// caller holds the thread's lock.
func (in *Inbox) reopenIfRefused(id string) {
	u := in.uses[id]
	if u != nil && u.refused && !u.reopened {
		u.reopened = true
		in.thread.queue(record.Delete(record.Only(record.Claims + id)))
	}
}

// dropRefused removes the replies that were refused by every task that saw them.
// It waits until no task runs, since another may yet take a shared one.
func (in *Inbox) dropRefused() {
	t := in.thread
	t.mu.Lock()
	defer t.mu.Unlock()
	for id, u := range in.uses {
		in.reopenIfRefused(id)
		if !u.taken {
			t.replies[id] = nil
			t.queue(record.Delete(record.Only(record.Replies + id)))
		}
	}
	in.uses = nil
}
