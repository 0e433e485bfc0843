package postgres

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/superstep/superstep/checkpoint"
	"github.com/superstep/superstep/internal/expect"
)

// closeLanes makes calls queue up. The function that it returns waits for n of
// them, and then lets them go through one lane.
func closeLanes[C call](q *queue[C], lanes int) (release func(n int)) {
	awaitQueue(q, func() bool { return q.freeLanes == lanes })
	q.mu.Lock()
	q.freeLanes = 0
	q.mu.Unlock()
	return func(n int) {
		awaitQueue(q, func() bool { return len(q.urgent)+len(q.others) == n })
		q.passLane()
	}
}

func awaitQueue[C call](q *queue[C], condition func() bool) {
	for met := false; !met; time.Sleep(time.Millisecond) {
		q.mu.Lock()
		met = condition()
		q.mu.Unlock()
	}
}

// asGroup makes the calls together, and returns a channel for each one's result.
func asGroup(s *Store, calls ...func() error) []chan error {
	release := closeLanes(s.writes, writeLanes(s.pool))
	results := make([]chan error, len(calls))
	for i, call := range calls {
		results[i] = make(chan error, 1)
		go func() { results[i] <- call() }()
	}
	release(len(calls))
	return results
}

// commits acquires n threads, and returns a call that commits a step on each.
func commits(t *testing.T, s *Store, n int) (calls []func() error) {
	for i := range n {
		lease := acquire(t, s, strconv.Itoa(i))
		calls = append(calls, func() error { return s.Commit(t.Context(), lease, step(0, []byte(lease.Thread))) })
	}
	return calls
}

func TestWritesThatArriveTogetherShareATripAndATransaction(t *testing.T) {
	bothWays(t, func(t *testing.T, dsn string) {
		p := newProxy(t, dsn)
		s := open(t, p.dsn+"&pool_max_conns=1")
		calls := commits(t, s, 30)
		first, second := acquire(t, s, "first"), acquire(t, s, "second")
		expect.NoError(t, s.Commit(t.Context(), first, step(0, []byte("taken"))))
		notNew := step(0, []byte("other"))
		notNew.Ops[0].New = true
		want := map[int]error{}
		add := func(refusal error, call func() error) {
			want[len(calls)] = refusal
			calls = append(calls, call)
		}
		add(nil, calls[0]) // the same key again
		add(checkpoint.ErrExists, func() error { return s.Commit(t.Context(), first, notNew) })
		add(checkpoint.ErrLeaseLost, func() error {
			return s.Commit(t.Context(), checkpoint.Lease{Thread: "first", Owner: "stale"}, checkpoint.Batch{Release: true})
		})
		add(nil, func() error {
			return s.Commit(t.Context(), second, checkpoint.Batch{Ops: append(step(1, message).Ops, step(2, message).Ops...), Renew: true})
		})
		for id, refusal := range map[string]error{"first": checkpoint.ErrBusy, "third": nil} {
			add(refusal, func() error {
				_, err := s.Acquire(t.Context(), checkpoint.Lease{Thread: id, Owner: "other"}, true)
				return err
			})
		}
		for _, id := range []string{"posted 1", "posted 2"} {
			add(nil, func() error {
				info, err := s.Post(t.Context(), id, checkpoint.Post{Create: true, Records: []checkpoint.Record{{Key: "c", Value: []byte(id)}}})
				if info.ID != id {
					t.Errorf("the post to %q got %+v", id, info)
				}
				return err
			})
		}

		before := p.requests.Load()
		for i, result := range asGroup(s, calls...) {
			if err := <-result; !errors.Is(err, want[i]) {
				t.Errorf("call %d: got %v, want %v", i, err, want[i])
			}
		}
		if trips := p.requests.Load() - before; trips != 1 {
			t.Errorf("%d round trips", trips)
		}
		got := run(t, dsn, `SELECT concat_ws(' ', count(*), count(DISTINCT r.xmin::text), count(*) FILTER (WHERE value = id))
			FROM superstep_records r JOIN superstep_threads ON num = thread WHERE id <> 'first'`)
		if got != "34 1 32" {
			t.Errorf("records, transactions, and records that name their thread: %s", got)
		}
	})
}

func TestOneWritesFailureTouchesNoOther(t *testing.T) {
	bothWays(t, func(t *testing.T, dsn string) {
		s := open(t, dsn)
		run(t, dsn, `ALTER TABLE superstep_records ADD CONSTRAINT unlucky CHECK (value <> '3')`)
		for i, result := range asGroup(s, commits(t, s, 8)...) {
			err := <-result
			records := len(stored(t, s, strconv.Itoa(i)))
			if i == 3 && (err == nil || !strings.Contains(err.Error(), "unlucky") || records != 0) || i != 3 && (err != nil || records != 1) {
				t.Errorf("thread %d: %v and %d records", i, err, records)
			}
		}
	})
}

func TestOneWritesLockTouchesNoOther(t *testing.T) {
	for name, c := range map[string]struct {
		script string
		locked int
	}{
		"more threads than connections": {`SELECT FROM superstep_threads WHERE id < '6' FOR UPDATE`, 6},
		"a record":                      {`SELECT FROM superstep_records WHERE value = '0' FOR UPDATE`, 1},
	} {
		t.Run(name, func(t *testing.T) {
			dsn := server.DSN(t)
			s := open(t, dsn+"&pool_max_conns=4")
			calls := commits(t, s, 10)
			expect.NoError(t, calls[0]())
			host := connect(t, dsn, `BEGIN; `+c.script)
			results := asGroup(s, calls...)
			for _, result := range results[c.locked:] {
				expect.NoError(t, <-result)
			}
			expect.NoError(t, calls[9]())
			stored(t, s, "0")
			if len(results[0]) > 0 {
				t.Fatalf("the write did not wait for its lock: %v", <-results[0])
			}
			hangUp(host)
			for _, result := range results[:c.locked] {
				expect.NoError(t, <-result)
			}
		})
	}
}

func TestGroupWhoseReplyIsLostTakesEffectOnce(t *testing.T) {
	p := newProxy(t, server.DSN(t))
	s := open(t, p.dsn)
	calls := commits(t, s, 3)
	expect.NoError(t, calls[0]())
	for _, post := range []checkpoint.Post{
		{Create: true, Guarded: true, Due: time.Now()},
		{Create: true, Guarded: true, Records: []checkpoint.Record{{Key: "k", Value: []byte("v")}}},
	} {
		calls = append(calls, func() error {
			info, err := s.Post(t.Context(), "posted "+strconv.Itoa(len(post.Records)), post)
			if info.Posts != 1 {
				t.Errorf("%+v was counted %d times", post, info.Posts)
			}
			return err
		})
	}
	calls = append(calls, func() error {
		previous, err := s.Acquire(t.Context(), checkpoint.Lease{Thread: "new", Owner: "me"}, true)
		if previous != "" {
			t.Errorf("a new thread's previous owner is %q", previous)
		}
		return err
	})
	p.dropReply.Store(true)
	for _, result := range asGroup(s, calls...) {
		expect.NoError(t, <-result)
	}
}

func TestCancelledWriteLeavesTheQueue(t *testing.T) {
	s := open(t, server.DSN(t))
	lease := acquire(t, s, "t")
	release := closeLanes(s.writes, writeLanes(s.pool))
	ctx, cancel := context.WithCancel(t.Context())
	result := make(chan error)
	go func() { result <- s.Commit(ctx, lease, step(0, message)) }()
	awaitQueue(s.writes, func() bool { return len(s.writes.others) == 1 })
	cancel()
	if err := <-result; !errors.Is(err, context.Canceled) {
		t.Errorf("got %v", err)
	}
	release(1)
	expect.NoError(t, s.Commit(t.Context(), lease, step(1, message)))
	if got := len(stored(t, s, "t")); got != 1 {
		t.Errorf("%d records, want only the commit that succeeded", got)
	}
}

func TestGroupEndsWhenItsCallersHaveGivenUp(t *testing.T) {
	dsn := server.DSN(t)
	s := open(t, dsn)
	lease := acquire(t, s, "t")
	expect.NoError(t, s.Commit(t.Context(), lease, step(0, message)))
	connect(t, dsn, `BEGIN; SELECT FROM superstep_records FOR UPDATE`)
	ctx, cancel := context.WithCancel(t.Context())
	results := asGroup(s, func() error { return s.Commit(ctx, lease, step(0, message)) })
	awaitLockWaiters(t, dsn, "1")
	cancel()
	if err := <-results[0]; !errors.Is(err, context.Canceled) {
		t.Errorf("got %v", err)
	}
	expect.NoError(t, s.Close()) // it would wait for a group that went on
}

func TestRenewalGoesAheadOfOtherWrites(t *testing.T) {
	q := &queue[*write]{}
	for range 2000 {
		q.join(&write{scalars: [][]byte{message}})
	}
	renewal := q.join(&write{renews: true})
	if g := q.take(nil); g.tickets[0] != renewal || len(q.others) == 0 {
		t.Errorf("the next group has %d writes, and the renewal is not its first, or none are left", len(g.tickets))
	}
}

func TestLeaseIsRenewedWhileTheHostHoldsEveryConnection(t *testing.T) {
	s := open(t, server.DSN(t)+"&pool_max_conns=1")
	lease := acquire(t, s, "t")
	conn, err := s.pool.Acquire(t.Context())
	expect.NoError(t, err)
	defer conn.Release()
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	expect.NoError(t, s.Commit(ctx, lease, checkpoint.Batch{Renew: true}))
}

func TestStalledGroupsGiveUpTheirLanes(t *testing.T) {
	q := &queue[*write]{freeLanes: 1}
	if q.join(&write{}) != nil {
		t.Fatal("the first write got no lane")
	}
	q.inLane(func() { awaitQueue(q, func() bool { return q.freeLanes == 1 }) })
	if q.freeLanes != 1 {
		t.Errorf("%d lanes are free, of one", q.freeLanes)
	}
}

// Each store stands for a process. They make and change the same threads, in
// different orders.
func TestProcessesThatShareThreadsLoseNothing(t *testing.T) {
	const processes, threads, rounds = 3, 40, 5
	dsn := server.DSN(t)
	stores := []*Store{open(t, dsn), open(t, dsn), open(t, dsn)}
	var owned sync.Map
	for round := range rounds {
		var all errgroup.Group
		for process, s := range stores {
			for _, i := range rand.New(rand.NewPCG(uint64(process), uint64(round))).Perm(threads) {
				id := strconv.Itoa(round*threads + i)
				all.Go(func() error {
					_, err := s.Post(t.Context(), id, checkpoint.Post{Create: true, Status: checkpoint.New, Due: time.Now()})
					return err
				})
				all.Go(func() error {
					_, err := s.Acquire(t.Context(), checkpoint.Lease{Thread: id, Owner: strconv.Itoa(process), TTL: time.Hour}, true)
					if errors.Is(err, checkpoint.ErrBusy) {
						return nil
					}
					if _, twice := owned.LoadOrStore(id, true); twice {
						t.Errorf("thread %s has two owners", id)
					}
					return err
				})
			}
		}
		expect.NoError(t, all.Wait())
	}
	page, err := stores[0].List(t.Context(), checkpoint.Query{})
	expect.NoError(t, err)
	for _, info := range page {
		if info.Posts != processes || !info.Leased {
			t.Errorf("got %+v", info)
		}
	}
	if len(page) != threads*rounds {
		t.Errorf("%d threads", len(page))
	}
}

// A transaction that is making a thread stands for another process's group.
func TestMakingAThreadDoesNotWaitForAnotherWhoMakesIt(t *testing.T) {
	dsn := server.DSN(t)
	s := open(t, dsn)
	connect(t, dsn, `BEGIN; SELECT superstep_acquire_v2('t', false, 'other', '1 hour', true)`)
	for _, call := range []string{
		`SELECT outcome FROM superstep_acquire_v2('t', false, 'me', '1 hour', true)`,
		`SELECT outcome FROM superstep_post_v2('t', false, 1, true, '', '', NULL, NULL, NULL, '{}', '{}')`,
	} {
		if got := run(t, dsn, `SET lock_timeout = '10s'; `+call); got != "locked" {
			t.Errorf("%s gives %s", call, got)
		}
	}
	acquire(t, s, "another")
}

func TestOnlyAcquiresGoWithoutFsync(t *testing.T) {
	dsn := server.DSN(t)
	s := open(t, dsn+"&pool_max_conns=1&synchronous_commit=local")
	run(t, dsn, `CREATE TABLE seen (id bytea, setting text);
		CREATE FUNCTION see() RETURNS trigger LANGUAGE plpgsql AS
			$$BEGIN INSERT INTO seen VALUES (NEW.id, current_setting('synchronous_commit')); RETURN NULL; END$$;
		CREATE CONSTRAINT TRIGGER see AFTER INSERT ON superstep_threads INITIALLY DEFERRED FOR EACH ROW EXECUTE FUNCTION see()`)
	acquire(t, s, "a")
	for _, result := range asGroup(s, func() error {
		_, err := s.Acquire(t.Context(), checkpoint.Lease{Thread: "b", Owner: "me"}, true)
		return err
	}, func() error {
		_, err := s.Post(t.Context(), "c", checkpoint.Post{Create: true})
		return err
	}) {
		expect.NoError(t, <-result)
	}
	if got := run(t, dsn, `SELECT string_agg(setting, ' ' ORDER BY id) FROM seen`); got != "off local local" {
		t.Errorf("an Acquire alone, and then one with a Post, commit with %q", got)
	}
}

func TestReadsInAGroupGetTheirOwnRecords(t *testing.T) {
	s := open(t, server.DSN(t))
	sizes := []int{0, 1, groupRecords - 1, groupRecords, 3 * groupRecords}
	for _, size := range sizes {
		var batch checkpoint.Batch
		for i := range size {
			batch.Ops = append(batch.Ops, checkpoint.Op{Key: fmt.Sprintf("k%04d", i), Value: fmt.Append(nil, size)})
		}
		expect.NoError(t, s.Commit(t.Context(), acquire(t, s, fmt.Sprint(size)), batch))
	}
	release := closeLanes(s.reads, readLanes(s.pool))
	var readers sync.WaitGroup
	defer readers.Wait()
	for _, size := range sizes {
		readers.Go(func() {
			id := fmt.Sprint(size)
			info, found, err := s.Read(t.Context(), id, checkpoint.Range{From: "k", To: "l"}, checkpoint.Range{From: "k", To: "l", Reverse: true, Limit: 1})
			if err != nil || info.ID != id || len(found[0]) != size || len(found[1]) != min(size, 1) {
				t.Errorf("thread %s: got thread %q and error %v", id, info.ID, err)
				return
			}
			for i, r := range found[0] {
				if r.Key != fmt.Sprintf("k%04d", i) || string(r.Value) != id {
					t.Errorf("thread %s has %q = %q in place %d", id, r.Key, r.Value, i)
				}
			}
		})
	}
	readers.Go(func() {
		if _, _, err := s.Read(t.Context(), "missing"); !errors.Is(err, checkpoint.ErrNotFound) {
			t.Errorf("got %v", err)
		}
	})
	release(len(sizes) + 1)
}
