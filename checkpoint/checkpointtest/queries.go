package checkpointtest

import (
	"maps"
	"slices"
	"strconv"
	"time"

	"github.com/superstep/superstep/checkpoint"
)

// populate makes the threads that queries are tried on. They are created in the
// order c, a%, d, b, and updated in the order a%, b, c, d.
func (t *trial) populate() (leases map[string]checkpoint.Lease) {
	leases = map[string]checkpoint.Lease{}
	for _, name := range []string{"c", "a%", "d", "b"} {
		leases[name] = t.acquire(name, long)
		time.Sleep(tick)
	}
	for _, c := range []struct {
		name string
		checkpoint.Batch
	}{
		{"a%", checkpoint.Batch{Status: checkpoint.Done, Graph: "g", Labels: labels{"team": "red", "tier": "1"}}},
		{"b", checkpoint.Batch{Status: checkpoint.Paused, Graph: "g", Due: hour(2), Labels: labels{"team": "red", "tier": "10"}}},
		{"c", checkpoint.Batch{Status: checkpoint.Paused, Graph: "h", Due: hour(2), Labels: labels{"team": "blue", "my team": "red"}}},
		{"d", checkpoint.Batch{Status: checkpoint.Failed, Due: hour(1)}},
	} {
		c.Schedule, c.Release = true, true
		t.commit(leases[c.name], c.Batch)
		time.Sleep(tick)
	}
	return leases
}

func checkFilters(t *trial) {
	leases := t.populate()
	t.acquire("no status", long)
	t.wantListed(checkpoint.Query{Graphs: []string{"g"}}, "a%", "b")
	t.wantListed(checkpoint.Query{Graphs: []string{"h", "", "h", "G"}}, "c", "d")
	t.wantListed(checkpoint.Query{Graphs: []string{}, IDs: []string{}, Labels: labels{}}, "a%", "b", "c", "d")
	t.wantListed(checkpoint.Query{Contains: "%"}, "a%")
	t.wantListed(checkpoint.Query{Contains: "/b"}, "b")
	for _, absent := range []string{"/B", "_", "\x00", "\xff"} {
		t.wantListed(checkpoint.Query{Contains: absent})
	}
	t.wantListed(checkpoint.Query{Labels: labels{"team": "red"}}, "a%", "b")
	t.wantListed(checkpoint.Query{Labels: labels{"team": "red", "tier": "1"}}, "a%")
	t.wantListed(checkpoint.Query{Labels: labels{"team": "red"}, Status: checkpoint.Paused, Graphs: []string{"g"}}, "b")
	t.wantListed(checkpoint.Query{Labels: labels{"tier": ""}}, "c", "d")
	t.wantListed(checkpoint.Query{Labels: labels{"team": "re"}})
	updated := t.info(leases["b"]).Updated
	t.wantListed(checkpoint.Query{UpdatedBefore: updated}, "a%")
	t.wantListed(checkpoint.Query{UpdatedBefore: updated.Add(1)}, "a%", "b")

	ids := []string{t.prefix + "d", t.prefix + "no status", t.prefix + "b", t.prefix + "d", "\x00\xff"}
	for len(ids) < 10_000 {
		ids = append(ids, t.prefix+strconv.Itoa(len(ids)))
	}
	t.wantListed(checkpoint.Query{IDs: ids}, "b", "d")
	t.wantListed(checkpoint.Query{IDs: ids[:3], Prefix: "d"}, "d")
}

func checkHolding(t *trial) {
	leases := t.populate()
	for name, key := range map[string]string{"a%": "k", "b": "k\xff", "c": "l"} {
		t.commit(leases[name], checkpoint.Batch{Ops: []checkpoint.Op{{Key: key, Value: []byte("v")}}})
	}
	underK, fromL := checkpoint.Range{From: "k", To: "l"}, checkpoint.Range{From: "l", To: "m"}
	t.wantListed(checkpoint.Query{Holding: []checkpoint.Range{underK}}, "a%", "b")
	t.wantListed(checkpoint.Query{Holding: []checkpoint.Range{{To: "k\x00"}}}, "a%")
	t.wantListed(checkpoint.Query{Holding: []checkpoint.Range{{From: "k"}}})
	t.wantListed(checkpoint.Query{Holding: []checkpoint.Range{underK, fromL}, Order: checkpoint.ByUpdated, Limit: 2}, "c", "b")
	t.wantListed(checkpoint.Query{Holding: []checkpoint.Range{underK}, Labels: labels{"team": "red"}, Status: checkpoint.Paused}, "b")
	t.wantListed(checkpoint.Query{Holding: []checkpoint.Range{fromL}, Graphs: []string{"g", "h"}, DueBy: hour(2), Order: checkpoint.ByDue, Limit: 5}, "c")
	got, err := t.store.Count(t.ctx, checkpoint.Query{Prefix: t.prefix, Holding: []checkpoint.Range{fromL}})
	wantErr("Count", err, nil)
	if len(got) != 1 || got[checkpoint.Paused] != 1 {
		failf("the threads that hold a key from l count %v, want one that is paused", got)
	}
}

func checkOrders(t *trial) {
	t.populate()
	for order, want := range [][]string{
		checkpoint.ByID:      {"a%", "b", "c", "d"},
		checkpoint.ByUpdated: {"d", "c", "b", "a%"},
		checkpoint.ByCreated: {"b", "d", "a%", "c"},
		checkpoint.ByDue:     {"d", "b", "c", "a%"},
	} {
		for _, reverse := range []bool{false, true} {
			query := checkpoint.Query{Order: checkpoint.Order(order), Reverse: reverse}
			t.wantListed(query, want...)
			query.Offset = 1
			t.wantListed(query, want[1:]...)
			query.Limit = 2
			t.wantListed(query, want[1:3]...)
			query.Offset = 9
			t.wantListed(query)
			slices.Reverse(want)
		}
	}
	t.wantListed(checkpoint.Query{After: "c", Reverse: true}, "b", "a%")
	t.wantListed(checkpoint.Query{After: "a%", Offset: 1, Limit: 1}, "c")
	t.wantListed(checkpoint.Query{After: "c", Order: checkpoint.ByUpdated}, "d", "c", "b", "a%")
}

func checkDueBy(t *trial) {
	leases := t.populate()
	t.commit(t.acquire("no status", long), checkpoint.Batch{Schedule: true, Due: hour(3), Release: true})
	t.commit(t.acquire("leased", long), checkpoint.Batch{Schedule: true, Due: hour(0), Status: checkpoint.Running})
	crashed := t.acquire("crashed", brief)
	t.commit(crashed, checkpoint.Batch{Schedule: true, Due: hour(4), Status: checkpoint.Running, Graph: "g"})
	t.waitOut(crashed)

	t.wantListed(checkpoint.Query{All: true, After: "d"}, "leased", "no status")
	t.wantListed(checkpoint.Query{All: true, Contains: "no status", Order: checkpoint.ByUpdated, UpdatedBefore: time.Now().Add(long)}, "no status")
	t.wantListed(checkpoint.Query{DueBy: hour(1).Add(-1)})
	t.wantListed(checkpoint.Query{DueBy: hour(2)}, "b", "c", "d")
	query := checkpoint.Query{DueBy: hour(9), Order: checkpoint.ByDue}
	t.wantListed(query, "d", "b", "c", "no status", "crashed")
	query.Graphs, query.Limit = []string{"h", "g", "g"}, 2
	t.wantListed(query, "b", "c")
	query.Offset = 2
	t.wantListed(query, "crashed")
	query.Offset, query.Reverse = 0, true
	t.wantListed(query, "crashed", "c")

	t.commit(leases["b"], checkpoint.Batch{Schedule: true})
	t.commit(leases["d"], checkpoint.Batch{Status: checkpoint.Paused, Graph: "h"})
	wantErr("Delete", t.store.Delete(t.ctx, leases["c"]), nil)
	t.wantListed(checkpoint.Query{DueBy: hour(9), Graphs: []string{"g", "h"}}, "crashed", "d")
	t.wantListed(checkpoint.Query{DueBy: hour(9), Order: checkpoint.ByUpdated, UpdatedBefore: time.Now().Add(long)}, "d", "crashed", "no status")
}

func checkCount(t *trial) {
	type counts = map[checkpoint.Status]int
	t.populate()
	t.commit(t.acquire("no status", long), checkpoint.Batch{Schedule: true, Due: hour(1), Release: true})
	all := counts{checkpoint.Done: 1, checkpoint.Paused: 2, checkpoint.Failed: 1}
	for _, c := range []struct {
		query checkpoint.Query
		want  counts
	}{
		{checkpoint.Query{}, all},
		{checkpoint.Query{Limit: 1, Offset: 2, After: t.prefix + "c", Reverse: true}, all},
		{checkpoint.Query{Labels: labels{"team": "red"}, Order: checkpoint.ByDue}, counts{checkpoint.Done: 1, checkpoint.Paused: 1}},
		{checkpoint.Query{Status: checkpoint.Paused}, counts{checkpoint.Paused: 2}},
		{checkpoint.Query{DueBy: hour(1)}, counts{checkpoint.Failed: 1, "": 1}},
		{checkpoint.Query{Graphs: []string{"none"}}, counts{}},
	} {
		c.query.Prefix = t.prefix
		got, err := t.store.Count(t.ctx, c.query)
		wantErr("Count", err, nil)
		if !maps.Equal(got, c.want) {
			failf("%+v counts %v, want %v", c.query, got, c.want)
		}
	}
}
