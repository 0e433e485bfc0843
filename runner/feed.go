package runner

import (
	"cmp"
	"container/list"
	"context"
	"errors"
	"slices"
	"sync"
	"time"

	"github.com/superstep/superstep/checkpoint"
	"github.com/superstep/superstep/graph"
	"github.com/superstep/superstep/internal/backoff"
	"github.com/superstep/superstep/internal/clone"
	"github.com/superstep/superstep/state"
)

// These bound the memory of events, whatever listeners do. One that falls further behind
// reads the stored events from the store, and misses the transient ones.
const (
	feedSize  = 4 << 20  // bytes of one thread's events
	spareSize = 32 << 20 // bytes of all the feeds that nobody uses
	spareAge  = time.Minute
)

// An entry is an event in a feed.
type entry struct {
	*Event                    // shared by all who hold the entry, so it never changes
	state     *state.Snapshot // for the event's Values, if the run is in this process
	after     int64           // the position of the stored event before it
	transient bool
}

func (e *entry) size() int { return 512 + len(e.Data) + len(e.Update) }

// A feed is a thread's latest events in this process. Listeners read it at their own
// pace, and it never waits for them.
type feed struct {
	thread string

	// These are guarded by the lock of the feeds.
	users   int
	hosted  bool          // a visit in this process writes to it
	leaving chan struct{} // set once that visit may have let the thread go, and closed at its end
	spare   *list.Element
	spareAt time.Time

	mu      sync.Mutex // guards all below
	entries []entry    // in order of position
	size    int
	created time.Time     // of the thread that the entries are from, if that is known
	version int           // rises when the store may have events that the feed lacks
	news    chan struct{} // closed at any change; nil while nobody waits
	settled chan struct{} // closed when a run's status may have changed
	watched bool          // a listener in another process wants the transient events
}

func signalOn(c *chan struct{}) {
	if *c != nil {
		close(*c)
		*c = nil
	}
}

func waitOn(c *chan struct{}) <-chan struct{} {
	if *c == nil {
		*c = make(chan struct{})
	}
	return *c
}

// add appends the entries that are new, and reports whether another process wants them.
func (f *feed) add(entries ...entry) (watched bool) {
	f.mu.Lock()
	defer f.mu.Unlock()
	for _, e := range entries {
		if len(f.entries) > 0 && e.Position <= f.entries[len(f.entries)-1].Position {
			continue
		}
		f.entries = append(f.entries, e)
		f.size += e.size()
		if e.Kind == graph.RunEnd {
			signalOn(&f.settled)
		}
	}
	for f.size > feedSize && len(f.entries) > 1 {
		f.size -= f.entries[0].size()
		f.entries[0] = entry{}
		f.entries = f.entries[1:]
	}
	signalOn(&f.news)
	return f.watched
}

// belongsTo drops the entries if they are from an earlier thread of the same ID, which
// another process has deleted. created is zero if there is no thread now.
func (f *feed) belongsTo(created time.Time) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if !f.created.IsZero() && !f.created.Equal(created) {
		f.entries, f.size = nil, 0
	}
	f.created = created
}

func (f *feed) threadCreated() time.Time {
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.created
}

func (f *feed) isEmpty() bool {
	f.mu.Lock()
	defer f.mu.Unlock()
	return len(f.entries) == 0
}

// openFeed attaches a listener or a waiter to a thread's feed.
func (r *Runner) openFeed(ctx context.Context, thread string) (*feed, error) {
	f := r.feeds.attach(thread)
	if err := r.checkFeed(ctx, f); err != nil {
		r.feeds.detach(f)
		return nil, err
	}
	return f, nil
}

// checkFeed drops entries that have outlived their thread, as they may unless a visit
// here holds its lease.
func (r *Runner) checkFeed(ctx context.Context, f *feed) error {
	hosted, leaving := r.feeds.hosting(f)
	if leaving != nil { // The visit's last entries are yet to come.
		if err := r.await(ctx, leaving, nil); err != nil {
			return err
		}
		hosted = false
	}
	if hosted || f.isEmpty() {
		return nil
	}
	info, _, err := r.read(ctx, f.thread)
	if err != nil && !errors.Is(err, checkpoint.ErrNotFound) {
		return err
	}
	f.belongsTo(info.Created)
	return nil
}

// stale says that the store may have something new.
func (f *feed) stale() {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.version++
	signalOn(&f.news)
	signalOn(&f.settled)
}

// after returns some of the entries past a position, and a channel that tells of more.
func (f *feed) after(position int64, most int) (_ []entry, version int, news <-chan struct{}) {
	f.mu.Lock()
	defer f.mu.Unlock()
	at, _ := slices.BinarySearchFunc(f.entries, position+1, func(e entry, p int64) int { return cmp.Compare(e.Position, p) })
	return slices.Clone(f.entries[at:min(at+most, len(f.entries))]), f.version, waitOn(&f.news)
}

// awaitRun returns the run if the feed has just seen it end, and a channel that tells of a change.
func (f *feed) awaitRun(id int64) (*Run, <-chan struct{}) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if n := len(f.entries); n > 0 && f.entries[n-1].RunID == id && f.entries[n-1].Run != nil && f.entries[n-1].Run.Status.Ended() {
		return clone.Of(f.entries[n-1].Run), nil
	}
	return nil, waitOn(&f.settled)
}

func (f *feed) isWatched() bool {
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.watched
}

// watch notes a listener in another process, and hands it the entries so far.
func (f *feed) watch(send func([]entry)) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if !f.watched {
		f.watched = true
		send(f.entries)
	}
}

// feeds are those of the threads that this process works on or listens to. One that is
// no longer used is kept a while, for a listener who comes back.
type feeds struct {
	mu       sync.Mutex
	byThread map[string]*feed
	spare    list.List // of *feed, the oldest first
	size     int       // of the spare ones
}

func (fs *feeds) attach(thread string) *feed {
	fs.mu.Lock()
	defer fs.mu.Unlock()
	f := fs.byThread[thread]
	if f == nil {
		if fs.byThread == nil {
			fs.byThread = map[string]*feed{}
		}
		f = &feed{thread: thread}
		fs.byThread[thread] = f
	}
	fs.unspare(f)
	f.users++
	return f
}

func (fs *feeds) unspare(f *feed) {
	if f.spare != nil {
		fs.spare.Remove(f.spare)
		f.spare = nil
		fs.size -= f.size
	}
}

func (fs *feeds) detach(f *feed) {
	fs.mu.Lock()
	defer fs.mu.Unlock()
	f.users--
	if f.users > 0 {
		return
	}
	// With no users nothing writes to the feed. Only transient events are worth keeping it for.
	if !slices.ContainsFunc(f.entries, func(e entry) bool { return e.transient }) {
		delete(fs.byThread, f.thread)
		return
	}
	for i := range f.entries {
		f.entries[i].state = nil
	}
	f.spare, f.spareAt = fs.spare.PushBack(f), time.Now()
	fs.size += f.size
	fs.trim()
}

// trim is called with mu held.
func (fs *feeds) trim() {
	for fs.spare.Len() > 0 {
		oldest := fs.spare.Front().Value.(*feed)
		if fs.size <= spareSize && time.Since(oldest.spareAt) < spareAge {
			return
		}
		fs.unspare(oldest)
		delete(fs.byThread, oldest.thread)
	}
}

// host is attach for a visit.
func (fs *feeds) host(thread checkpoint.Thread) *feed {
	f := fs.attach(thread.ID)
	f.belongsTo(thread.Created)
	fs.mu.Lock()
	defer fs.mu.Unlock()
	f.hosted = true
	return f
}

func (fs *feeds) hosting(f *feed) (hosted bool, leaving <-chan struct{}) {
	fs.mu.Lock()
	defer fs.mu.Unlock()
	return f.hosted, f.leaving
}

// leave notes that the feed's visit is about to give up its lease.
func (fs *feeds) leave(f *feed) {
	fs.mu.Lock()
	defer fs.mu.Unlock()
	f.leaving = make(chan struct{})
}

func (fs *feeds) unhost(f *feed) {
	fs.mu.Lock()
	f.hosted = false
	signalOn(&f.leaving)
	fs.mu.Unlock()
	f.mu.Lock()
	f.watched = false
	signalOn(&f.settled)
	f.mu.Unlock()
	fs.detach(f)
}

// with calls use with a thread's feed, if anyone here uses it.
func (fs *feeds) with(thread string, use func(f *feed, hosted bool)) {
	fs.mu.Lock()
	f := fs.byThread[thread]
	if f == nil || f.users == 0 {
		fs.mu.Unlock()
		return
	}
	f.users++
	hosted := f.hosted
	fs.mu.Unlock()
	defer fs.detach(f)
	use(f, hosted)
}

// forget drops the events of a thread that has been deleted.
func (fs *feeds) forget(thread string) {
	f := fs.attach(thread)
	defer fs.detach(f)
	f.mu.Lock()
	f.entries, f.size = nil, 0
	f.mu.Unlock()
	f.stale()
}

// used returns the threads whose feeds are in use.
func (fs *feeds) used() (threads []string) {
	fs.mu.Lock()
	defer fs.mu.Unlock()
	fs.trim()
	for thread, f := range fs.byThread {
		if f.users > 0 {
			threads = append(threads, thread)
		}
	}
	return threads
}

// watchFeeds looks for what other processes have done to the threads that are in use
// here, in case no notice of it comes. It spends at most a tenth of its time on that.
func watchFeeds(r *Runner) {
	known := map[string]mark{}
	for wait := r.radio.interval(); backoff.Sleep(r.alive, wait); {
		began := time.Now()
		now := map[string]mark{}
		for threads := range slices.Chunk(r.feeds.used(), 5000) {
			found, err := r.store.List(r.alive, checkpoint.Query{IDs: threads})
			if err != nil {
				continue // The workers report trouble with the store.
			}
			for _, t := range found {
				now[t.ID] = mark{t.Updated.UnixMicro(), t.Due.UnixMicro(), t.Posts, t.Leased}
			}
			for _, id := range threads {
				notice(r, id, known[id], now[id])
			}
		}
		known = now
		wait = max(r.radio.interval(), 10*time.Since(began))
	}
}

// A mark is what the store shows of a thread's changes. A visit that only cancels or refuses
// a queued run changes nothing but the due time.
type mark struct {
	updated, due, posts int64
	leased              bool
}

func notice(r *Runner, thread string, before, now mark) {
	r.feeds.with(thread, func(f *feed, hosted bool) {
		switch {
		case hosted && now.posts != before.posts:
			r.workers.alert(thread)
		case !hosted && (now != before || now.leased):
			f.stale()
			r.radio.sendListening(thread) // Either side may not have been hearing when it was first said.
		}
	})
}
