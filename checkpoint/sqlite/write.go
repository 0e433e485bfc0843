package sqlite

import (
	"context"
	"database/sql"
	"errors"
	"time"

	"github.com/superstep/superstep/checkpoint"
)

// writeStatements run on the writer's connection, and with no context: one
// caller's cancellation must not interrupt a transaction that others share.
type writeStatements struct {
	begin, commit, rollback                    *sql.Stmt
	lease, acquire, setExpires, setStatus      *sql.Stmt
	put, fencedPut, remove, removeAll, destroy *sql.Stmt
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
		lease:    p.prepare(ctx, `SELECT num, owner, expires FROM superstep_threads WHERE id = ?`),
		acquire: p.prepare(ctx, `INSERT INTO superstep_threads (id, owner, expires) VALUES (?, ?, ?)
			ON CONFLICT (id) DO UPDATE SET owner = excluded.owner, expires = excluded.expires`),
		setExpires: p.prepare(ctx, `UPDATE superstep_threads SET expires = ? WHERE num = ?`),
		setStatus:  p.prepare(ctx, `UPDATE superstep_threads SET status = ?, graph = ?, updated = ? WHERE num = ?`),
		put:        p.prepare(ctx, insert+`VALUES (?, ?, ?)`+orReplace),
		fencedPut:  p.prepare(ctx, insert+`SELECT num, ?, ? FROM superstep_threads WHERE id = ? AND owner = ?`+orReplace),
		remove:     p.prepare(ctx, `DELETE FROM superstep_records WHERE thread = ? AND key >= ? AND key < ?`),
		removeAll:  p.prepare(ctx, `DELETE FROM superstep_records WHERE thread = ?`),
		destroy:    p.prepare(ctx, `DELETE FROM superstep_threads WHERE num = ?`),
	}
}

// Acquire implements [checkpoint.Store].
func (s *Store) Acquire(ctx context.Context, lease checkpoint.Lease, create bool) (previous string, err error) {
	err = s.writer.do(ctx, &change{apply: func(w *writeStatements) error {
		var num, expires int64
		previous = ""
		err := w.lease.QueryRow(lease.Thread).Scan(&num, &previous, &expires)
		now := time.Now()
		switch {
		case errors.Is(err, sql.ErrNoRows):
			if !create {
				return checkpoint.ErrNotFound
			}
		case err != nil:
			return err
		case previous != lease.Owner && now.UnixMicro() < expires:
			return checkpoint.ErrBusy
		}
		return exec(w.acquire, lease.Thread, lease.Owner, now.Add(lease.TTL).UnixMicro())
	}})
	if err != nil {
		return "", s.describe(err)
	}
	return previous, nil
}

// Commit implements [checkpoint.Store].
func (s *Store) Commit(ctx context.Context, lease checkpoint.Lease, batch checkpoint.Batch) error {
	if len(batch.Ops) == 1 && batch.Ops[0].End == "" && batch.Status == "" && !batch.Renew && !batch.Release {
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
	num, err := w.fence(lease)
	if err != nil {
		return err
	}
	for _, op := range batch.Ops {
		if op.End != "" {
			err = exec(w.remove, num, []byte(op.Key), []byte(op.End))
		} else {
			err = exec(w.put, num, []byte(op.Key), op.Value)
		}
		if err != nil {
			return err
		}
	}
	now := time.Now()
	if batch.Status != "" {
		if err := exec(w.setStatus, string(batch.Status), batch.Graph, now.UnixMicro(), num); err != nil {
			return err
		}
	}
	switch {
	case batch.Release:
		return exec(w.setExpires, 0, num)
	case batch.Renew:
		return exec(w.setExpires, now.Add(lease.TTL).UnixMicro(), num)
	}
	return nil
}

// Delete implements [checkpoint.Store].
func (s *Store) Delete(ctx context.Context, lease checkpoint.Lease) error {
	return s.describe(s.writer.do(ctx, &change{apply: func(w *writeStatements) error {
		num, err := w.fence(lease)
		if err != nil {
			return err
		}
		if err := exec(w.removeAll, num); err != nil {
			return err
		}
		return exec(w.destroy, num)
	}}))
}

// fence returns the thread's number if the lease's owner still owns it.
func (w *writeStatements) fence(lease checkpoint.Lease) (num int64, err error) {
	var owner string
	var expires int64
	err = w.lease.QueryRow(lease.Thread).Scan(&num, &owner, &expires)
	if errors.Is(err, sql.ErrNoRows) || err == nil && owner != lease.Owner {
		return 0, checkpoint.ErrLeaseLost
	}
	return num, err
}

// refused reports whether err is one of the contract's refusals, all of which
// are decided before anything is written.
func refused(err error) bool {
	return errors.Is(err, checkpoint.ErrLeaseLost) || errors.Is(err, checkpoint.ErrBusy) || errors.Is(err, checkpoint.ErrNotFound)
}

func exec(stmt *sql.Stmt, args ...any) error {
	_, err := stmt.Exec(args...)
	return err
}
