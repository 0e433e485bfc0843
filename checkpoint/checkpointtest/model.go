package checkpointtest

import (
	"fmt"
	"math/rand/v2"
	"strconv"
	"time"

	"github.com/superstep/superstep/checkpoint"
)

// noise returns n bytes that do not compress.
func noise(seed byte, n int) string {
	b := make([]byte, n)
	_, _ = rand.NewChaCha8([32]byte{seed}).Read(b) // it never fails
	return string(b)
}

// checkModel looks for faults in mixes of calls that no other rule makes.
func checkModel(t *trial) {
	r := rand.New(rand.NewPCG(1, 2))
	key := func() string {
		const letters = "\x00ab\xff"
		return string([]byte{letters[r.IntN(4)], letters[r.IntN(4)]}[:1+r.IntN(2)])
	}
	value := func() string { return strconv.Itoa(r.IntN(3)) }
	due := func() time.Time { return []time.Time{{}, hour(1), hour(2), hour(3)}[r.IntN(4)] }
	someLabels := func() labels { return []labels{nil, nil, {key(): value()}, {key(): ""}}[r.IntN(4)] }
	model := checkpoint.NewMemory()
	var leases [3]checkpoint.Lease
	for i := range leases {
		leases[i] = t.lease(strconv.Itoa(i), long)
	}
	for step := range 400 {
		call := fmt.Sprintf("call %d, ", step)
		i := r.IntN(len(leases))
		switch n := r.IntN(26); {
		case n < 5:
			lease, create := t.lease(strconv.Itoa(i), long), n > 0
			got, err := t.tryAcquire(lease, create)
			want, modelErr := model.Acquire(t.ctx, lease, create)
			wantErr(call+"Acquire,", err, modelErr)
			if err == nil {
				wantEqual(call+"the previous owner", got, want)
				leases[i] = lease
			}
		case n == 5:
			wantErr(call+"Delete,", t.store.Delete(t.ctx, leases[i]), model.Delete(t.ctx, leases[i]))
		case n < 12:
			post := checkpoint.Post{Create: n > 8, Graph: call, Labels: someLabels(), Due: due(), Guarded: r.IntN(4) == 0, Posts: r.Int64N(3)}
			for range r.IntN(3) {
				post.Records = append(post.Records, records(put(key(), value()))...)
			}
			_, err := t.tryPost(leases[i], post)
			_, modelErr := model.Post(t.ctx, leases[i].Thread, post)
			wantErr(call+"Post,", err, modelErr)
		default:
			batch := checkpoint.Batch{Renew: r.IntN(5) == 0, Release: r.IntN(5) == 0, Graph: call}
			batch.Status = []checkpoint.Status{"", "", checkpoint.Running, checkpoint.Done}[r.IntN(4)]
			batch.Labels, batch.Schedule, batch.Due, batch.Seen = someLabels(), r.IntN(4) == 0, due(), r.Int64N(4)
			for range r.IntN(6) {
				op := put(key(), call+key())
				switch r.IntN(12) {
				case 0, 1:
					op = remove(key(), key())
				case 2:
					op = putNew(key(), value())
				}
				batch.Ops = append(batch.Ops, op)
			}
			wantErr(call+"Commit,", t.store.Commit(t.ctx, leases[i], batch), model.Commit(t.ctx, leases[i], batch))
		}

		ranges := []checkpoint.Range{everything, {From: key(), To: key(), Reverse: r.IntN(2) == 0, Limit: r.IntN(3)}}
		want, wantFound, err := model.Read(t.ctx, leases[i].Thread, ranges...)
		if err != nil {
			t.wantMissing("after "+call, leases[i])
			continue
		}
		got, found := t.read(leases[i], ranges...)
		got.Created, got.Updated = want.Created, want.Updated // the clocks differ
		wantThread("after "+call, got, want)
		for j := range ranges {
			wantRecords(fmt.Sprintf("after %srange %d", call, j), found[j], wantFound[j])
		}
	}
}
