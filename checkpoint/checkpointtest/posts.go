package checkpointtest

import (
	"errors"
	"strconv"
	"sync/atomic"
	"time"

	"github.com/superstep/superstep/checkpoint"
)

// hour is a due time. It is far from the store's clock, which has no say in it.
func hour(n int) time.Time { return time.Date(2001, 2, 3, n, 0, 0, 1000, time.UTC) }

func putNew(key, value string) checkpoint.Op {
	op := put(key, value)
	op.New = true
	return op
}

// post also checks that Post returns what Read then does.
func (t *trial) post(lease checkpoint.Lease, post checkpoint.Post) checkpoint.Thread {
	info, err := t.tryPost(lease, post)
	wantErr("Post", err, nil)
	wantThread("from Post", info, t.info(lease))
	return info
}

func (t *trial) tryPost(lease checkpoint.Lease, post checkpoint.Post) (checkpoint.Thread, error) {
	t.held.LoadOrStore(lease.Thread, lease)
	return t.store.Post(t.ctx, lease.Thread, post)
}

// wantUnchanged fails unless call returns want, and leaves the thread as it was.
func (t *trial) wantUnchanged(what string, lease checkpoint.Lease, want error, call func() error) {
	before, stored := t.read(lease, everything)
	time.Sleep(tick)
	wantErr(what, call(), want)
	after, found := t.read(lease, everything)
	wantThread("after "+what, after, before)
	wantRecords("after "+what, found[0], stored[0])
}

// wantIgnored is wantUnchanged for a post, which it gives every other effect.
func (t *trial) wantIgnored(what string, lease checkpoint.Lease, want error, post checkpoint.Post) {
	post.Graph, post.Status, post.Due = "ignored", checkpoint.Failed, hour(-100)
	if post.Labels == nil {
		post.Labels = map[string]string{"ignored": "yes"}
	}
	t.wantUnchanged(what, lease, want, func() error {
		_, err := t.tryPost(lease, post)
		return err
	})
}

func checkPost(t *trial) {
	lease := t.acquire("a", long)
	t.write(lease, put("b", "mine"))
	first := t.post(lease, checkpoint.Post{Records: records(put("c", "2"), put("a", "1")), Graph: "g", Status: checkpoint.New})
	t.wantStored("after a post", lease, put("a", "1"), put("b", "mine"), put("c", "2"))
	wantThread("after a post", first, checkpoint.Thread{
		ID: lease.Thread, Graph: "g", Status: checkpoint.New, Created: first.Created, Updated: first.Updated, Leased: true, Posts: 1,
	})
	wantRecent("Updated after a post", first.Updated)

	time.Sleep(tick)
	second := t.post(lease, checkpoint.Post{Create: true, Graph: "other", Status: checkpoint.Done, Labels: map[string]string{"k": "v"}})
	wantEqual("Graph after a second post", second.Graph, "g")
	wantEqual("Status after a second post", second.Status, checkpoint.New)
	wantEqual("Posts after a post without records or a due time", second.Posts, 1)
	wantEqual("that the second post moved Updated on", second.Updated.After(first.Updated), true)
	wantEqual("Posts after a post with a due time", t.post(lease, checkpoint.Post{Due: hour(1)}).Posts, 2)
	t.write(lease, remove("a", "b"))
	t.wantStored("after the owner deleted a posted record", lease, put("b", "mine"), put("c", "2"))
}

func checkPostCreates(t *trial) {
	lease := t.lease("a", long)
	post := checkpoint.Post{Records: records(put("k", "v"))}
	_, err := t.tryPost(lease, post)
	wantErr("Post without Create", err, checkpoint.ErrNotFound)
	t.wantMissing("after a Post without Create", lease)
	post.Create = true
	info := t.post(lease, post)
	wantThread("that a post made", info, checkpoint.Thread{ID: lease.Thread, Created: info.Created, Updated: info.Updated, Posts: 1})
	t.wantFenced("on a thread that a post made", lease)
	previous, err := t.tryAcquire(lease, true)
	wantErr("Acquire of a thread that a post made", err, nil)
	wantEqual("the previous owner", previous, checkpoint.Nobody)
	t.wantStored("after Acquire", lease, put("k", "v"))
}

func checkPostNew(t *trial) {
	lease := t.acquire("a", long)
	t.write(lease, put("committed", "1"))
	t.post(lease, checkpoint.Post{Records: records(put("posted", "1"))})
	for what, puts := range map[string][]checkpoint.Op{
		"a Post of a posted key":             {put("posted", "2")},
		"a Post of a committed key":          {put("committed", "2"), put("new", "1")},
		"a Post whose second key is not new": {put("new", "1"), put("posted", "1")},
		"a Post of one key twice":            {put("new", "1"), put("new", "2")},
	} {
		t.wantIgnored(what, lease, checkpoint.ErrExists, checkpoint.Post{Records: records(puts...)})
	}
}

func checkPostRepeat(t *trial) {
	lease := t.acquire("a", long)
	post := checkpoint.Post{Records: records(put("id", "1"), put("used", "2")), Guarded: true}
	t.post(lease, post)
	t.write(lease, remove("used", "z"))
	t.wantIgnored("a repeated Post", lease, nil, post)
	t.post(lease, post)
}

func checkPostGuard(t *trial) {
	lease := t.lease("a", long)
	_, err := t.tryPost(lease, checkpoint.Post{Create: true, Guarded: true, Posts: 1})
	wantErr("a Post that expects posts on a missing thread", err, checkpoint.ErrExists)
	t.wantMissing("after a refused Post", lease)
	t.post(lease, checkpoint.Post{Create: true, Guarded: true, Due: hour(1)})
	for _, posts := range []int64{0, 2} {
		t.wantIgnored("a Post with the wrong count", lease, checkpoint.ErrExists, checkpoint.Post{Records: records(put("k", "v")), Guarded: true, Posts: posts})
	}
	t.post(lease, checkpoint.Post{Guarded: true, Posts: 1, Due: hour(1)})
	t.post(lease, checkpoint.Post{Posts: 7})
}

// checkPostRace has posts race to make a thread, and then race with its owner.
func checkPostRace(t *trial) {
	for round := range 10 {
		lease := t.lease(strconv.Itoa(round), long)
		wantOneWinner("posts that make a thread", func(i int) error {
			_, err := t.tryPost(lease, checkpoint.Post{Create: true, Guarded: true, Records: records(put(strconv.Itoa(i), "v"))})
			return err
		})
		lease = t.acquire(strconv.Itoa(round), long)
		wantOneWinner("a commit and posts of one new key", func(i int) error {
			op := putNew("answer", strconv.Itoa(i))
			if i == round%racers {
				return t.store.Commit(t.ctx, lease, checkpoint.Batch{Ops: []checkpoint.Op{op}})
			}
			_, err := t.tryPost(lease, checkpoint.Post{Records: records(op)})
			return err
		})
		seen := t.info(lease).Posts
		together(racers, func(i int) {
			if i == round%racers {
				t.commit(lease, checkpoint.Batch{Schedule: true, Seen: seen, Release: true})
				return
			}
			_, err := t.tryPost(lease, checkpoint.Post{Due: hour(1)})
			wantErr("Post during a release", err, nil)
		})
		wantEqual("Posts after posts at once", t.info(lease).Posts, seen+racers-1)
		t.wantDue("after posts that raced with a release", lease, hour(1))
	}
}

const racers = 6

func wantOneWinner(who string, try func(i int) error) {
	var winners atomic.Int32
	together(racers, func(i int) {
		err := try(i)
		if !errors.Is(err, checkpoint.ErrExists) {
			wantErr("one of "+who, err, nil)
			winners.Add(1)
		}
	})
	wantEqual("the number of winners among "+who, winners.Load(), 1)
}

func checkNewOp(t *trial) {
	lease := t.acquire("a", long)
	for range 2 {
		t.write(lease, putNew("k", "first"))
	}
	for _, batch := range []checkpoint.Batch{
		{Ops: []checkpoint.Op{putNew("k", "second")}},
		{Ops: []checkpoint.Op{remove("a", "z"), putNew("k", "second")}},
		{Ops: []checkpoint.Op{put("a", "1"), putNew("k", "second")}, Status: checkpoint.Done, Release: true, Schedule: true, Due: hour(1)},
	} {
		t.wantUnchanged("a Commit of a key that is not new", lease, checkpoint.ErrExists, func() error { return t.store.Commit(t.ctx, lease, batch) })
	}
	t.wantStored("after refused commits", lease, put("k", "first"))
}

func (t *trial) wantDue(when string, lease checkpoint.Lease, want time.Time) {
	if got := t.info(lease).Due; !got.Equal(want) {
		failf("Due %s is %v, want %v", when, got, want)
	}
}

func checkSchedule(t *trial) {
	lease := t.acquire("a", long)
	for _, due := range []time.Time{hour(1), hour(2).In(time.FixedZone("", 3600)), time.Unix(0, 0), {}, time.Date(9999, 1, 1, 0, 0, 0, 0, time.UTC)} {
		t.commit(lease, checkpoint.Batch{Ops: []checkpoint.Op{put("k", "v")}, Schedule: true, Due: due})
		t.wantDue("after Schedule", lease, due)
		t.commit(lease, checkpoint.Batch{Status: checkpoint.Paused, Due: hour(9)})
		t.wantDue("after a commit without Schedule", lease, due)
	}
	t.commit(lease, checkpoint.Batch{Schedule: true, Due: hour(1).Add(time.Microsecond - 1)})
	t.wantDue("for a time between microseconds", lease, hour(1))
}

func checkMark(t *trial) {
	lease := t.acquire("a", long)
	var never time.Time
	for _, c := range []struct{ due, want time.Time }{{hour(5), hour(5)}, {hour(6), hour(5)}, {never, hour(5)}, {hour(4), hour(4)}} {
		t.post(lease, checkpoint.Post{Due: c.due})
		t.wantDue("after a post", lease, c.want)
	}
	for _, c := range []struct {
		seen      int64
		due, want time.Time
	}{{2, never, hour(4)}, {2, hour(7), hour(4)}, {2, hour(3), hour(3)}, {3, hour(7), hour(7)}, {3, never, never}, {0, hour(8), hour(8)}} {
		t.commit(lease, checkpoint.Batch{Schedule: true, Seen: c.seen, Due: c.due})
		t.wantDue("once the owner has seen "+strconv.FormatInt(c.seen, 10)+" of 3 posts", lease, c.want)
	}
}

func wantRecent(what string, got time.Time) {
	if time.Since(got).Abs() > time.Hour { // the store has its own clock
		failf("%s is %v, want about now", what, got)
	}
}

func checkCreated(t *trial) {
	lease := t.acquire("a", long)
	created := t.info(lease).Created
	wantRecent("Created after Acquire", created)
	time.Sleep(tick)
	t.commit(lease, checkpoint.Batch{Status: checkpoint.Done, Release: true})
	t.acquire("a", long)
	wantEqual("that Created stayed the same", t.post(lease, checkpoint.Post{Create: true}).Created.Equal(created), true)
	wantRecent("Created after Post", t.post(t.lease("b", long), checkpoint.Post{Create: true}).Created)
}
