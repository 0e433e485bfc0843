// Package pgmemory keeps a memory in the PostgreSQL schema that holds the threads,
// and borrows their connections.
//
// Only search by meaning needs the pgvector extension, and not if the store is
// encrypted. Vectors are kept as arrays, so it can be installed at any time.
package pgmemory

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"sync/atomic"

	"github.com/jackc/pgx/v5"

	"github.com/superstep/superstep/checkpoint"
	"github.com/superstep/superstep/checkpoint/encrypted"
	"github.com/superstep/superstep/checkpoint/postgres"
	"github.com/superstep/superstep/memory"
)

// In all SQL here, "@" stands for the table. Times are Unix microseconds, and 0 is
// never. Vectors do not compress, so the server is told not to try.
const schema = `
CREATE TABLE IF NOT EXISTS @ (
	id      bytea PRIMARY KEY,
	version bigint NOT NULL,
	created bigint NOT NULL,
	updated bigint NOT NULL,
	expires bigint NOT NULL,
	model   text NOT NULL,
	vector  real[],
	value   bytea NOT NULL
);
ALTER TABLE @ ALTER vector SET STORAGE EXTERNAL;
CREATE INDEX IF NOT EXISTS superstep_memory_expires ON @ (expires) WHERE expires > 0`

// unprepared keeps a query from leaving a statement on the connection, which a
// pooler in transaction mode would lose.
const unprepared = pgx.QueryExecModeExec

// Open returns the memory in the schema of threads, which is a *[postgres.Store], or
// an *[encrypted.Store] around one. It makes its table if that is missing. The memory
// can be used until threads is closed.
func Open(ctx context.Context, threads checkpoint.Store, opts ...memory.Option) (*memory.Store, error) {
	inner := threads
	wrapper, isEncrypted := threads.(*encrypted.Store)
	if isEncrypted {
		inner = wrapper.Unwrap()
	}
	db, isPostgres := inner.(*postgres.Store)
	if !isPostgres || db == nil {
		return nil, fmt.Errorf("pgmemory: the threads are in a %T; give what postgres.Open returned, or an encrypted store around it", inner)
	}
	t := &table{db: db, name: pgx.Identifier{db.Schema(), "superstep_memory"}.Sanitize()}
	err := t.setUp(ctx)
	if err != nil {
		return nil, fmt.Errorf("pgmemory: cannot make the table %s; open the memory once as a role that may create it: %w", t.name, err)
	}
	return memory.Open(ctx, t, threads, opts...)
}

type table struct {
	db       *postgres.Store
	name     string                 // quoted, with its schema
	pgvector atomic.Pointer[string] // the extension's schema, quoted, once it is found
}

func (t *table) qualify(sql string) string { return strings.ReplaceAll(sql, "@", t.name) }

// setUp only reads if the table is there, so it then needs no right to create.
func (t *table) setUp(ctx context.Context) error {
	var ready bool
	err := t.db.Do(ctx, func(conn *pgx.Conn) error {
		return conn.QueryRow(ctx, `SELECT to_regclass($1) IS NOT NULL`, unprepared, t.name).Scan(&ready)
	})
	if ready || err != nil {
		return err
	}
	return t.create(ctx, t.qualify(schema))
}

// create runs a script under a lock, since IF NOT EXISTS fails if two run at once.
// A process that freezes there must not keep the others out for good.
func (t *table) create(ctx context.Context, script string) error {
	const lock = `SET LOCAL idle_in_transaction_session_timeout = '30s'; SELECT pg_advisory_xact_lock(x'7375706572737465'::bigint);`
	return t.write(ctx, func(tx pgx.Tx) error {
		_, err := tx.Exec(ctx, lock+script)
		return err
	})
}

// extension returns pgvector's schema, and adds it to the database if it is missing.
func (t *table) extension(ctx context.Context) (string, error) {
	known := t.pgvector.Load()
	if known != nil {
		return *known, nil
	}
	var schema string
	find := func(conn *pgx.Conn) error {
		return conn.QueryRow(ctx, `SELECT extnamespace::regnamespace::text FROM pg_extension WHERE extname = 'vector'`, unprepared).Scan(&schema)
	}
	err := t.db.Do(ctx, find)
	if errors.Is(err, pgx.ErrNoRows) {
		err = t.create(ctx, `CREATE EXTENSION IF NOT EXISTS vector SCHEMA `+pgx.Identifier{t.db.Schema()}.Sanitize())
		if err != nil {
			return "", fmt.Errorf(`search by meaning needs pgvector; install it on the server, and run "CREATE EXTENSION vector" as a superuser: %w`, err)
		}
		err = t.db.Do(ctx, find)
	}
	if err != nil {
		return "", err
	}
	t.pgvector.Store(&schema)
	return schema, nil
}
