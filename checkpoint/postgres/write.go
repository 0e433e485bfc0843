package postgres

import (
	"context"
	"math/rand/v2"

	"github.com/jackc/pgx/v5"

	"github.com/superstep/superstep/checkpoint"
)

// Acquire implements [checkpoint.Store].
func (s *Store) Acquire(ctx context.Context, lease checkpoint.Lease, create bool) (previous string, err error) {
	var r reply
	err = s.do(ctx, func(conn *pgx.Conn, retry bool) error {
		return r.call(ctx, conn, s.sql.acquire, bytea(lease.Thread), bytea(lease.Owner), interval(lease.TTL), boolean(create), boolean(retry))
	})
	if err != nil {
		return "", err
	}
	return r.previous, r.refusal()
}

// Commit implements [checkpoint.Store].
func (s *Store) Commit(ctx context.Context, lease checkpoint.Lease, batch checkpoint.Batch) error {
	var r reply
	call := rand.Int64()
	err := s.do(ctx, func(conn *pgx.Conn, retry bool) (err error) {
		r, err = s.attemptCommit(ctx, conn, lease, batch, call, retry)
		return err
	})
	if err != nil {
		return err
	}
	return r.refusal()
}

func (s *Store) attemptCommit(ctx context.Context, conn *pgx.Conn, lease checkpoint.Lease, batch checkpoint.Batch, call int64, retry bool) (r reply, err error) {
	onePut := len(batch.Ops) == 1 && batch.Ops[0].End == "" && batch.Status == "" && !batch.Renew && !batch.Release
	if onePut && s.prepares && !retry {
		if ran, err := s.tryPut(ctx, conn, lease, batch.Ops[0], call, &r); ran || err != nil {
			return r, err
		}
	}
	var ttl []byte // NULL leaves the lease as it is
	if batch.Release {
		ttl = interval(0)
	} else if batch.Renew {
		ttl = interval(lease.TTL)
	}
	err = r.call(ctx, conn, s.sql.commit, bytea(lease.Thread), bytea(lease.Owner), bigint(call), boolean(retry),
		column(batch.Ops, func(op checkpoint.Op) string { return op.Key }),
		column(batch.Ops, func(op checkpoint.Op) string { return op.End }),
		column(batch.Ops, func(op checkpoint.Op) []byte { return op.Value }),
		bytea(string(batch.Status)), bytea(batch.Graph), ttl)
	return r, err
}

// Delete implements [checkpoint.Store].
func (s *Store) Delete(ctx context.Context, lease checkpoint.Lease) error {
	var r reply
	err := s.do(ctx, func(conn *pgx.Conn, retry bool) error {
		return r.call(ctx, conn, s.sql.delete, bytea(lease.Thread), bytea(lease.Owner), boolean(retry))
	})
	if err != nil {
		return err
	}
	return r.refusal()
}

// A reply is the row that a write returns.
type reply struct{ outcome, previous string }

// call runs one of the functions. It reads on past the row, since the commit
// comes after it.
func (r *reply) call(ctx context.Context, conn *pgx.Conn, sql string, args ...[]byte) error {
	return eachRow(conn.PgConn().ExecParams(ctx, sql, args, nil, inBinary(), inBinary()), r.scan)
}

func (r *reply) scan(row [][]byte) {
	if r.outcome = string(row[0]); len(row) > 1 {
		r.previous = string(row[1])
	}
}

func (r *reply) refusal() error {
	switch r.outcome {
	case "ok":
		return nil
	case "missing":
		return checkpoint.ErrNotFound
	case "busy":
		return checkpoint.ErrBusy
	}
	return checkpoint.ErrLeaseLost
}
