package sqlite

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"time"

	"github.com/superstep/superstep/checkpoint"
)

// Post implements [checkpoint.Store].
func (s *Store) Post(ctx context.Context, thread string, post checkpoint.Post) (checkpoint.Thread, error) {
	if err := checkpoint.CheckLabels(post.Labels); err != nil {
		return checkpoint.Thread{}, err
	}
	if err := s.guard.Post(ctx, s, thread, post); err != nil {
		return checkpoint.Thread{}, err
	}
	var t row
	err := s.writer.do(ctx, &change{apply: func(w *writeStatements) (err error) {
		t, err = w.post(thread, post)
		return err
	}})
	if err != nil {
		return checkpoint.Thread{}, s.describe(err)
	}
	return t.Thread, nil
}

func (w *writeStatements) post(thread string, post checkpoint.Post) (row, error) {
	t, err := findRow(w.thread.QueryRow(thread))
	missing := errors.Is(err, checkpoint.ErrNotFound) && post.Create
	if err != nil && !missing {
		return t, err
	}
	repeat, err := w.checkRecords(t.num, post.Records)
	if repeat || err != nil {
		return t, err
	}
	if post.Guarded && post.Posts != t.Posts {
		return t, checkpoint.ErrExists
	}
	labels, err := checkpoint.MergeLabels(t.Labels, post.Labels)
	if err != nil {
		return t, err
	}

	now := fromMicros(micros(time.Now()))
	if missing {
		t.ID, t.Created = thread, now
		t.num, err = w.createUnowned(thread, now)
		if err != nil {
			return t, err
		}
	}
	for _, r := range post.Records {
		if err := exec(w.put, t.num, []byte(r.Key), r.Value); err != nil {
			return t, err
		}
	}
	if err := w.relabel(&t, labels); err != nil {
		return t, err
	}
	t.Graph, t.Status, t.Updated = cmp.Or(t.Graph, post.Graph), cmp.Or(t.Status, post.Status), now
	t.dueBy(post.Due)
	if len(post.Records) > 0 || !post.Due.IsZero() {
		t.Posts++
	}
	return t, w.save(t)
}

// checkRecords fails unless the records are all new, or are a repeat. A missing
// thread has the number 0, which has no records.
func (w *writeStatements) checkRecords(num int64, records []checkpoint.Record) (repeat bool, err error) {
	seen := make(map[string]bool, len(records))
	for i, r := range records {
		value, err := w.value(num, r.Key)
		switch {
		case err != nil:
			return false, err
		case i == 0 && value != nil && bytes.Equal(value, r.Value):
			return true, nil
		case value != nil || seen[r.Key]:
			return false, checkpoint.ErrExists
		}
		seen[r.Key] = true
	}
	return false, nil
}

func (w *writeStatements) createUnowned(thread string, now time.Time) (num int64, err error) {
	result, err := w.create.Exec(thread, checkpoint.Nobody, 0, now.UnixMicro())
	if err != nil {
		return 0, err
	}
	return result.LastInsertId()
}
