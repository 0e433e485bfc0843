package postgres

import (
	"context"

	"github.com/jackc/pgx/v5"

	"github.com/superstep/superstep/checkpoint"
)

// putOne does what superstep_commit does for the usual step, one put and nothing
// else. It is quicker, but only as a prepared statement.
const putOne = `INSERT INTO @.superstep_records (thread, key, value)
	SELECT num, $4::bytea, $5::bytea FROM @.superstep_threads
	WHERE id = $1 AND owner = $2 AND $3::bigint <> ALL (retried)
		AND (current_setting('synchronous_commit') <> 'off' OR set_config('synchronous_commit', 'on', true) = 'on')
	FOR NO KEY UPDATE
	ON CONFLICT (thread, key) DO UPDATE SET value = excluded.value
	RETURNING 'ok'::text`

// keepsStatements is the key, in a connection's custom data, of whether a
// statement prepared on it will be there next time.
const keepsStatements = "superstep: keeps statements"

// tryPut runs putOne, unless the connection cannot keep a prepared statement.
func (s *Store) tryPut(ctx context.Context, conn *pgx.Conn, lease checkpoint.Lease, op checkpoint.Op, call int64, r *reply) (ran bool, err error) {
	data := conn.PgConn().CustomData()
	keeps, known := data[keepsStatements].(bool)
	if !known {
		// A pooler greets its clients with a process ID of its own making.
		var backend uint32
		if err := conn.QueryRow(ctx, `SELECT pg_backend_pid()`, unprepared).Scan(&backend); err != nil {
			return false, err
		}
		keeps = backend == conn.PgConn().PID()
		data[keepsStatements] = keeps
	}
	if !keeps {
		return false, nil
	}
	statement, err := conn.Prepare(ctx, s.sql.put, s.sql.put) // once for each connection
	if err == nil {
		args := [][]byte{bytea(lease.Thread), bytea(lease.Owner), bigint(call), bytea(op.Key), op.Value}
		err = eachRow(conn.PgConn().ExecPrepared(ctx, statement.Name, args, inBinary(), inBinary()), r.scan)
	}
	if c := code(err); c == unknownStatement || c == duplicateStatement { // the session was reset or swapped
		data[keepsStatements] = false
		return false, nil
	}
	return true, err
}
