package postgres

import (
	"context"
	"errors"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
)

// once calls f with a connection of the pool's.
func (s *Store) once(ctx context.Context, f func(*pgx.Conn) error) error {
	if err := context.Cause(s.life); err != nil {
		return err
	}
	if err := s.others.Acquire(ctx, 1); err != nil {
		return err
	}
	defer s.others.Release(1)
	conn, err := s.pool.Acquire(ctx)
	if err != nil {
		return err
	}
	defer conn.Release()
	return f(conn.Conn())
}

// poolWait is how long a group of writes waits for the pool.
const poolWait = 250 * time.Millisecond

// promptly calls f with a connection of the pool's, or with one of its own if the
// host has them all. Renewals of leases come this way, and cannot wait.
func (s *Store) promptly(ctx context.Context, f func(*pgx.Conn) error) error {
	if err := context.Cause(s.life); err != nil {
		return err
	}
	wait, cancel := context.WithTimeout(ctx, poolWait)
	defer cancel()
	lent, err := s.pool.Acquire(wait)
	if err == nil {
		defer lent.Release()
		return f(lent.Conn())
	}
	if wait.Err() == nil || ctx.Err() != nil {
		return err
	}
	own, err := s.connect(ctx)
	if err != nil {
		return err
	}
	defer hangUp(own)
	own.PgConn().CustomData()[keepsStatements] = false
	return f(own)
}

// connect makes a connection outside the pool, as the pool would.
func (s *Store) connect(ctx context.Context) (*pgx.Conn, error) {
	config := s.pool.Config()
	if config.BeforeConnect != nil {
		if err := config.BeforeConnect(ctx, config.ConnConfig); err != nil {
			return nil, err
		}
	}
	config.ConnConfig.OnNotification = nil // pgx keeps notifications only if the host does not take them
	conn, err := pgx.ConnectConfig(ctx, config.ConnConfig)
	if err != nil || config.AfterConnect == nil {
		return conn, err
	}
	if err := config.AfterConnect(ctx, conn); err != nil {
		hangUp(conn)
		return nil, err
	}
	return conn, nil
}

func hangUp(conn *pgx.Conn) {
	ctx, cancel := context.WithTimeout(context.Background(), time.Second)
	defer cancel()
	_ = conn.Close(ctx) // it is closed even if the server does not hear so
}

// keepsStatements is the key, in a connection's custom data, of whether a
// statement prepared on it will be there next time.
const keepsStatements = "superstep: keeps statements"

func isPrepared(conn *pgx.Conn) bool { return conn.PgConn().CustomData()[keepsStatements] == true }

// prepare prepares the frequent statements, once for each connection that can keep them.
func (s *Store) prepare(ctx context.Context, conn *pgx.Conn) error {
	data := conn.PgConn().CustomData()
	if !s.prepares || data[keepsStatements] != nil {
		return nil
	}
	direct, err := isDirect(ctx, conn)
	if err != nil {
		return err
	}
	data[keepsStatements] = direct
	if !direct {
		return nil
	}
	for sql := range s.sql.frequent {
		if _, err := conn.Prepare(ctx, sql, sql); err != nil {
			return learnFrom(err, conn)
		}
	}
	return nil
}

// isDirect reports whether there is no pooler, which greets its clients with a
// process ID of its own making.
func isDirect(ctx context.Context, conn *pgx.Conn) (bool, error) {
	var backend uint32
	err := conn.QueryRow(ctx, `SELECT pg_backend_pid()`, unprepared).Scan(&backend)
	return backend == conn.PgConn().PID(), err
}

// A query is a statement, its arguments, and what to do with each of its rows. A
// row is valid only during its visit.
type query struct {
	sql   string
	args  [][]byte
	visit func(row [][]byte) error // nil to ignore them
}

// exchange runs the queries in one round trip and one transaction. It reads on
// past the last row, since the commit comes after it.
func (s *Store) exchange(ctx context.Context, conn *pgx.Conn, queries ...query) error {
	var batch pgconn.Batch
	for _, q := range queries {
		if !isPrepared(conn) || !s.sql.frequent[q.sql] {
			batch.ExecParams(q.sql, q.args, nil, inBinary(), inBinary())
			continue
		}
		statement, err := conn.Prepare(ctx, q.sql, q.sql) // pgx remembers it
		if err != nil {
			return learnFrom(err, conn)
		}
		batch.ExecPrepared(statement.Name, q.args, inBinary(), inBinary())
	}
	results := conn.PgConn().ExecBatch(ctx, &batch)
	var visitErr error
	for i := 0; results.NextResult(); i++ {
		rows := results.ResultReader()
		for rows.NextRow() {
			if queries[i].visit != nil && visitErr == nil {
				visitErr = queries[i].visit(rows.Values())
			}
		}
		_, _ = rows.Close() // results has the error too
	}
	return errors.Join(learnFrom(results.Close(), conn), visitErr)
}

// learnFrom keeps the next attempt from failing in the same way. It returns err.
func learnFrom(err error, conn *pgx.Conn) error {
	switch code(err) {
	case unknownStatement, duplicateStatement: // the session was reset or swapped
		conn.PgConn().CustomData()[keepsStatements] = false
	case readOnlyTransaction: // only a new connection can reach the new primary
		hangUp(conn)
	}
	return err
}
