package sqlite

import (
	"bytes"
	"context"
	"database/sql"
	"errors"
	"maps"
	"slices"
	"time"

	"github.com/superstep/superstep/checkpoint"
)

// writeStatements run on the writer's connection, and with no context: one
// caller's cancellation must not interrupt a transaction that others share.
type writeStatements struct {
	begin, commit, rollback                *sql.Stmt
	thread, lease, create, destroy         *sql.Stmt
	setLease, setSummary                   *sql.Stmt
	setLabels, addLabel, removeLabel       *sql.Stmt
	get, put, fencedPut, remove, removeAll *sql.Stmt
}

func (w *writeStatements) prepare(ctx context.Context, p *preparer) {
	const (
		insert    = `INSERT INTO superstep_records (thread, key, value) `
		orReplace = ` ON CONFLICT (thread, key) DO UPDATE SET value = excluded.value`
	)
	*w = writeStatements{
		begin:    p.prepare(ctx, `BEGIN IMMEDIATE`),
		commit:   p.prepare(ctx, `COMMIT`),
		rollback: p.prepare(ctx, `ROLLBACK`),

		thread:   p.prepare(ctx, selectThread),
		lease:    p.prepare(ctx, `SELECT num, owner, expires FROM superstep_threads WHERE id = ?`),
		create:   p.prepare(ctx, `INSERT INTO superstep_threads (id, owner, expires, created) VALUES (?, ?, ?, ?)`),
		destroy:  p.prepare(ctx, `DELETE FROM superstep_threads WHERE num = ?`),
		setLease: p.prepare(ctx, `UPDATE superstep_threads SET owner = ?, expires = ? WHERE num = ?`),
		setSummary: p.prepare(ctx, `UPDATE superstep_threads SET status = ?, graph = ?, updated = ?, due = ?, posts = ?, expires = ?
			WHERE num = ?`),

		setLabels:   p.prepare(ctx, `UPDATE superstep_threads SET labels = ? WHERE num = ?`),
		addLabel:    p.prepare(ctx, `INSERT OR IGNORE INTO superstep_labels (label, thread) VALUES (?, ?)`),
		removeLabel: p.prepare(ctx, `DELETE FROM superstep_labels WHERE label = ? AND thread = ?`),

		get:       p.prepare(ctx, `SELECT value FROM superstep_records WHERE thread = ? AND key = ?`),
		put:       p.prepare(ctx, insert+`VALUES (?, ?, ?)`+orReplace),
		fencedPut: p.prepare(ctx, insert+`SELECT num, ?, ? FROM superstep_threads WHERE id = ? AND owner = ?`+orReplace),
		remove:    p.prepare(ctx, `DELETE FROM superstep_records WHERE thread = ? AND key >= ? AND key < ?`),
		removeAll: p.prepare(ctx, `DELETE FROM superstep_records WHERE thread = ?`),
	}
}

// Acquire implements [checkpoint.Store]. It does not wait for the disk: a power
// cut that loses the lease ends its holder too, who has committed nothing.
func (s *Store) Acquire(ctx context.Context, lease checkpoint.Lease, create bool) (previous string, err error) {
	err = s.writer.do(ctx, &change{lazy: true, apply: func(w *writeStatements) (err error) {
		previous, err = w.acquire(lease, create)
		return err
	}})
	if err != nil {
		return "", s.describe(err)
	}
	return previous, nil
}

func (w *writeStatements) acquire(lease checkpoint.Lease, create bool) (previous string, err error) {
	var num, expires int64
	err = w.lease.QueryRow(lease.Thread).Scan(&num, &previous, &expires)
	now := time.Now()
	until := now.Add(lease.TTL).UnixMicro()
	switch {
	case errors.Is(err, sql.ErrNoRows) && create:
		return "", exec(w.create, lease.Thread, lease.Owner, until, now.UnixMicro())
	case errors.Is(err, sql.ErrNoRows):
		return "", checkpoint.ErrNotFound
	case err != nil:
		return "", err
	case previous != lease.Owner && now.UnixMicro() < expires:
		return "", checkpoint.ErrBusy
	}
	return previous, exec(w.setLease, lease.Owner, until, num)
}

// Commit implements [checkpoint.Store].
func (s *Store) Commit(ctx context.Context, lease checkpoint.Lease, batch checkpoint.Batch) error {
	if err := checkpoint.CheckLabels(batch.Labels); err != nil {
		return err
	}
	if err := s.guard.Commit(ctx, s, lease.Thread, batch); err != nil {
		return err
	}
	if batch.IsPut() {
		return s.describe(s.writer.do(ctx, &change{atomic: true, apply: func(w *writeStatements) error {
			return w.putOne(lease, batch.Ops[0])
		}}))
	}
	return s.describe(s.writer.do(ctx, &change{apply: func(w *writeStatements) error {
		return w.applyBatch(lease, batch)
	}}))
}

// putOne is the usual step, as one statement.
func (w *writeStatements) putOne(lease checkpoint.Lease, op checkpoint.Op) error {
	result, err := w.fencedPut.Exec([]byte(op.Key), op.Value, lease.Thread, lease.Owner)
	if err != nil {
		return err
	}
	if n, err := result.RowsAffected(); n > 0 || err != nil {
		return err
	}
	return checkpoint.ErrLeaseLost
}

func (w *writeStatements) applyBatch(lease checkpoint.Lease, batch checkpoint.Batch) error {
	t, err := w.fence(lease)
	if err != nil {
		return err
	}
	if err := w.checkNew(t.num, batch.Ops); err != nil {
		return err
	}
	if !checkpoint.HasLabels(t.Labels, batch.IfLabels) {
		return checkpoint.ErrExists
	}
	labels, err := checkpoint.MergeLabels(t.Labels, batch.Labels)
	if err != nil {
		return err
	}

	if err := w.relabel(&t, labels); err != nil {
		return err
	}
	for _, op := range batch.Ops {
		if op.End != "" {
			err = exec(w.remove, t.num, []byte(op.Key), []byte(op.End))
		} else {
			err = exec(w.put, t.num, []byte(op.Key), op.Value)
		}
		if err != nil {
			return err
		}
	}
	return w.updateRow(t, lease, batch)
}

// checkNew fails if an op that must be new finds another value.
func (w *writeStatements) checkNew(num int64, ops []checkpoint.Op) error {
	for _, op := range ops {
		if !op.New || op.End != "" {
			continue
		}
		value, err := w.value(num, op.Key)
		if err != nil {
			return err
		}
		if value != nil && !bytes.Equal(value, op.Value) {
			return checkpoint.ErrExists
		}
	}
	return nil
}

// updateRow applies the batch's status, schedule and lease. SQLite rewrites every
// index on a column that is set, so a change of the lease alone sets no other.
func (w *writeStatements) updateRow(t row, lease checkpoint.Lease, batch checkpoint.Batch) error {
	now, before := time.Now(), t
	if batch.Status != "" {
		t.Status, t.Graph, t.Updated = batch.Status, batch.Graph, now
	}
	if batch.Schedule && t.Posts > batch.Seen {
		t.dueBy(batch.Due)
	} else if batch.Schedule {
		t.Due = batch.Due
	}
	if batch.Release {
		t.expires = 0
	} else if batch.Renew {
		t.expires = now.Add(lease.TTL).UnixMicro()
	}
	switch {
	case batch.Status != "" || !t.Due.Equal(before.Due):
		return w.save(t)
	case t.expires != before.expires:
		return exec(w.setLease, t.owner, t.expires, t.num)
	}
	return nil
}

func (w *writeStatements) save(t row) error {
	return exec(w.setSummary, string(t.Status), t.Graph, micros(t.Updated), micros(t.Due), t.Posts, t.expires, t.num)
}

// relabel replaces the thread's labels, on its row and in their index.
func (w *writeStatements) relabel(t *row, labels map[string]string) error {
	if maps.Equal(t.Labels, labels) {
		return nil
	}
	if err := eachChanged(w.removeLabel, t.num, t.Labels, labels); err != nil {
		return err
	}
	if err := eachChanged(w.addLabel, t.num, labels, t.Labels); err != nil {
		return err
	}
	t.Labels = labels
	return exec(w.setLabels, encodeLabels(labels), t.num)
}

// eachChanged runs stmt for each of the labels that others lacks.
func eachChanged(stmt *sql.Stmt, num int64, labels, others map[string]string) error {
	for name, value := range labels {
		if others[name] == value {
			continue
		}
		if err := exec(stmt, encodeLabel(name, value), num); err != nil {
			return err
		}
	}
	return nil
}

// Delete implements [checkpoint.Store].
func (s *Store) Delete(ctx context.Context, lease checkpoint.Lease) error {
	return s.describe(s.writer.do(ctx, &change{apply: func(w *writeStatements) error {
		t, err := w.fence(lease)
		if err != nil {
			return err
		}
		if err := w.relabel(&t, nil); err != nil {
			return err
		}
		if err := exec(w.removeAll, t.num); err != nil {
			return err
		}
		return exec(w.destroy, t.num)
	}}))
}

// fence returns the thread if the lease's owner still owns it.
func (w *writeStatements) fence(lease checkpoint.Lease) (row, error) {
	t, err := findRow(w.thread.QueryRow(lease.Thread))
	if errors.Is(err, checkpoint.ErrNotFound) || err == nil && t.owner != lease.Owner {
		return row{}, checkpoint.ErrLeaseLost
	}
	return t, err
}

// value returns what the key holds, or nil.
func (w *writeStatements) value(num int64, key string) ([]byte, error) {
	var value []byte
	err := w.get.QueryRow(num, []byte(key)).Scan(&value)
	if errors.Is(err, sql.ErrNoRows) {
		return nil, nil
	}
	return value, err
}

// refusals are all decided before anything is written, so the rest of a group can
// be committed.
var refusals = []error{checkpoint.ErrLeaseLost, checkpoint.ErrBusy, checkpoint.ErrNotFound, checkpoint.ErrExists, checkpoint.ErrLabels}

func refused(err error) bool {
	return slices.ContainsFunc(refusals, func(refusal error) bool { return errors.Is(err, refusal) })
}

func exec(stmt *sql.Stmt, args ...any) error {
	_, err := stmt.Exec(args...)
	return err
}
