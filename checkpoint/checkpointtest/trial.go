package checkpointtest

import (
	"bytes"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"strings"
	"sync"
	"time"

	"github.com/superstep/superstep/checkpoint"
)

// No rule depends on how fast the store is: a lease either outlasts the rule,
// or is waited out.
const (
	long  = time.Hour
	brief = time.Millisecond
	tick  = 2 * time.Millisecond // long enough for the store's clock to move on
)

var everything = checkpoint.Range{To: strings.Repeat("\xff", checkpoint.MaxKey+1)}

// A trial is one rule's use of the store. Its methods fail the rule on an error.
type trial struct {
	ctx    context.Context
	store  checkpoint.Store
	prefix string   // of this rule's thread IDs
	held   sync.Map // thread ID to its latest checkpoint.Lease, or to one that it could have
}

func failf(format string, args ...any) { panic(fault{fmt.Errorf(format, args...)}) }

// wantErr fails unless got is want, which may be nil.
func wantErr(call string, got, want error) {
	if !errors.Is(got, want) {
		failf("%s returned error %v, want %v", call, got, want)
	}
}

func wantEqual[T comparable](what string, got, want T) {
	if got != want {
		failf("%s is %#v, want %#v", what, got, want)
	}
}

func wantRecords(what string, got, want []checkpoint.Record) {
	for i := range min(len(got), len(want)) {
		if g, w := got[i], want[i]; g.Key != w.Key || !bytes.Equal(g.Value, w.Value) {
			failf("%s: record %d is %.40q=%.40q, want %.40q=%.40q", what, i, g.Key, g.Value, w.Key, w.Value)
		}
	}
	wantEqual(what+": the number of records", len(got), len(want))
}

func put(key, value string) checkpoint.Op { return checkpoint.Op{Key: key, Value: []byte(value)} }

func remove(from, to string) checkpoint.Op { return checkpoint.Op{Key: from, End: to} }

func records(puts ...checkpoint.Op) []checkpoint.Record {
	all := make([]checkpoint.Record, len(puts))
	for i, op := range puts {
		all[i] = checkpoint.Record{Key: op.Key, Value: op.Value}
	}
	return all
}

// lease names a new owner for a thread, without acquiring it.
func (t *trial) lease(name string, ttl time.Duration) checkpoint.Lease {
	return checkpoint.Lease{Thread: t.prefix + name, Owner: rand.Text(), TTL: ttl}
}

func (t *trial) tryAcquire(lease checkpoint.Lease, create bool) (string, error) {
	previous, err := t.store.Acquire(t.ctx, lease, create)
	if err == nil {
		t.held.Store(lease.Thread, lease)
	}
	return previous, err
}

func (t *trial) acquire(name string, ttl time.Duration) checkpoint.Lease {
	lease := t.lease(name, ttl)
	_, err := t.tryAcquire(lease, true)
	wantErr("Acquire of a free thread", err, nil)
	return lease
}

func (t *trial) commit(lease checkpoint.Lease, batch checkpoint.Batch) {
	wantErr("Commit by the latest owner", t.store.Commit(t.ctx, lease, batch), nil)
}

func (t *trial) write(lease checkpoint.Lease, ops ...checkpoint.Op) {
	t.commit(lease, checkpoint.Batch{Ops: ops})
}

func (t *trial) read(lease checkpoint.Lease, ranges ...checkpoint.Range) (checkpoint.Thread, [][]checkpoint.Record) {
	info, found, err := t.store.Read(t.ctx, lease.Thread, ranges...)
	wantErr("Read", err, nil)
	wantEqual("the number of results of Read", len(found), len(ranges))
	return info, found
}

func (t *trial) info(lease checkpoint.Lease) checkpoint.Thread {
	info, _ := t.read(lease)
	return info
}

// wantStored fails unless the thread holds exactly what the puts store.
func (t *trial) wantStored(when string, lease checkpoint.Lease, puts ...checkpoint.Op) {
	_, found := t.read(lease, everything)
	wantRecords(when, found[0], records(puts...))
}

func (t *trial) wantMissing(when string, lease checkpoint.Lease) {
	_, _, err := t.store.Read(t.ctx, lease.Thread, everything)
	wantErr("Read "+when, err, checkpoint.ErrNotFound)
}

// waitOut waits for a brief lease to end.
func (t *trial) waitOut(lease checkpoint.Lease) {
	for pause := brief; t.info(lease).Leased; pause *= 2 {
		if pause > 2*time.Second {
			failf("a lease of %v is still live after %v", lease.TTL, pause)
		}
		time.Sleep(pause)
	}
}

func (t *trial) cleanUp() {
	for _, held := range t.held.Range {
		lease := held.(checkpoint.Lease)
		_, _ = t.store.Acquire(t.ctx, lease, false) // a post may have made it
		_ = t.store.Delete(t.ctx, lease)            // it may be gone already
	}
}
