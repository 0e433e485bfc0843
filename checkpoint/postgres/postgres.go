// Package postgres keeps threads in PostgreSQL, where runners on many machines
// can share them.
//
// A store relies on no session state, and holds a connection only during a call,
// so it works behind a pooler in transaction mode. A call is one round trip. If
// the connection drops or the server restarts, it tries again for up to 15
// seconds.
package postgres

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"sync/atomic"
	"time"
	"unicode/utf8"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/superstep/superstep/checkpoint"
)

// A Store is a [checkpoint.Store] in a PostgreSQL schema.
type Store struct {
	pool     *pgxpool.Pool
	ownsPool bool
	prepares bool // the pool is not set to avoid prepared statements
	sql      statements
	patience time.Duration // how long a call goes on retrying
	closed   atomic.Bool
}

var _ checkpoint.Store = (*Store)(nil)

// An Option changes how a store is opened.
type Option func(*options)

type options struct{ schema *string }

// WithSchema keeps the tables in the named schema, which is made if it is
// missing. The name is taken literally, case included. Without this option the
// connection's search_path decides, which usually means "public".
func WithSchema(name string) Option {
	return func(o *options) { o.schema = &name }
}

// Open connects to the database at dsn, a URL or key=value settings as
// [pgxpool.ParseConfig] reads them, and makes the tables if they are missing. It
// fails with [checkpoint.ErrFormat] if they were altered, or are from a newer
// release. No error holds the password.
func Open(ctx context.Context, dsn string, opts ...Option) (*Store, error) {
	config, err := parseDSN(dsn)
	if err != nil {
		return nil, describe(err)
	}
	pool, err := pgxpool.NewWithConfig(context.WithoutCancel(ctx), config)
	if err != nil {
		return nil, describe(err)
	}
	s, err := OpenPool(ctx, pool, opts...)
	if err != nil {
		pool.Close()
		return nil, err
	}
	s.ownsPool = true
	return s, nil
}

// OpenPool is like [Open], but borrows connections from the host's pool, which
// the host still closes. A run cannot renew its lease while the pool has no
// connection to lend.
func OpenPool(ctx context.Context, pool *pgxpool.Pool, opts ...Option) (*Store, error) {
	const longestName = 63 // the server would cut a longer one short
	if pool == nil {
		return nil, errors.New("postgres: the pool is nil; make one with pgxpool.New, or use Open")
	}
	var o options
	for _, opt := range opts {
		opt(&o)
	}
	var schema string
	if o.schema != nil {
		schema = *o.schema
		if schema == "" || len(schema) > longestName || !utf8.ValidString(schema) || strings.Contains(schema, "\x00") {
			return nil, fmt.Errorf("postgres: %.80q cannot name a schema; use 1 to %d bytes of UTF-8 without NUL", schema, longestName)
		}
	}
	schema, err := setUp(ctx, pool, schema)
	if err != nil {
		return nil, describe(err)
	}
	prepares := pool.Config().ConnConfig.DefaultQueryExecMode == pgx.QueryExecModeCacheStatement
	return &Store{pool: pool, prepares: prepares, sql: newStatements(schema), patience: 15 * time.Second}, nil
}

// Close ends the use of the store. If [Open] made it, Close waits for calls in
// progress and closes its connections. It may be called more than once.
func (s *Store) Close() error {
	s.closed.Store(true)
	if s.ownsPool {
		s.pool.Close()
	}
	return nil
}

// describe names the store in an error, and marks damage as such.
func describe(err error) error {
	switch code(err) {
	case undefinedTable, undefinedColumn, undefinedFunction, undefinedSchema:
		err = fmt.Errorf("%w: the superstep tables were altered; restore a backup: %w", checkpoint.ErrFormat, err)
	case dataCorrupted, indexCorrupted:
		err = fmt.Errorf("%w: %w; restore a backup", checkpoint.ErrFormat, err)
	}
	return fmt.Errorf("postgres: %w", err)
}
