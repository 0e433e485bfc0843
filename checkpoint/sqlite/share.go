package sqlite

import (
	"context"
	"database/sql"
	"errors"
	"time"
)

// View calls f in a read-only transaction on the store's file, for the sake of other
// tables there. If another process has the file locked, f may be called again.
func (s *Store) View(ctx context.Context, f func(*sql.Tx) error) error {
	return s.describe(whileBusy(ctx, func() error {
		return transact(ctx, s.db, &sql.TxOptions{ReadOnly: true}, f)
	}))
}

// Update is like [Store.View], but commits what f writes if it returns nil. The
// threads' commits wait meanwhile, so f must be quick, and must not call the store.
func (s *Store) Update(ctx context.Context, f func(*sql.Tx) error) error {
	return s.inTurn(ctx, func() error { return transact(ctx, s.db, nil, f) })
}

// inTurn queues a write with the store's own. If it only polled for the file's
// lock, a stream of commits could starve it.
func (s *Store) inTurn(ctx context.Context, write func() error) error {
	select {
	case s.writer.turn <- struct{}{}:
		defer func() { <-s.writer.turn }()
	case <-ctx.Done():
		return s.describe(ctx.Err())
	}
	return s.describe(whileBusy(ctx, write))
}

// Scrub rebuilds the file and empties its log, so that neither holds the bytes of
// anything that was changed or deleted. It needs free disk space of twice the file's
// size, and commits wait while the file is rebuilt.
func (s *Store) Scrub(ctx context.Context) error {
	err := s.inTurn(ctx, func() error {
		_, err := s.db.ExecContext(ctx, `VACUUM`)
		return err
	})
	start := time.Now()
	for err == nil {
		var inUse, frames, copied int
		err = s.inTurn(ctx, func() error {
			return s.db.QueryRowContext(ctx, `PRAGMA wal_checkpoint(TRUNCATE)`).Scan(&inUse, &frames, &copied)
		})
		if inUse == 0 {
			break
		}
		if time.Since(start) > lockWait {
			return s.describe(errors.New("the log cannot be emptied while it is being read; end any long transaction, and try again"))
		}
		time.Sleep(2 * time.Millisecond)
	}
	return err
}
