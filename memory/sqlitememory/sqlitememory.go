// Package sqlitememory keeps a memory in the SQLite file that holds the threads.
//
// Importing it loads the sqlite-vec extension into every SQLite connection that the
// process opens through modernc.org/sqlite.
package sqlitememory

import (
	"context"
	"database/sql"
	"fmt"
	"time"

	_ "modernc.org/sqlite/vec" // for vec_distance_cosine

	"github.com/superstep/superstep/checkpoint"
	"github.com/superstep/superstep/checkpoint/encrypted"
	"github.com/superstep/superstep/checkpoint/sqlite"
	"github.com/superstep/superstep/memory"
	"github.com/superstep/superstep/memory/backend"
	"github.com/superstep/superstep/memory/internal/pack"
)

// Times are Unix microseconds, and 0 is never. The vector comes before the value,
// so that ranking a row does not read through a long one.
const schema = `
CREATE TABLE IF NOT EXISTS superstep_memory (
	id      BLOB NOT NULL UNIQUE,
	version INTEGER NOT NULL,
	created INTEGER NOT NULL,
	updated INTEGER NOT NULL,
	expires INTEGER NOT NULL,
	model   TEXT NOT NULL,
	vector  BLOB,
	value   BLOB NOT NULL
) STRICT;
CREATE INDEX IF NOT EXISTS superstep_memory_expires ON superstep_memory (expires) WHERE expires > 0`

// Open returns the memory in the file of threads, which is a *[sqlite.Store], or an
// *[encrypted.Store] around one. It makes its table if that is missing. The memory
// can be used until the file is closed.
func Open(ctx context.Context, threads checkpoint.Store, opts ...memory.Option) (*memory.Store, error) {
	inner := threads
	wrapper, isEncrypted := threads.(*encrypted.Store)
	if isEncrypted {
		inner = wrapper.Unwrap()
	}
	file, isSQLite := inner.(*sqlite.Store)
	if !isSQLite || file == nil {
		return nil, fmt.Errorf("sqlitememory: the threads are in a %T; give what sqlite.Open returned, or an encrypted store around it", inner)
	}
	t := table{file}
	err := t.exec(ctx, schema)
	if err != nil {
		return nil, fmt.Errorf("sqlitememory: %w", err)
	}
	return memory.Open(ctx, t, threads, opts...)
}

type table struct{ file *sqlite.Store }

var _ backend.Ranker = table{}

func (t table) exec(ctx context.Context, statement string, args ...any) error {
	return t.file.Update(ctx, func(tx *sql.Tx) error {
		_, err := tx.ExecContext(ctx, statement, args...)
		return err
	})
}

const columns = `id, version, created, updated, expires, model, value`

// query runs a statement that selects the columns, a vector and a score.
func (t table) query(ctx context.Context, statement string, args ...any) ([]backend.Match, error) {
	var matches []backend.Match
	err := t.file.View(ctx, func(tx *sql.Tx) error {
		rows, err := tx.QueryContext(ctx, statement, args...)
		if err != nil {
			return err
		}
		defer rows.Close()
		matches = nil
		for rows.Next() {
			var row backend.Row
			var created, updated, expires int64
			var vector sql.RawBytes
			var score sql.NullFloat64
			err := rows.Scan(&row.ID, &row.Version, &created, &updated, &expires, &row.Model, &row.Value, &vector, &score)
			if err != nil {
				return err
			}
			row.Created, row.Updated, row.Expires = pack.Time(created), pack.Time(updated), pack.Time(expires)
			row.Vector = pack.ParseVector(vector)
			matches = append(matches, backend.Match{Row: row, Score: score.Float64, Unranked: !score.Valid})
		}
		return rows.Err()
	})
	return matches, err
}

func (t table) Scan(ctx context.Context, r backend.Range) ([]backend.Row, error) {
	matches, err := t.query(ctx, `SELECT `+columns+`, CASE WHEN ? THEN vector END, NULL
		FROM superstep_memory WHERE id >= ? AND id < ? ORDER BY id LIMIT ?`,
		r.Vectors, []byte(r.From), []byte(r.To), r.Limit)
	rows := make([]backend.Row, len(matches))
	for i, m := range matches {
		rows[i] = m.Row
	}
	return rows, err
}

func (t table) Nearest(ctx context.Context, r backend.Range, model string, vector []float32) ([]backend.Match, error) {
	return t.query(ctx, `SELECT `+columns+`, NULL, score FROM superstep_memory JOIN (
			SELECT id, CASE
				WHEN model <> ?1 THEN NULL
				WHEN vector IS NULL THEN 0.0
				WHEN length(vector) = length(?2) THEN 1 - vec_distance_cosine(vector, ?2)
			END AS score
			FROM superstep_memory WHERE id >= ?3 AND id < ?4 ORDER BY score DESC NULLS FIRST, id LIMIT ?5
		) USING (id) ORDER BY score DESC NULLS FIRST, id`,
		model, pack.AppendVector(nil, vector), []byte(r.From), []byte(r.To), r.Limit)
}

func (t table) Swap(ctx context.Context, changes ...backend.Change) error {
	return t.file.Update(ctx, func(tx *sql.Tx) error { return swap(ctx, tx, changes) })
}

func swap(ctx context.Context, tx *sql.Tx, changes []backend.Change) error {
	const (
		insert = `INSERT INTO superstep_memory (` + columns + `, vector) SELECT ?1, ?2, ?3, ?4, ?5, ?6, ?7, ?8
			WHERE ?9 = 0 ON CONFLICT DO NOTHING`
		update = `UPDATE superstep_memory SET version = ?2, created = ?3, updated = ?4, expires = ?5, model = ?6, value = ?7, vector = ?8
			WHERE id = ?1 AND version = ?9`
	)
	for _, change := range changes {
		statement := update
		if change.Was == 0 {
			statement = insert
		}
		row := change.Row
		result, err := tx.ExecContext(ctx, statement, []byte(row.ID), row.Version,
			pack.Micros(row.Created), pack.Micros(row.Updated), pack.Micros(row.Expires),
			row.Model, row.Value, pack.AppendVector(nil, row.Vector), change.Was)
		if err != nil {
			return err
		}
		changed, err := result.RowsAffected()
		if err != nil {
			return err
		}
		if changed == 0 {
			return backend.ErrConflict
		}
	}
	return nil
}

func (t table) Delete(ctx context.Context, from, to string, changes ...backend.Change) error {
	return t.file.Update(ctx, func(tx *sql.Tx) error {
		err := swap(ctx, tx, changes)
		if err != nil {
			return err
		}
		_, err = tx.ExecContext(ctx, `DELETE FROM superstep_memory WHERE id >= ? AND id < ?`, []byte(from), []byte(to))
		return err
	})
}

func (t table) Expire(ctx context.Context, now time.Time) error {
	return t.exec(ctx, `DELETE FROM superstep_memory WHERE expires > 0 AND expires <= ?`, now.UnixMicro())
}
