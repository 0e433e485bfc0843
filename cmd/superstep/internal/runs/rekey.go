package runs

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"

	"github.com/superstep/superstep/checkpoint/encrypted"
	"github.com/superstep/superstep/checkpoint/postgres"
	"github.com/superstep/superstep/memory"
	"github.com/superstep/superstep/memory/pgmemory"
	"github.com/superstep/superstep/memory/sqlitememory"
)

// Rekey brings all that one key protects under the first of keys: the runs, served or
// not, and the memory. The user may throw the other keys away if it returns
// nil, so finding nothing to rewrite is an error.
func Rekey(ctx context.Context, dir, dsn string, keys []encrypted.Key) (err error) {
	home, err := Open(ctx, dir, dsn, keys, ReadAsEmpty)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, home.Close()) }()
	if dsn == "" {
		_, err = os.Stat(filepath.Join(dir, storeFile))
	}
	if err != nil {
		return fmt.Errorf("there is no store to rewrite: %w", err)
	}
	return home.rewrite(ctx)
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
