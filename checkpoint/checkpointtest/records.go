package checkpointtest

import (
	"bytes"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"

	"github.com/superstep/superstep/checkpoint"
)

func checkBytes(t *trial) {
	keys := []string{"\x00", "\x00\x00", "\x01", " ", "'; --", "1", "10", "9", "A", "B", `\x41`, "a", "a\x00", "a\x00b", "a ", "e\u0301", "é", "\xff",
		noise(1, checkpoint.MaxKey), strings.Repeat("\xff", checkpoint.MaxKey)}
	lease := t.acquire("a", long)
	var puts []checkpoint.Op
	for _, key := range slices.Sorted(slices.Values(keys)) {
		puts = append(puts, put(key, key))
	}
	for _, op := range slices.Backward(puts) {
		t.write(lease, op)
	}
	t.wantStored("after single puts", lease, puts...)
	lease = t.acquire("b", long)
	t.write(lease, puts...)
	t.wantStored("after one batch", lease, puts...)
}

func checkRanges(t *trial) {
	lease := t.acquire("a", long)
	b, c, d, e := put("b", "1"), put("c", "2"), put("d", "3"), put("e", "4")
	t.write(lease, d, b, e, c)
	cases := []struct {
		checkpoint.Range
		want []checkpoint.Record
	}{
		{checkpoint.Range{From: "c", To: "e"}, records(c, d)},
		{checkpoint.Range{From: "c", To: "e", Reverse: true}, records(d, c)},
		{checkpoint.Range{From: "", To: "z", Limit: 3}, records(b, c, d)},
		{checkpoint.Range{From: "a", To: "z", Limit: 1, Reverse: true}, records(e)},
		{checkpoint.Range{From: "c", To: "c\x00", Limit: 9}, records(c)},
		{checkpoint.Range{From: "c", To: "c"}, nil},
		{checkpoint.Range{From: "e", To: "b"}, nil},
		{checkpoint.Range{From: "b", To: ""}, nil},
		{checkpoint.Range{From: "x", To: "z", Reverse: true}, nil},
	}
	var ranges []checkpoint.Range
	for _, c := range cases {
		ranges = append(ranges, c.Range)
	}
	_, found := t.read(lease, ranges...)
	for i, c := range cases {
		wantRecords(fmt.Sprintf("%#v", c.Range), found[i], c.want)
	}
}

func checkOpOrder(t *trial) {
	lease := t.acquire("a", long)
	t.write(lease, put("a", "old"), put("b", "old"), put("d", "old"))
	t.write(lease, put("a", "1"), put("a", "2"), put("c", "gone"), remove("b", "d"), put("b", "3"), remove("z", "a"))
	t.wantStored("after a mixed batch", lease, put("a", "2"), put("b", "3"), put("d", "old"))
	t.write(lease, put("d", "4"))
	t.write(lease, remove("a", "b"))
	t.wantStored("after a lone put and a lone delete", lease, put("b", "3"), put("d", "4"))
}

func checkIdempotent(t *trial) {
	lease := t.acquire("a", long)
	for _, batch := range []checkpoint.Batch{
		{Ops: []checkpoint.Op{put("a", "1")}},
		{Ops: []checkpoint.Op{remove("b", "c"), put("b", "2")}, Status: checkpoint.Done, Release: true},
	} {
		t.commit(lease, batch)
		wantErr("a repeated Commit", t.store.Commit(t.ctx, lease, batch), nil)
	}
	t.wantStored("after repeated commits", lease, put("a", "1"), put("b", "2"))
}

func checkLarge(t *trial) {
	lease := t.acquire("a", long)
	puts := []checkpoint.Op{put("big", noise(2, 4<<20))}
	for i := range 10_000 {
		puts = append(puts, put(fmt.Sprintf("k%05d", i), strconv.Itoa(i)))
	}
	t.write(lease, puts...)
	t.wantStored("after a big batch", lease, puts...)
}

func checkOwnership(t *trial) {
	lease := t.acquire("a", long)
	given := put("k", "first")
	t.write(lease, given)
	_, returned := t.read(lease, everything)
	t.write(lease, put("k", "later"))
	t.wantStored("after an overwrite", lease, put("k", "later"))
	wantEqual("the value given to Commit", string(given.Value), "first")
	wantRecords("what an earlier Read returned", returned[0], records(put("k", "first")))
}

func checkAtomic(t *trial) {
	lease := t.acquire("a", long)
	advance := func(n int) {
		v := strconv.Itoa(n)
		t.commit(lease, checkpoint.Batch{Ops: []checkpoint.Op{remove("a", "z"), put("a", v), put("b", v)}, Status: checkpoint.Running, Graph: v})
	}
	advance(0)
	var writers atomic.Int32
	writers.Store(2)
	together(4, func(role int) {
		if role < 2 {
			defer writers.Add(-1)
			for n := range 30 {
				advance(2*n + role)
			}
			return
		}
		for n := 0; n < 2000 && writers.Load() > 0; n++ {
			info, found := t.read(lease, checkpoint.Range{From: "a", To: "b"}, checkpoint.Range{From: "b", To: "c"})
			wantRecords("beside the status of batch "+info.Graph, slices.Concat(found...), records(put("a", info.Graph), put("b", info.Graph)))
		}
	})
}

func checkIsolation(t *trial) {
	names := []string{"a", "A", "a ", "a/", "a/k", "ak", "é", "e\u0301"}
	together(len(names), func(i int) {
		lease := t.acquire(names[i], long)
		for n := range 10 {
			value := string(bytes.Repeat([]byte{byte(i)}, n+1))
			t.write(lease, remove("\x00", "\xff"), put("j", value))
			t.write(lease, put("k", value))
			err := t.store.Commit(t.ctx, t.lease(names[i], long), checkpoint.Batch{Ops: []checkpoint.Op{put("k", "stranger")}})
			wantErr("Commit by a stranger", err, checkpoint.ErrLeaseLost)
			t.wantStored("thread "+strconv.Quote(names[i]), lease, put("j", value), put("k", value))
		}
	})
}
