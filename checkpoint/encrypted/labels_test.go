package encrypted_test

import (
	"context"
	"strings"
	"testing"

	"github.com/superstep/superstep/checkpoint"
	"github.com/superstep/superstep/checkpoint/encrypted"
	"github.com/superstep/superstep/internal/expect"
)

type labels = map[string]string

var longest = strings.Repeat("v", checkpoint.MaxLabelValue)

func label(t *testing.T, store checkpoint.Store, thread string, changes labels) {
	t.Helper()
	_, err := store.Post(t.Context(), thread, checkpoint.Post{Create: true, Status: checkpoint.New, Labels: changes})
	expect.NoError(t, err)
}

func labelsOf(t *testing.T, store checkpoint.Store, thread string) labels {
	t.Helper()
	summary, _, err := store.Read(t.Context(), thread)
	expect.NoError(t, err)
	return summary.Labels
}

func listed(t *testing.T, store checkpoint.Store, query checkpoint.Query) (ids []string) {
	t.Helper()
	threads, err := store.List(t.Context(), query)
	expect.NoError(t, err)
	for _, thread := range threads {
		ids = append(ids, thread.ID)
	}
	return ids
}

func TestLabelsAreFoundUnderAMixOfKeys(t *testing.T) {
	inner := checkpoint.NewMemory()
	for i := range 300 { // more than are listed at first
		label(t, inner, numbered(i), labels{"user": "bo", "team": "red"})
	}
	wanted := labels{"user": "ann", "team": "red"}
	label(t, inner, "001", wanted)
	label(t, wrap(t, inner, oldKey, plaintext), "200", wanted)
	store := wrap(t, inner, newKey, oldKey, plaintext)
	label(t, store, "250", labels{"user": "ann"})
	label(t, store, "299", wanted)
	expect.NoError(t, commit(t, store, "200", checkpoint.Batch{IfLabels: wanted}))

	search := func(store checkpoint.Store) {
		expect.Equal(t, listed(t, store, checkpoint.Query{Labels: wanted}), []string{"001", "200", "250", "299"})
		page := checkpoint.Query{Labels: wanted, Offset: 1, Limit: 2}
		expect.Equal(t, listed(t, store, page), []string{"200", "250"})
		counts, err := store.Count(t.Context(), page)
		expect.NoError(t, err)
		expect.Equal(t, counts, map[checkpoint.Status]int{checkpoint.New: 4})
		expect.Equal(t, labelsOf(t, store, "250"), wanted)
	}
	search(store)
	expect.NoError(t, store.Rewrite(t.Context()))
	search(wrap(t, inner, newKey))
}

// overtaken is a store in which something happens just before the first commit of labels.
type overtaken struct {
	checkpoint.Store
	first func()
}

func (o *overtaken) Commit(ctx context.Context, lease checkpoint.Lease, batch checkpoint.Batch) error {
	if len(batch.Labels) > 0 && o.first != nil {
		o.first()
		o.first = nil
	}
	return o.Store.Commit(ctx, lease, batch)
}

func TestRewriteUndoesNoPostOfLabels(t *testing.T) {
	eachDatabase(t, func(t *testing.T, db database) {
		label(t, wrap(t, db.store, oldKey), "t", labels{"changed": "old", "removed": "old", "kept": "old"})
		store := wrap(t, db.store, newKey, oldKey)
		post := func() { label(t, store, "t", labels{"changed": "new", "removed": ""}) }
		expect.NoError(t, wrap(t, &overtaken{db.store, post}, newKey, oldKey).Rewrite(t.Context()))
		expect.Equal(t, labelsOf(t, wrap(t, db.store, newKey), "t"), labels{"changed": "new", "kept": "old"})
	})
}

func TestALabelIsBoundToItsName(t *testing.T) {
	inner := checkpoint.NewMemory()
	store := wrap(t, inner, newKey)
	label(t, store, "t", labels{"a": "same", "b": "same"})
	stored := labelsOf(t, inner, "t")
	if stored["a"] == stored["b"] {
		t.Error("one value is stored alike under two names")
	}
	for value, want := range map[string]error{stored["a"]: checkpoint.ErrFormat, "in the clear": encrypted.ErrKey} {
		label(t, inner, "t", labels{"b": value})
		_, _, err := store.Read(t.Context(), "t")
		expect.ErrorIs(t, err, want, `label "b" of thread "t"`)
	}
}

func TestAStoreWithOnlyLabelsInTheClearNeedsPlaintext(t *testing.T) {
	inner := checkpoint.NewMemory()
	label(t, inner, "t", labels{"title": "hello"})
	_, err := encrypted.Open(t.Context(), inner, newKey)
	expect.ErrorIs(t, err, encrypted.ErrKey, "give Plaintext")
}
