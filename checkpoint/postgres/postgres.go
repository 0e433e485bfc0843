// Package postgres keeps threads in PostgreSQL, where runners on many machines
// can share them.
//
// A store relies on no session state, and holds a connection only during a call,
// so it works behind a pooler in transaction mode. A call is one round trip, and
// reads or writes that arrive together share one, and its transaction. If the connection
// drops or the server restarts, a call tries again for up to 15 seconds.
package postgres

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"
	"golang.org/x/sync/semaphore"

	"github.com/superstep/superstep/checkpoint"
	"github.com/superstep/superstep/checkpoint/encrypted"
)

// A Store is a [checkpoint.Store] in a PostgreSQL schema.
type Store struct {
	pool     *pgxpool.Pool
	schema   string
	ownsPool bool
	prepares bool // the pool is not set to avoid prepared statements
	sql      statements
	channel  string        // of the schema's notices
	patience time.Duration // how long a call goes on retrying
	guard    encrypted.Guard

	writes *queue[*write]      // that may share a transaction
	reads  *queue[*read]       // that may share a statement
	others *semaphore.Weighted // keeps all other calls from taking the pool's last connection

	life  context.Context // ends, with errClosed, when the store is closed
	close context.CancelCauseFunc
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
// [pgxpool.ParseConfig] reads them, and makes the tables if they are missing.
// Those of an older release are upgraded, and it can then no longer write. Open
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
// the host still closes. While the pool has none to lend, writes go through
// connections of their own, so that no run loses its lease.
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
	config := pool.Config()
	s := &Store{
		pool:     pool,
		schema:   schema,
		prepares: config.ConnConfig.DefaultQueryExecMode == pgx.QueryExecModeCacheStatement,
		sql:      newStatements(schema),
		channel:  channelOf(schema),
		patience: 15 * time.Second,
		others:   semaphore.NewWeighted(max(int64(config.MaxConns)-1, 1)),
	}
	s.life, s.close = context.WithCancelCause(context.Background())
	s.writes = &queue[*write]{store: s, borrow: s.promptly, send: s.send, linger: stall, freeLanes: writeLanes(pool)}
	s.reads = &queue[*read]{store: s, borrow: s.once, send: s.fetch, freeLanes: readLanes(pool)}
	return s, nil
}

// Close ends the use of the store. If [Open] made it, Close waits for calls in
// progress and closes its connections. It may be called more than once.
func (s *Store) Close() error {
	s.close(errClosed)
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
