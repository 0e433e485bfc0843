package postgres

import (
	"context"
	"math/rand/v2"

	"github.com/jackc/pgx/v5/pgconn"

	"github.com/superstep/superstep/checkpoint"
)

// Acquire implements [checkpoint.Store].
func (s *Store) Acquire(ctx context.Context, lease checkpoint.Lease, create bool) (previous string, err error) {
	return s.call(ctx, s.sql.acquire, func(retry bool) [][]byte {
		return [][]byte{bytea(lease.Thread), bytea(lease.Owner), interval(lease.TTL), boolean(create), boolean(retry)}
	})
}

// Commit implements [checkpoint.Store].
func (s *Store) Commit(ctx context.Context, lease checkpoint.Lease, batch checkpoint.Batch) error {
	call := rand.Int64()
	_, err := s.call(ctx, s.sql.commit, func(retry bool) [][]byte { return commitArgs(lease, batch, call, retry) })
	return err
}

func commitArgs(lease checkpoint.Lease, batch checkpoint.Batch, call int64, retry bool) [][]byte {
	var ttl []byte // NULL leaves the lease as it is
	if batch.Release {
		ttl = interval(0)
	} else if batch.Renew {
		ttl = interval(lease.TTL)
	}
	return [][]byte{
		bytea(lease.Thread), bytea(lease.Owner), bigint(call), boolean(retry),
		column(batch.Ops, func(op checkpoint.Op) string { return op.Key }),
		column(batch.Ops, func(op checkpoint.Op) string { return op.End }),
		column(batch.Ops, func(op checkpoint.Op) []byte { return op.Value }),
		bytea(string(batch.Status)), bytea(batch.Graph), ttl,
	}
}

// Delete implements [checkpoint.Store].
func (s *Store) Delete(ctx context.Context, lease checkpoint.Lease) error {
	_, err := s.call(ctx, s.sql.delete, func(retry bool) [][]byte {
		return [][]byte{bytea(lease.Thread), bytea(lease.Owner), boolean(retry)}
	})
	return err
}

// call runs one of the functions, and returns its second result if it has one.
func (s *Store) call(ctx context.Context, sql string, args func(retry bool) [][]byte) (string, error) {
	var outcome, result string
	err := s.do(ctx, func(conn *pgconn.PgConn, retry bool) error {
		// Reading to the end waits for the commit, which follows the row.
		return eachRow(conn.ExecParams(ctx, sql, args(retry), nil, inBinary(), inBinary()), func(row [][]byte) {
			if outcome = string(row[0]); len(row) > 1 {
				result = string(row[1])
			}
		})
	})
	switch {
	case err != nil:
		return "", err
	case outcome == "ok":
		return result, nil
	case outcome == "missing":
		return "", checkpoint.ErrNotFound
	case outcome == "busy":
		return "", checkpoint.ErrBusy
	}
	return "", checkpoint.ErrLeaseLost
}
