package runs

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"

	"github.com/jackc/pgx/v5"

	"github.com/superstep/superstep/checkpoint/encrypted"
	"github.com/superstep/superstep/checkpoint/postgres"
	"github.com/superstep/superstep/memory"
	"github.com/superstep/superstep/memory/pgmemory"
	"github.com/superstep/superstep/memory/sqlitememory"
)

// Rekey brings all that one key protects under the first of keys: the runs, the served
// threads, and the memory of each. The user may throw the other keys away if it returns
// nil, so finding nothing to rewrite is an error.
func Rekey(ctx context.Context, dir, dsn string, keys []encrypted.Key) (err error) {
	home, err := Open(ctx, dir, dsn, keys, ReadAsEmpty)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, home.Close()) }()
	hasServed, err := home.hasServed(ctx)
	if err != nil {
		return err
	}
	if !hasServed && dsn == "" {
		_, err = os.Stat(filepath.Join(dir, storeFile))
	}
	if err != nil {
		return fmt.Errorf("there is no store to rewrite: %w", err)
	}
	err = home.rewrite(ctx)
	if err != nil || !hasServed {
		return err
	}
	served, err := OpenServed(ctx, dir, dsn, keys)
	if err == nil {
		err = errors.Join(served.rewrite(ctx), served.Close())
	}
	if err != nil {
		return fmt.Errorf("the served threads: %w", err)
	}
	return nil
}

// hasServed reports whether [OpenServed] has made its store beside h, and makes none.
func (h *Home) hasServed(ctx context.Context) (found bool, err error) {
	db, isPostgres := h.bare.(*postgres.Store)
	if isPostgres {
		err = db.Do(ctx, func(conn *pgx.Conn) error {
			return conn.QueryRow(ctx, `SELECT to_regnamespace($1) IS NOT NULL`, pgx.QueryExecModeExec, servedSchema).Scan(&found)
		})
		return found, err
	}
	_, err = os.Stat(filepath.Join(h.dir, servedDir, storeFile))
	if errors.Is(err, fs.ErrNotExist) {
		return false, nil
	}
	return err == nil, err
}

// rewrite opens the memory only if there is one, since that would make its table.
func (h *Home) rewrite(ctx context.Context) error {
	store := h.Store.(*encrypted.Store)
	parts, err := store.Parts(ctx)
	if err != nil {
		return err
	}
	if slices.Contains(parts, memory.Part) {
		openMemory := sqlitememory.Open
		if _, isPostgres := h.bare.(*postgres.Store); isPostgres {
			openMemory = pgmemory.Open
		}
		_, err = openMemory(ctx, store)
	}
	if err != nil {
		return err
	}
	return store.Rewrite(ctx)
}
