package sqlite

import (
	"database/sql"
	"errors"
	"os"
	"strings"
	"testing"

	"golang.org/x/sync/errgroup"

	"github.com/superstep/superstep/checkpoint"
	"github.com/superstep/superstep/internal/expect"
)

// released returns a copy of a file that the first release wrote. The tests of
// package durability resume its threads.
func released(t *testing.T) (path string) {
	data, err := os.ReadFile("../../internal/durability/testdata/v1/threads.sqlite")
	expect.NoError(t, err)
	path = tempPath(t)
	expect.NoError(t, os.WriteFile(path, data, 0o600))
	return path
}

func value(t *testing.T, db *sql.DB, query string) (v string) {
	t.Helper()
	expect.NoError(t, db.QueryRow(query).Scan(&v))
	return v
}

const everyRecord = `SELECT group_concat(thread || ' ' || hex(key) || ' ' || hex(value) ORDER BY thread, key) FROM superstep_records`

func TestProcessesUpgradeTogetherAndShutOutTheReleasedVersion(t *testing.T) {
	const (
		oldAcquire = `INSERT INTO superstep_threads (id, owner, expires) VALUES (?, 'old', 1 << 62)
			ON CONFLICT (id) DO UPDATE SET owner = excluded.owner, expires = excluded.expires`
		oldPut = `INSERT INTO superstep_records SELECT num, x'01', x'01' FROM superstep_threads WHERE id = 'failed' AND owner = 'old'`
	)
	path := released(t)
	old := openRaw(t, path, `UPDATE superstep_threads SET status = 'running' WHERE id = 'forked'`)
	_, err := old.Exec(oldAcquire, "failed")
	expect.NoError(t, err)
	before := value(t, old, everyRecord)

	var opens errgroup.Group
	for range 8 {
		opens.Go(func() error {
			s, err := Open(t.Context(), path)
			if err != nil {
				return err
			}
			return s.Close()
		})
	}
	expect.NoError(t, opens.Wait())

	for _, id := range []string{"done", "new"} {
		if _, err := old.Exec(oldAcquire, id); err == nil || !strings.Contains(err.Error(), "upgrade superstep") {
			t.Errorf("an old Acquire of %q: got %v", id, err)
		}
	}
	_, err = old.Exec(oldPut)
	expect.NoError(t, err)
	if value(t, old, everyRecord) != before {
		t.Error("the records changed")
	}

	s := open(t, path)
	if _, err := s.Acquire(t.Context(), checkpoint.Lease{Thread: "failed", Owner: "new"}, false); !errors.Is(err, checkpoint.ErrBusy) {
		t.Errorf("while the old runner may still be in a node: got %v, want ErrBusy", err)
	}
	page, err := s.List(t.Context(), checkpoint.Query{})
	expect.NoError(t, err)
	due := 0
	for _, info := range page {
		isDue := info.Status == checkpoint.Running || info.Status == checkpoint.Paused
		if !info.Created.Equal(info.Updated) || info.Due.Equal(info.Updated) != isDue || info.Due.IsZero() == isDue {
			t.Errorf("got %+v", info)
		}
		if isDue {
			due++
		}
	}
	if len(page) != 5 || due < 2 {
		t.Errorf("%d threads, of which %d are due", len(page), due)
	}
	acquire(t, s, "new")
}

func TestFailedUpgradeChangesNothing(t *testing.T) {
	const everything = `SELECT (SELECT group_concat(sql) FROM sqlite_schema) || (SELECT group_concat(owner) FROM superstep_threads)`
	path := released(t)
	host := openRaw(t, path, `CREATE TABLE superstep_labels (x)`) // it takes the name of the last table
	before := value(t, host, everything)
	if _, err := Open(t.Context(), path); err == nil {
		t.Fatal("the upgrade succeeded")
	}
	if after := value(t, host, everything); after != before {
		t.Errorf("the file had\n%s\nand has\n%s", before, after)
	}
	_, err := host.Exec(`DROP TABLE superstep_labels`)
	expect.NoError(t, err)
	open(t, path)
}
