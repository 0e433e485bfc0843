package pgmemory

import (
	"context"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/superstep/superstep/memory/backend"
	"github.com/superstep/superstep/memory/internal/pack"
)

var _ backend.Ranker = (*table)(nil)

const columns = `id, version, created, updated, expires, model, value`

// query runs a statement that selects the columns, a vector and a score.
func (t *table) query(ctx context.Context, statement string, args ...any) ([]backend.Match, error) {
	var matches []backend.Match
	err := t.db.Do(ctx, func(conn *pgx.Conn) error {
		rows, err := conn.Query(ctx, statement, append([]any{unprepared}, args...)...)
		if err != nil {
			return err
		}
		matches, err = pgx.CollectRows(rows, scanMatch)
		return err
	})
	return matches, err
}

func scanMatch(from pgx.CollectableRow) (backend.Match, error) {
	var row backend.Row
	var id []byte
	var created, updated, expires int64
	var score *float64
	err := from.Scan(&id, &row.Version, &created, &updated, &expires, &row.Model, &row.Value, &row.Vector, &score)
	row.ID = string(id)
	row.Created, row.Updated, row.Expires = pack.Time(created), pack.Time(updated), pack.Time(expires)
	if score == nil {
		return backend.Match{Row: row, Unranked: true}, err
	}
	return backend.Match{Row: row, Score: *score}, err
}

func (t *table) Scan(ctx context.Context, r backend.Range) ([]backend.Row, error) {
	matches, err := t.query(ctx, t.qualify(`SELECT `+columns+`, CASE WHEN $4 THEN vector END, NULL::float8
		FROM @ WHERE id >= $1 AND id < $2 ORDER BY id LIMIT $3`),
		[]byte(r.From), []byte(r.To), r.Limit, r.Vectors)
	rows := make([]backend.Row, len(matches))
	for i, m := range matches {
		rows[i] = m.Row
	}
	return rows, err
}

// Nearest uses no index on the vectors, since pgvector's give approximate results.
// The vectors have length 1, so their inner product is their cosine.
func (t *table) Nearest(ctx context.Context, r backend.Range, model string, vector []float32) ([]backend.Match, error) {
	in, err := t.extension(ctx)
	if err != nil {
		return nil, err
	}
	// A schema's name may hold "@", so this statement is not put through qualify.
	return t.query(ctx, `SELECT `+columns+`, NULL::real[], CASE
			WHEN model <> $4 THEN NULL
			WHEN vector IS NULL THEN 0
			WHEN cardinality(vector) = $6 THEN `+in+`.inner_product(vector::`+in+`.vector, $5::real[]::`+in+`.vector)
		END AS score
		FROM `+t.name+` WHERE id >= $1 AND id < $2 ORDER BY score DESC NULLS FIRST, id LIMIT $3`,
		[]byte(r.From), []byte(r.To), r.Limit, model, vector, len(vector))
}

// write runs f in a transaction that is durable, whatever the server's default.
func (t *table) write(ctx context.Context, f func(pgx.Tx) error) error {
	const begin = `BEGIN ISOLATION LEVEL READ COMMITTED;
		SELECT set_config('synchronous_commit', 'on', true) WHERE current_setting('synchronous_commit') = 'off'`
	return t.db.Do(ctx, func(conn *pgx.Conn) error {
		return pgx.BeginTxFunc(ctx, conn, pgx.TxOptions{BeginQuery: begin}, f)
	})
}

func (t *table) Swap(ctx context.Context, changes ...backend.Change) error {
	return t.write(ctx, func(tx pgx.Tx) error { return t.swap(ctx, tx, changes) })
}

func (t *table) swap(ctx context.Context, tx pgx.Tx, changes []backend.Change) error {
	const (
		insert = `INSERT INTO @ (` + columns + `, vector) SELECT $1, $2, $3, $4, $5, $6, $7, $8
			WHERE $9::bigint = 0 ON CONFLICT DO NOTHING`
		update = `UPDATE @ SET version = $2, created = $3, updated = $4, expires = $5, model = $6, value = $7, vector = $8
			WHERE id = $1 AND version = $9`
	)
	for _, change := range changes {
		statement := update
		if change.Was == 0 {
			statement = insert
		}
		row := change.Row
		result, err := tx.Exec(ctx, t.qualify(statement), unprepared, []byte(row.ID), row.Version,
			pack.Micros(row.Created), pack.Micros(row.Updated), pack.Micros(row.Expires),
			row.Model, row.Value, row.Vector, change.Was)
		if err != nil {
			return err
		}
		if result.RowsAffected() == 0 {
			return backend.ErrConflict
		}
	}
	return nil
}

func (t *table) exec(ctx context.Context, statement string, args ...any) error {
	return t.write(ctx, func(tx pgx.Tx) error {
		_, err := tx.Exec(ctx, t.qualify(statement), append([]any{unprepared}, args...)...)
		return err
	})
}

func (t *table) Delete(ctx context.Context, from, to string, changes ...backend.Change) error {
	return t.write(ctx, func(tx pgx.Tx) error {
		err := t.swap(ctx, tx, changes)
		if err != nil {
			return err
		}
		_, err = tx.Exec(ctx, t.qualify(`DELETE FROM @ WHERE id >= $1 AND id < $2`), unprepared, []byte(from), []byte(to))
		return err
	})
}

func (t *table) Expire(ctx context.Context, now time.Time) error {
	return t.exec(ctx, `DELETE FROM @ WHERE expires > 0 AND expires <= $1`, now.UnixMicro())
}
