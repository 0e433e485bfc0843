package checkpointtest

import (
	"context"
	"crypto/rand"
	"errors"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"go.uber.org/goleak"

	"github.com/superstep/superstep/checkpoint"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

// broken is a memory store with the one fault that it is named for.
type broken struct {
	*checkpoint.Memory
	fault string

	mu     sync.Mutex
	latest map[string]checkpoint.Lease
	values map[string][]byte
}

func newBroken(fault string) *broken {
	return &broken{Memory: checkpoint.NewMemory(), fault: fault, latest: map[string]checkpoint.Lease{}, values: map[string][]byte{}}
}

func (b *broken) owner(thread string) checkpoint.Lease {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.latest[thread]
}

// dawdle lets the others run. The tests' clock is synctest's.
func dawdle() { time.Sleep(time.Microsecond) }

func (b *broken) Acquire(ctx context.Context, lease checkpoint.Lease, create bool) (string, error) {
	steal := b.fault == "steals leases"
	switch b.fault {
	case "always creates":
		create = true
	case "leases never end":
		lease.TTL = long
	case "checks a lease, then takes it":
		info, _, _ := b.Memory.Read(ctx, lease.Thread)
		steal = !info.Leased
		dawdle()
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	if steal {
		_ = b.Memory.Commit(ctx, b.latest[lease.Thread], checkpoint.Batch{Release: true})
	}
	previous, err := b.Memory.Acquire(ctx, lease, create)
	if err == nil {
		b.latest[lease.Thread] = lease
	}
	if b.fault == "forgets owners" {
		previous = ""
	}
	return previous, err
}

func (b *broken) Commit(ctx context.Context, lease checkpoint.Lease, batch checkpoint.Batch) error {
	ops := slices.Clone(batch.Ops)
	batch.Ops = ops
	switch b.fault {
	case "always renews":
		batch.Renew = true
	case "renews before it releases":
		batch.Release = batch.Release && !batch.Renew
	case "has no fence":
		lease.Owner = b.owner(lease.Thread).Owner
	case "checks the owner, then writes":
		if lease.Owner == b.owner(lease.Thread).Owner {
			dawdle()
			lease.Owner = b.owner(lease.Thread).Owner
		}
	case "deletes last":
		slices.SortStableFunc(ops, func(x, y checkpoint.Op) int { return len(x.End) - len(y.End) })
	case "caps batches":
		batch.Ops = ops[:min(len(ops), 999)]
	case "writes op by op":
		for _, op := range ops {
			_ = b.Memory.Commit(ctx, lease, checkpoint.Batch{Ops: []checkpoint.Op{op}})
			dawdle()
		}
	case "drops the graph":
		batch.Graph = ""
	case "ignores cancellation":
		ctx = context.WithoutCancel(ctx)
	case "folds IDs":
		if other := b.owner(strings.TrimSuffix(lease.Thread, " ")); other.Thread != "" {
			lease = other
		}
	case "never schedules":
		batch.Schedule = false
	case "clears marks":
		batch.Seen = 1 << 60
	case "ignores IfLabels":
		batch.IfLabels = nil
	case "drops labels":
		batch.Labels = nil
	case "drops bad labels":
		if checkpoint.CheckLabels(batch.Labels) != nil {
			batch.Labels = nil
		}
	case "hangs":
		<-ctx.Done()
	case "panics":
		panic("oops")
	}
	for i, op := range ops {
		switch b.fault {
		case "ends keys at NUL":
			ops[i].Key, _, _ = strings.Cut(op.Key, "\x00")
		case "ignores New":
			ops[i].New = false
		case "refuses a repeat":
			if _, found, _ := b.Memory.Read(ctx, lease.Thread, checkpoint.Range{From: op.Key, To: op.Key + "\x00"}); len(slices.Concat(found...)) > 0 {
				return errors.New("duplicate key")
			}
		case "overwrites in place":
			b.mu.Lock()
			if old := b.values[lease.Thread]; string(old) == "first" {
				copy(old, op.Value)
			}
			b.values[lease.Thread] = op.Value
			b.mu.Unlock()
		}
	}
	return b.Memory.Commit(ctx, lease, batch)
}

func (b *broken) Read(ctx context.Context, thread string, ranges ...checkpoint.Range) (checkpoint.Thread, [][]checkpoint.Record, error) {
	ranges = slices.Clone(ranges)
	for i := range ranges {
		if b.fault == "includes To" {
			ranges[i].To += "\x00"
		}
	}
	info, found, err := b.Memory.Read(ctx, thread, ranges...)
	switch b.fault {
	case "writes op by op":
		dawdle()
	case "has no creation time":
		info.Created = time.Time{}
	}
	return info, found, err
}

func (b *broken) List(ctx context.Context, query checkpoint.Query) ([]checkpoint.Thread, error) {
	switch b.fault {
	case "ignores After":
		query.After = ""
	case "ignores Graphs":
		query.Graphs = nil
	case "ignores Holding":
		query.Holding = nil
	case "ignores Reverse":
		query.Reverse = false
	case "ignores DueBy":
		query.DueBy = time.Time{}
	case "has wildcards":
		query.Prefix = strings.TrimSuffix(query.Prefix, "%")
	}
	return b.Memory.List(ctx, query)
}

func (b *broken) Delete(ctx context.Context, lease checkpoint.Lease) error {
	if b.fault == "only releases" {
		return b.Commit(ctx, lease, checkpoint.Batch{Release: true})
	}
	return b.Memory.Delete(ctx, lease)
}

func (b *broken) Post(ctx context.Context, thread string, post checkpoint.Post) (checkpoint.Thread, error) {
	switch b.fault {
	case "posts no graph":
		post.Graph = ""
	case "always creates":
		post.Create = true
	case "checks only the first key":
		post.Records = post.Records[:min(len(post.Records), 1)]
	case "refuses a repeat":
		post.Records = append([]checkpoint.Record{{Key: rand.Text(), Value: []byte("v")}}, post.Records...)
	case "has no guard":
		post.Guarded = false
	case "checks the guard, then posts":
		info, _, _ := b.Memory.Read(ctx, thread)
		post.Guarded = post.Guarded && info.Posts != post.Posts
		dawdle()
	}
	return b.Memory.Post(ctx, thread, post)
}

func (b *broken) Count(ctx context.Context, query checkpoint.Query) (map[checkpoint.Status]int, error) {
	if b.fault == "counts without labels" {
		query.Labels = nil
	}
	return b.Memory.Count(ctx, query)
}

func (b *broken) Notify(ctx context.Context, notices ...checkpoint.Notice) error {
	if b.fault == "drops repeated notices" {
		notices = slices.CompactFunc(slices.Clone(notices), func(x, y checkpoint.Notice) bool { return string(x.Data) == string(y.Data) })
	}
	return b.Memory.Notify(ctx, notices...)
}

func TestUnfinishedStoreIsToldWhatItLacks(t *testing.T) {
	err := Check(t.Context(), struct{ Candidate }{checkpoint.NewMemory()})
	if err == nil {
		t.Fatal("a store of five methods passed")
	}
	for _, method := range []string{"Post", "Count", "Notify", "Watch"} {
		if !strings.Contains(err.Error(), "lacks the method "+method) {
			t.Errorf("%s is not named in: %v", method, err)
		}
	}
	if strings.Contains(err.Error(), "method Commit") || strings.Contains(err.Error(), `"fencing"`) || strings.Contains(err.Error(), "panic") {
		t.Errorf("it is blamed for too much: %v", err)
	}
}

func TestEveryRuleCatchesABrokenStore(t *testing.T) {
	faults := map[string]string{
		"missing":        "always creates",
		"exclusive":      "steals leases",
		"previous owner": "forgets owners",
		"expiry":         "leases never end",
		"renew":          "always renews",
		"release":        "renews before it releases",
		"fencing":        "has no fence",
		"one winner":     "checks a lease, then takes it",
		"takeover":       "checks the owner, then writes",
		"bytes":          "ends keys at NUL",
		"ranges":         "includes To",
		"op order":       "deletes last",
		"idempotent":     "refuses a repeat",
		"large":          "caps batches",
		"ownership":      "overwrites in place",
		"atomic":         "writes op by op",
		"isolation":      "folds IDs",
		"status":         "drops the graph",
		"list":           "ignores After",
		"prefix":         "has wildcards",
		"delete":         "only releases",
		"post":           "posts no graph",
		"post creates":   "always creates",
		"post new":       "checks only the first key",
		"post repeat":    "refuses a repeat",
		"post guard":     "has no guard",
		"post race":      "checks the guard, then posts",
		"new op":         "ignores New",
		"schedule":       "never schedules",
		"mark":           "clears marks",
		"created":        "has no creation time",
		"labels":         "drops labels",
		"label guard":    "ignores IfLabels",
		"label limits":   "drops bad labels",
		"filters":        "ignores Graphs",
		"holding":        "ignores Holding",
		"orders":         "ignores Reverse",
		"due by":         "ignores DueBy",
		"count":          "counts without labels",
		"notices":        "drops repeated notices",
		"context":        "ignores cancellation",
		"model":          "deletes last",
	}
	for _, r := range rules {
		t.Run(r.name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				err := Check(t.Context(), newBroken(faults[r.name]))
				if err == nil || !strings.Contains(err.Error(), `rule "`+r.name+`"`) {
					t.Errorf("a store that %s gives %v", faults[r.name], err)
				}
			})
		})
	}
}

func TestHangsAndPanicsAreReported(t *testing.T) {
	for fault, want := range map[string]string{"hangs": "deadline exceeded", "panics": "panic: oops"} {
		synctest.Test(t, func(t *testing.T) {
			if err := Check(t.Context(), newBroken(fault)); err == nil || !strings.Contains(err.Error(), want) {
				t.Errorf("a store that %s gives %v", fault, err)
			}
		})
	}
}

func TestSoundStoreIsLeftAsItWas(t *testing.T) {
	store := newBroken("")
	mine := checkpoint.Lease{Thread: "mine", Owner: "me"}
	_, err := store.Acquire(t.Context(), mine, true)
	if err := errors.Join(err, store.Commit(t.Context(), mine, checkpoint.Batch{Status: checkpoint.Done}), Check(t.Context(), store)); err != nil {
		t.Fatal(err)
	}
	counts, err := store.Count(t.Context(), checkpoint.Query{DueBy: time.Now()})
	if len(counts) > 0 || err != nil {
		t.Errorf("threads that posts made are left: %v, %v", counts, err)
	}
	for id := range store.latest {
		if _, _, err := store.Read(t.Context(), id); (err == nil) != (id == "mine") {
			t.Errorf("reading %q afterwards gives %v", id, err)
		}
	}
}

func TestCancelledCheckBlamesNoRule(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	if err := Check(ctx, checkpoint.NewMemory()); !errors.Is(err, context.Canceled) || strings.Contains(err.Error(), "rule") {
		t.Errorf("got %v", err)
	}
}
