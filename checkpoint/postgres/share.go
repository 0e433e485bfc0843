package postgres

import (
	"context"
	"fmt"

	"github.com/jackc/pgx/v5"
)

// Schema returns the name of the schema that holds the store's tables.
func (s *Store) Schema() string { return s.schema }

// Do lends f one of the store's connections, for the sake of other tables. After a
// passing fault, such as a restart of the server, f is called again with another,
// so it must be safe to repeat.
func (s *Store) Do(ctx context.Context, f func(*pgx.Conn) error) error {
	return s.do(ctx, func(conn *pgx.Conn, _ bool) error { return f(conn) })
}

// Scrub rebuilds the schema's superstep tables, and the planner's samples of them,
// so that their files hold no bytes of anything that was changed or deleted. The
// role must own them. Calls that need a table wait while it is rebuilt.
//
// The server's write-ahead log keeps such bytes until it is recycled.
func (s *Store) Scrub(ctx context.Context) error {
	type table struct {
		Name  string
		Owned bool
	}
	return s.Do(ctx, func(conn *pgx.Conn) error {
		rows, err := conn.Query(ctx, `SELECT relname::text, pg_has_role(relowner, 'USAGE')
			FROM pg_class c JOIN pg_namespace n ON n.oid = relnamespace
			WHERE nspname = $1 AND relkind = 'r' AND starts_with(relname, 'superstep_')`, unprepared, s.schema)
		if err != nil {
			return err
		}
		tables, err := pgx.CollectRows(rows, pgx.RowToStructByPos[table])
		if err != nil {
			return err
		}
		for _, t := range tables {
			name := pgx.Identifier{s.schema, t.Name}.Sanitize()
			if !t.Owned { // the server would skip it, with only a warning
				return fmt.Errorf("cannot rebuild %s; connect as the role that owns it", name)
			}
			_, err := conn.Exec(ctx, `VACUUM (FULL, ANALYZE) `+name)
			if err != nil {
				return err
			}
		}
		// The samples that were just replaced lie here. Only the database's owner
		// may rebuild it, and for any other role the server skips it.
		_, err = conn.Exec(ctx, `VACUUM FULL pg_catalog.pg_statistic`)
		return err
	})
}
