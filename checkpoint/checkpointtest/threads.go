package checkpointtest

import (
	"context"
	"encoding/hex"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/superstep/superstep/checkpoint"
)

func checkStatus(t *trial) {
	lease := t.acquire("a", long)
	const graph = "it's a 図"
	t.commit(lease, checkpoint.Batch{Status: checkpoint.Paused, Graph: graph})
	first := t.info(lease)
	wantEqual("Status", first.Status, checkpoint.Paused)
	wantEqual("Graph", first.Graph, graph)
	wantRecent("Updated", first.Updated)
	time.Sleep(tick)
	t.commit(lease, checkpoint.Batch{Ops: []checkpoint.Op{put("k", "v")}, Graph: "ignored", Release: true})
	lease = t.acquire("a", long)
	wantThread("after calls that set no status", t.info(lease), first)
	t.commit(lease, checkpoint.Batch{Ops: []checkpoint.Op{put("k", "v")}, Status: checkpoint.Done})
	second := t.info(lease)
	wantEqual("the next Status", second.Status, checkpoint.Done)
	wantEqual("the next Graph", second.Graph, "")
	if !second.Updated.After(first.Updated) {
		failf("Updated went from %v to %v on a new status", first.Updated, second.Updated)
	}
}

func wantThread(when string, got, want checkpoint.Thread) {
	wantEqual("the thread "+when, describe(got), describe(want))
}

// describe gives the same text for threads that mean the same.
func describe(info checkpoint.Thread) string {
	return fmt.Sprintf("ID %q, Graph %q, Status %q, Created %v, Updated %v, Due %v, Leased %t, Posts %d, Labels %q",
		info.ID, info.Graph, info.Status, info.Created.UTC(), info.Updated.UTC(), info.Due.UTC(), info.Leased, info.Posts, info.Labels)
}

// wantBlank fails unless the thread is as Acquire makes it.
func (t *trial) wantBlank(when string, lease checkpoint.Lease) {
	info := t.info(lease)
	wantThread(when, info, checkpoint.Thread{ID: lease.Thread, Created: info.Created, Leased: true})
}

// wantListed runs the query within the trial's own threads.
func (t *trial) wantListed(query checkpoint.Query, want ...string) []checkpoint.Thread {
	what := fmt.Sprintf("%.300s", fmt.Sprintf("%+v", query))
	query.Prefix = t.prefix + query.Prefix
	if query.After != "" {
		query.After = t.prefix + query.After
	}
	page, err := t.store.List(t.ctx, query)
	wantErr("List", err, nil)
	var got []string
	for _, info := range page {
		got = append(got, strings.TrimPrefix(info.ID, t.prefix))
	}
	if !slices.Equal(got, want) {
		failf("%s lists %.40q, want %.40q", what, got, want)
	}
	return page
}

func checkList(t *trial) {
	longest := ("z" + hex.EncodeToString([]byte(noise(3, checkpoint.MaxThreadID))))[:checkpoint.MaxThreadID-len(t.prefix)]
	names := []string{"B", "a", "a-b", "aa", longest, "é", "\uffff", "\U0010ffff"}
	for i, name := range slices.Backward(names) {
		status := []checkpoint.Status{checkpoint.Paused, checkpoint.Done}[i%2]
		t.commit(t.acquire(name, long), checkpoint.Batch{Status: status, Graph: "g", Release: i < 4})
	}
	t.write(t.acquire("no status", long), put("k", "v"))
	for _, listed := range t.wantListed(checkpoint.Query{}, names...) {
		wantThread("from List", listed, t.info(checkpoint.Lease{Thread: listed.ID}))
	}
	t.wantListed(checkpoint.Query{Limit: 3}, names[:3]...)
	t.wantListed(checkpoint.Query{Limit: 3, After: names[2]}, names[3:6]...)
	t.wantListed(checkpoint.Query{After: "b"}, names[4:]...)
	t.wantListed(checkpoint.Query{After: names[7]})
	t.wantListed(checkpoint.Query{Status: checkpoint.Done, Limit: 2, After: "a"}, "aa", "é")
	t.wantListed(checkpoint.Query{Status: checkpoint.Paused, Prefix: "a", After: "A"}, "a-b")
	t.wantListed(checkpoint.Query{Status: checkpoint.Failed})
}

func checkPrefix(t *trial) {
	names := []string{"%", "%x", "' OR ''='", "*", ".", "?", "A", "[a]", `\`, `\%`, "_", "a", "ab", "a\U0010ffffz", "b", "é"}
	for _, name := range names {
		t.commit(t.acquire(name, long), checkpoint.Batch{Status: checkpoint.Done})
	}
	for _, prefix := range append([]string{"a\x00", "\xc3", "\xff"}, names...) {
		want := slices.DeleteFunc(slices.Clone(names), func(name string) bool { return !strings.HasPrefix(name, prefix) })
		t.wantListed(checkpoint.Query{Prefix: prefix}, want...)
	}
}

func checkDelete(t *trial) {
	kept, gone := t.acquire("ab", long), t.acquire("a", long)
	for _, lease := range []checkpoint.Lease{kept, gone} {
		t.commit(lease, checkpoint.Batch{Ops: []checkpoint.Op{put("k", "v")}, Status: checkpoint.Done})
	}
	wantErr("Delete by the owner", t.store.Delete(t.ctx, gone), nil)
	t.wantMissing("after Delete", gone)
	t.wantListed(checkpoint.Query{}, "ab")
	t.wantStored("another thread", kept, put("k", "v"))
	again := t.lease("a", long)
	previous, err := t.tryAcquire(again, true)
	wantErr("Acquire of a deleted ID", err, nil)
	wantEqual("the previous owner of a deleted ID", previous, "")
	t.wantStored("a new thread with a deleted ID", again)
	t.wantFenced("by the deleted thread's owner", gone)
}

func checkContext(t *trial) {
	lease, other := t.acquire("a", long), t.lease("b", long)
	ctx, cancel := context.WithCancel(t.ctx)
	cancel()
	_, err := t.store.Acquire(ctx, other, true)
	wantErr("Acquire", err, context.Canceled)
	wantErr("Commit", t.store.Commit(ctx, lease, checkpoint.Batch{Ops: []checkpoint.Op{put("k", "v")}}), context.Canceled)
	wantErr("Delete", t.store.Delete(ctx, lease), context.Canceled)
	_, _, err = t.store.Read(ctx, lease.Thread)
	wantErr("Read", err, context.Canceled)
	_, err = t.store.List(ctx, checkpoint.Query{Prefix: t.prefix})
	wantErr("List", err, context.Canceled)
	_, err = t.store.Post(ctx, other.Thread, checkpoint.Post{Create: true})
	wantErr("Post", err, context.Canceled)
	_, err = t.store.Count(ctx, checkpoint.Query{Prefix: t.prefix})
	wantErr("Count", err, context.Canceled)
	t.wantStored("after cancelled calls", lease)
	t.wantMissing("after a cancelled Acquire and Post", other)
}
