package checkpointtest

import (
	"maps"
	"strconv"
	"strings"

	"github.com/superstep/superstep/checkpoint"
)

type labels = map[string]string

func (t *trial) wantLabels(when string, lease checkpoint.Lease, want labels) {
	got := t.info(lease).Labels
	if !maps.Equal(got, want) || (got == nil) != (want == nil) {
		failf("the labels %s are %.40q, want %.40q", when, got, want)
	}
}

func checkLabels(t *trial) {
	lease := t.acquire("a", long)
	given := labels{"a": "1", "b": "2", "none": ""}
	t.commit(lease, checkpoint.Batch{Ops: []checkpoint.Op{put("k", "v")}, Labels: given})
	given["a"] = "changed by the caller"
	clear(t.info(lease).Labels)
	t.wantLabels("after a commit", lease, labels{"a": "1", "b": "2"})
	t.post(lease, checkpoint.Post{Labels: labels{"a": "", "b": "3", "c": "4"}})
	t.commit(lease, checkpoint.Batch{Status: checkpoint.Done})
	t.wantLabels("after a post", lease, labels{"b": "3", "c": "4"})
	t.commit(lease, checkpoint.Batch{Labels: labels{"b": "", "c": ""}})
	t.wantLabels("once all are deleted", lease, nil)

	odd := labels{"\x00": "\x00", "\xff": "a&b=c;d", `"\`: `'%20+`, "図": " ", "null": "null",
		noise(4, checkpoint.MaxLabelName): noise(5, checkpoint.MaxLabelValue)}
	t.commit(lease, checkpoint.Batch{Labels: odd})
	t.wantLabels("of any text", lease, odd)
	t.wantListed(checkpoint.Query{Labels: odd}, "a")

	wantErr("Delete", t.store.Delete(t.ctx, lease), nil)
	t.commit(t.acquire("a", long), checkpoint.Batch{Status: checkpoint.Done})
	t.wantLabels("of a new thread with a deleted ID", lease, nil)
	t.wantListed(checkpoint.Query{Labels: odd})
}

func checkLabelGuard(t *trial) {
	lease := t.acquire("a", long)
	t.commit(lease, checkpoint.Batch{IfLabels: labels{"a": ""}, Labels: labels{"a": "1", "b": "2"}})
	for _, wrong := range []labels{{"a": "2"}, {"a": ""}, {"a": "1", "c": "3"}} {
		t.wantUnchanged("a Commit whose IfLabels do not hold", lease, checkpoint.ErrExists, func() error {
			return t.store.Commit(t.ctx, lease, checkpoint.Batch{Ops: []checkpoint.Op{put("k", "v")}, IfLabels: wrong})
		})
	}
	t.commit(lease, checkpoint.Batch{IfLabels: labels{"a": "1", "c": ""}, Labels: labels{"a": "3"}})
	t.wantLabels("after a commit whose IfLabels hold", lease, labels{"a": "3", "b": "2"})
}

func checkLabelLimits(t *trial) {
	lease := t.acquire("a", long)
	full := labels{}
	for i := range checkpoint.MaxLabels {
		full[strconv.Itoa(i)] = "v"
	}
	t.commit(lease, checkpoint.Batch{Labels: full})
	t.post(lease, checkpoint.Post{Labels: labels{"0": "", "another": "v"}})
	for what, bad := range map[string]labels{
		"one label too many": {"0": "v"},
		"an empty name":      {"1": "", "": "v"},
		"a long name":        {"1": "", strings.Repeat("n", checkpoint.MaxLabelName+1): "v"},
		"a long value":       {"1": strings.Repeat("v", checkpoint.MaxLabelValue+1)},
	} {
		t.wantIgnored("a Post with "+what, lease, checkpoint.ErrLabels, checkpoint.Post{Records: records(put("k", "v")), Labels: bad})
		t.wantUnchanged("a Commit with "+what, lease, checkpoint.ErrLabels, func() error {
			return t.store.Commit(t.ctx, lease, checkpoint.Batch{Ops: []checkpoint.Op{put("k", "v")}, Labels: bad})
		})
	}
}
