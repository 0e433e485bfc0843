package runner

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/superstep/superstep/checkpoint"
	"github.com/superstep/superstep/graph"
	"github.com/superstep/superstep/internal/record"
	"github.com/superstep/superstep/internal/thread"
)

// A visit is one holding of a thread's lease by a worker. It decides from the store
// alone what is next, does at most one stretch of a run, and says when to come again. So
// a visit that was not needed does no harm.
type visit struct {
	r       *Runner
	station *station
	stop    <-chan struct{}
	thread  *thread.Thread
	graph   *graph.Graph
	events  *eventLog

	ledger ledger
	queue  []order
	oldest *storedRequest // of the queue; it is read along with it
	seen   int64          // the thread's count of posts when the queue was read
	retry  time.Time      // if set, when to come again for work that had to be left
}

// errCondemned ends a visit to a thread that is to be deleted.
var errCondemned = errors.New("the thread is to be deleted")

func visitThread(ctx context.Context, r *Runner, id string, at *station, stop <-chan struct{}) (due time.Time, _ error) {
	if strings.HasPrefix(id, scheduleThread) {
		return fireSchedules(ctx, r, strings.TrimPrefix(id, scheduleThread))
	}
	own := &thread.Reading{Ranges: []checkpoint.Range{record.Only(ledgerKey), record.Under(record.Orders), first(requestPrefix), record.Only(tombstoneKey)}}
	options := thread.Options{Lease: r.lease, Unbegun: true, Cache: &r.cache, Also: own}
	t, err := thread.Open(ctx, r.store, id, options)
	if errors.Is(err, checkpoint.ErrFormat) {
		return time.Time{}, deleteIfCondemned(ctx, r, id, err)
	}
	if err != nil {
		return time.Time{}, err
	}
	defer t.Abandon() //nolint:errcheck // After a failure the lease runs out by itself.
	v := &visit{r: r, station: at, stop: stop, thread: t}
	t.Inbox.Ending, t.Inbox.Overtaken = v.ending, v.overtaken
	v.events = openEventLog(r, t, own.Info)
	defer v.events.close()

	err = v.load(ctx, own.Info, own.Found)
	if err == nil {
		err = v.work(ctx)
	}
	r.feeds.leave(v.events.feed)
	if errors.Is(err, errCondemned) {
		defer r.feeds.forget(id)
		return time.Time{}, t.Delete(ctx)
	}
	if err != nil {
		return time.Time{}, err
	}
	return v.letGo()
}

// deleteIfCondemned lets a damaged thread be deleted.
func deleteIfCondemned(ctx context.Context, r *Runner, id string, damage error) error {
	_, found, err := r.store.Read(ctx, id, record.Only(tombstoneKey))
	if err != nil || len(found[0]) == 0 {
		return cmp.Or(err, damage)
	}
	return thread.Delete(ctx, r.store, id, thread.Options{Lease: r.lease})
}

func (v *visit) work(ctx context.Context) error {
	if err := v.takeOrders(ctx); err != nil {
		return err
	}
	if err := v.reconcile(ctx); err != nil {
		return err
	}
	if at := slices.IndexFunc(v.queue, func(o order) bool { return o.Resume }); at >= 0 {
		return v.start(ctx, at)
	}
	goesOn, err := v.goesOn(ctx)
	switch {
	case err != nil:
		return err
	case goesOn && v.owned():
		return v.resume(ctx)
	case goesOn:
		return v.adopt(ctx)
	case len(v.queue) > 0 && !v.occupied():
		return v.start(ctx, 0)
	}
	return nil
}

// load takes in the ledger, the orders, the oldest request and the tombstone.
func (v *visit) load(ctx context.Context, info checkpoint.Thread, found [][]checkpoint.Record) (err error) {
	if len(found[3]) > 0 {
		return errCondemned
	}
	v.seen = info.Posts
	v.graph, err = v.r.GraphOf(ctx, info)
	if err != nil {
		return err
	}
	v.thread.Graph = v.graph.Name()
	v.ledger, v.queue, err = decodeQueue(found[0], found[1])
	if err == nil && len(found[2]) > 0 {
		v.oldest = new(storedRequest)
		*v.oldest, err = decode[storedRequest](found[2][0])
	}
	if err != nil {
		return err
	}
	crashed := v.ledger.Working
	if crashed {
		v.ledger.Working = false
		if v.ledger.From != v.reached() {
			v.ledger.Crashes = 0
		}
		v.ledger.Crashes++
	}
	return v.events.begin(ctx, v.ledger.Position, crashed)
}

// reached returns the thread's latest checkpoint, or 0.
func (v *visit) reached() int64 {
	if v.thread.Root.Last == nil {
		return 0
	}
	return v.thread.Root.Last.ID
}

func (v *visit) request(ctx context.Context, id int64) (storedRequest, error) {
	if v.oldest != nil && v.oldest.Run.ID == id {
		return *v.oldest, nil
	}
	rec, found, err := v.thread.Reader().Get(ctx, requestKey(id))
	if err == nil && !found {
		err = fmt.Errorf("%w: the request of run %d is missing", checkpoint.ErrFormat, id)
	}
	if err != nil {
		return storedRequest{}, err
	}
	return decode[storedRequest](rec)
}

// doomed returns the queued runs that orders cancel, and whether they cancel the current one.
func doomed(orders []order, current int64) (queued []int64, cancelsCurrent bool) {
	cancels := map[int64]bool{}
	lastInterrupt := int64(0)
	for _, o := range orders {
		cancels[o.Cancel] = true
	}
	for _, o := range orders {
		if o.Interrupt && !cancels[o.Number] {
			lastInterrupt = o.Number
		}
	}
	for _, o := range orders {
		if o.submits() && (cancels[o.Number] || o.Number < lastInterrupt) {
			queued = append(queued, o.Number)
		}
		// Its answers are in the inbox already, and would set the current run going.
		cancelsCurrent = cancelsCurrent || o.Answers && cancels[o.Number]
	}
	return queued, cancelsCurrent || lastInterrupt > 0 || current != 0 && cancels[current]
}

// latestOrders reads the orders again, with any that have come since the visit began.
func (v *visit) latestOrders(ctx context.Context) ([]order, error) {
	_, found, err := v.thread.Session().Read(ctx, v.thread.Info.ID, record.Under(record.Orders))
	if err != nil {
		return nil, err
	}
	return decodeAll[order](found[0])
}

// ending reports whether an order that has come since the visit began cancels its run.
func (v *visit) ending(ctx context.Context) (bool, error) {
	orders, err := v.latestOrders(ctx)
	_, cancelsCurrent := doomed(orders, v.ledger.Run.ID)
	return cancelsCurrent, err
}

// overtaken reports whether a Resume with answers has come since the visit began.
func (v *visit) overtaken(ctx context.Context, posts int64) (bool, error) {
	if posts <= v.seen {
		return false, nil
	}
	orders, err := v.latestOrders(ctx)
	return slices.ContainsFunc(orders, func(o order) bool { return o.Answers && o.Number > v.seen }), err
}

// takeOrders carries out cancellations and interruptions, and leaves only runs in the queue.
func (v *visit) takeOrders(ctx context.Context) error {
	queued, cancelsCurrent := doomed(v.queue, v.ledger.Run.ID)
	// These reach even a run that Invoke began, which has no record here.
	interrupted := slices.ContainsFunc(v.queue, func(o order) bool {
		dropped := slices.Contains(queued, o.Number)
		return o.Interrupt && !dropped || o.Answers && dropped
	})
	if err := v.cancelQueued(ctx, queued); err != nil {
		return err
	}
	live := v.ledger.Run.ID != 0 && !v.ledger.Run.Status.Ended()
	if status := v.thread.Info.Status; cancelsCurrent && (interrupted || live && v.owned()) && (status == checkpoint.Paused || status == checkpoint.Running) {
		v.thread.SetStatus(checkpoint.Stopped)
	}
	if cancelsCurrent && live {
		v.setStatus(Cancelled, nil)
	}
	v.queue = slices.DeleteFunc(v.queue, func(o order) bool {
		if !o.submits() {
			v.thread.Queue(remove(orderKey(o.Number)))
		}
		return !o.submits()
	})
	return nil
}

func (v *visit) cancelQueued(ctx context.Context, ids []int64) error {
	for _, id := range ids {
		req, err := v.request(ctx, id)
		if err != nil {
			return err
		}
		req.Run.Status, req.Run.Updated = Cancelled, time.Now().UTC()
		v.thread.Queue(remove(orderKey(id)), remove(requestKey(id)), put(runKey(id), req.Run))
		v.events.runEvent(graph.RunEnd, req.Run)
	}
	v.queue = slices.DeleteFunc(v.queue, func(o order) bool { return slices.Contains(ids, o.Number) })
	return nil
}

// owned reports whether the thread's unfinished run is the ledger's, and has not ended there.
func (v *visit) owned() bool {
	last := v.thread.Root.Last
	return last != nil && v.ledger.Run.ID != 0 && !v.ledger.Run.Status.Ended() && v.ledger.Input == last.Run
}

// reconcile ends the ledger's run if the thread has gone on without it, as when it has
// been resumed directly.
func (v *visit) reconcile(ctx context.Context) error {
	if v.ledger.Run.ID == 0 || v.ledger.Run.Status.Ended() {
		return nil
	}
	switch status := v.thread.Info.Status; {
	case !v.owned():
		v.setStatus(Continued, nil)
	case status == checkpoint.Done:
		v.setStatus(Done, nil)
	case status == checkpoint.Stopped && len(v.ledger.Run.Interrupts)+len(v.ledger.Run.Breakpoints) > 0 && !v.thread.Root.HasAnswers():
		// A fork or an update has stopped it where it waited. Only a Resume goes on from there.
		v.setStatus(Continued, nil)
	case status == checkpoint.Failed:
		summary, err := graph.Stored(v.r.store, v.thread.Info.ID).Summary(ctx)
		if err != nil {
			return err
		}
		v.setStatus(Failed, summary.Failure)
	}
	return nil
}

// goesOn reports whether the thread's run should go on with no one resuming it.
func (v *visit) goesOn(ctx context.Context) (bool, error) {
	t := v.thread
	if t.Root.Last == nil {
		return false, nil
	}
	// A run that has ended takes nothing from the inbox: a signal there is for the next one.
	underWay := t.Info.Status == checkpoint.Running || t.Info.Status == checkpoint.Paused
	if !underWay && !v.owned() {
		return false, nil
	}
	woken, err := t.Inbox.Collect(ctx)
	if err != nil {
		return false, err
	}
	if woken && v.owned() {
		// The commit that takes an answer from the inbox must not leave its run looking paused.
		run := &v.ledger.Run
		run.Status, run.Updated, run.Interrupts, run.Breakpoints = Running, time.Now().UTC(), nil, nil
		t.Queue(put(runKey(run.ID), run), put(ledgerKey, v.ledger))
	}
	// A run may have been cut off after its thread paused or stopped, and before its own record said so.
	if v.owned() && v.ledger.Run.Status == Running {
		return true, nil
	}
	switch t.Info.Status {
	case checkpoint.Running:
		return true, nil
	case checkpoint.Paused:
		deadline := t.Deadline()
		return t.Root.HasAnswers() || !deadline.IsZero() && !deadline.After(time.Now()), nil
	case checkpoint.Stopped:
		return v.owned() && t.Root.HasAnswers(), nil
	}
	return false, nil
}

// occupied reports whether queued input has to wait for the thread's run.
func (v *visit) occupied() bool { return v.thread.Info.Status == checkpoint.Paused || v.owned() }

// mayRun reports whether this visit may start a node. If not, the thread stays due.
func (v *visit) mayRun() bool {
	select {
	case <-v.stop:
	case <-v.r.workers.stop:
	default:
		if v.station.counted {
			return true
		}
	}
	v.retry = time.Now()
	return false
}

// adopt submits a run for a thread that Invoke began, so that it has a record like any other.
func (v *visit) adopt(ctx context.Context) error {
	v.retry = time.Now()
	s := &submission{r: v.r, thread: v.thread.Info.ID, req: Request{Resume: true}, stored: storedRequest{Adopts: true}}
	_, err := s.submit(ctx)
	return err
}

// setStatus gives the ledger's run the status with which it ends, or stops working.
func (v *visit) setStatus(status Status, failure *graph.Failure) {
	run := &v.ledger.Run
	run.Status, run.Failure, run.Updated = status, failure, time.Now().UTC()
	if status.Ended() {
		run.Interrupts, run.Breakpoints = nil, nil
	}
	run.Checkpoint = v.reached()
	if failure != nil {
		v.r.log.Error("run failed", "thread", run.Thread, "run", run.ID, "code", failure.Code, "error", failure.Message)
	}
	v.thread.Queue(put(runKey(run.ID), run))
	v.events.runEvent(graph.RunEnd, *run)
}

// letGo commits the visit's last changes, with when the thread is next due, and lets it go.
func (v *visit) letGo() (time.Time, error) {
	t := v.thread
	due := t.Deadline()
	resumes := slices.ContainsFunc(v.queue, func(o order) bool { return o.Resume })
	switch {
	case !v.retry.IsZero():
		due = v.retry
	case resumes || v.ledger.Run.Status == Running || len(v.queue) > 0 && !v.occupied():
		due = time.Now()
	}
	v.saveLedger()
	if v.seen > keptTokens {
		t.Queue(checkpoint.Op{Key: tokenPrefix, End: record.Numbered(tokenPrefix, v.seen-keptTokens)})
	}
	t.Schedule(due, v.seen)
	v.events.stopFlushing()
	if err := t.Close(); err != nil {
		return time.Time{}, err
	}
	v.events.committed()
	return due, nil
}

func (v *visit) saveLedger() {
	v.ledger.Position = v.events.last()
	v.thread.Queue(put(ledgerKey, v.ledger))
}

// keptTokens is how many later posts a store's repeat of a post can still be known after.
const keptTokens = 64
