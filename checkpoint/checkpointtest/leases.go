package checkpointtest

import (
	"errors"
	"strconv"
	"sync"
	"sync/atomic"

	"github.com/superstep/superstep/checkpoint"
)

func checkMissing(t *trial) {
	lease := t.lease("a", long)
	t.wantMissing("of an unknown thread", lease)
	_, err := t.tryAcquire(lease, false)
	wantErr("Acquire without create", err, checkpoint.ErrNotFound)
	t.wantFenced("on an unknown thread", lease)
	t.wantMissing("after calls that must not create the thread", lease)
	lease = t.acquire("a", long)
	t.wantBlank("when it is new", lease)
}

func checkExclusive(t *trial) {
	first := t.acquire("a", long)
	for _, create := range []bool{false, true} {
		_, err := t.tryAcquire(t.lease("a", long), create)
		wantErr("Acquire by a second owner", err, checkpoint.ErrBusy)
		_, err = t.tryAcquire(first, create)
		wantErr("Acquire repeated by the owner", err, nil)
	}
	t.write(first, put("k", "v"))
}

func checkPrevious(t *trial) {
	want := ""
	for i := range 4 {
		lease := t.lease("a", long)
		previous, err := t.tryAcquire(lease, i%2 == 0)
		wantErr("Acquire of a free thread", err, nil)
		wantEqual("the previous owner", previous, want)
		t.commit(lease, checkpoint.Batch{Release: true})
		want = lease.Owner
	}
}

func checkExpiry(t *trial) {
	first := t.acquire("a", brief)
	t.waitOut(first)
	t.write(first, put("k", "late"))
	second := t.acquire("a", long)
	wantEqual("Leased after a takeover", t.info(second).Leased, true)
	t.wantStored("after a takeover", second, put("k", "late"))
}

func checkRenew(t *trial) {
	lease := t.acquire("a", brief)
	t.waitOut(lease)
	lease.TTL = long
	t.write(lease, put("k", "v"))
	t.commit(lease, checkpoint.Batch{Status: checkpoint.Running})
	wantEqual("Leased after commits without Renew", t.info(lease).Leased, false)
	t.commit(lease, checkpoint.Batch{Ops: []checkpoint.Op{put("k", "v")}, Renew: true})
	wantEqual("Leased after Renew", t.info(lease).Leased, true)
	_, err := t.tryAcquire(t.lease("a", long), false)
	wantErr("Acquire of a renewed thread", err, checkpoint.ErrBusy)
}

func checkRelease(t *trial) {
	for _, batch := range []checkpoint.Batch{
		{Release: true},
		{Release: true, Renew: true},
		{Release: true, Ops: []checkpoint.Op{put("k", "v")}},
	} {
		lease := t.acquire("a", long)
		t.commit(lease, batch)
		wantEqual("Leased after Release", t.info(lease).Leased, false)
	}
}

// wantFenced tries each shape of change, since a store may have a path for each.
func (t *trial) wantFenced(who string, lease checkpoint.Lease) {
	for _, batch := range []checkpoint.Batch{
		{},
		{Ops: []checkpoint.Op{put("k", "stale")}},
		{Ops: []checkpoint.Op{remove("a", "z"), put("x", "stale")}},
		{Status: checkpoint.Failed},
		{Renew: true},
		{Release: true},
	} {
		wantErr("Commit "+who, t.store.Commit(t.ctx, lease, batch), checkpoint.ErrLeaseLost)
	}
	wantErr("Delete "+who, t.store.Delete(t.ctx, lease), checkpoint.ErrLeaseLost)
}

func checkFencing(t *trial) {
	stale := t.acquire("a", brief)
	t.waitOut(stale)
	owner := t.acquire("a", long)
	t.write(owner, put("k", "fresh"))
	t.wantFenced("by a former owner", stale)
	t.wantBlank("after refused commits", owner)
	t.commit(owner, checkpoint.Batch{Release: true})
	t.wantFenced("by a former owner, once the next has released", stale)
	t.wantStored("after refused commits", owner, put("k", "fresh"))
}

func checkOneWinner(t *trial) {
	for round := range 10 {
		var winner checkpoint.Lease
		var winners atomic.Int32
		together(8, func(int) {
			lease := t.lease(strconv.Itoa(round/2), long) // a new thread, then a released one
			if _, err := t.tryAcquire(lease, true); err != nil {
				wantErr("Acquire by a loser", err, checkpoint.ErrBusy)
			} else if winners.Add(1) == 1 {
				winner = lease
			}
		})
		wantEqual("the number of winners", winners.Load(), 1)
		t.commit(winner, checkpoint.Batch{Release: true})
	}
}

func checkTakeover(t *trial) {
	for round := range 10 {
		name := strconv.Itoa(round)
		stale := t.acquire(name, brief)
		t.waitOut(stale)
		var seen [][]checkpoint.Record
		var taken atomic.Bool
		writing := make(chan struct{})
		started := sync.OnceFunc(func() { close(writing) })
		together(2, func(role int) {
			if role == 0 {
				defer taken.Store(true)
				<-writing
				_, seen = t.read(t.acquire(name, long), everything)
				return
			}
			defer started()
			for n := 0; n < 100 && !taken.Load(); n++ {
				err := t.store.Commit(t.ctx, stale, checkpoint.Batch{Ops: []checkpoint.Op{put("k", strconv.Itoa(n))}})
				if !errors.Is(err, checkpoint.ErrLeaseLost) {
					wantErr("Commit during a takeover", err, nil)
				}
				started()
			}
		})
		_, now := t.read(stale, everything)
		wantRecords("compared with what the new owner first read", now[0], seen[0])
	}
}
