package sqlite

import (
	"context"
	"fmt"
	"math/rand/v2"
	"time"

	sqlite3 "modernc.org/sqlite/lib"
)

// lockWait is how long a call waits for another process to unlock the file.
const lockWait = 30 * time.Second

func isBusy(err error) bool { return code(err) == sqlite3.SQLITE_BUSY }

// whileBusy calls f until it finds the file unlocked. SQLite's own busy timeout
// does not cover the switch to WAL, and it backs off so far that one busy
// process can starve another past its lease.
func whileBusy(ctx context.Context, f func() error) error {
	return whileBusySince(ctx, time.Now(), f)
}

func whileBusySince(ctx context.Context, start time.Time, f func() error) error {
	for {
		err := f()
		if !isBusy(err) {
			return err
		}
		if time.Since(start) > lockWait {
			return fmt.Errorf("the file stayed locked for %v; look for a stopped process or a long transaction: %w", lockWait, err)
		}
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-time.After(rand.N(2 * time.Millisecond)):
		}
	}
}
