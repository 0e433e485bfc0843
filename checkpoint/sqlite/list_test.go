package sqlite

import (
	"database/sql"
	"database/sql/driver"
	"fmt"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"modernc.org/sqlite"

	"github.com/superstep/superstep/checkpoint"
	"github.com/superstep/superstep/internal/expect"
)

// fill adds n sleeping threads, of which one in a hundred is paused. Those of the
// graphs "overdue" and "behind" are due, and those of "later" are not. Each has a
// label of its own, and one that all share.
func fill(tb testing.TB, path string, n int) {
	openRaw(tb, path, fmt.Sprintf(`WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < %d)
		INSERT INTO superstep_threads (num, id, status, owner, expires, created, updated, graph, due, labels)
		SELECT i, 'order-' || i, iif(i %% 100, 'done', 'paused'), '', 0, i, i, CASE i %% 3 WHEN 0 THEN 'later' WHEN 1 THEN 'overdue' ELSE 'behind' END,
			iif(i %% 3, i, 1 << 56), '&app=shop&user=' || i FROM n;
		INSERT INTO superstep_labels SELECT '&app=shop', num FROM superstep_threads;
		INSERT INTO superstep_labels SELECT '&user=' || num, num FROM superstep_threads`, n))
}

// pages are the queries that must stay quick however many threads sleep.
var pages = map[string]struct {
	checkpoint.Query
	want int
}{
	"none due":         {checkpoint.Query{DueBy: time.Now(), Graphs: []string{"later"}, Order: checkpoint.ByDue}, 0},
	"many due":         {checkpoint.Query{DueBy: time.Now(), Graphs: []string{"later", "overdue", "behind"}, Order: checkpoint.ByDue}, 50},
	"due in any graph": {checkpoint.Query{DueBy: time.Now(), Order: checkpoint.ByDue}, 50},
	"first":            {checkpoint.Query{Prefix: "order-9"}, 50},
	"newest":           {checkpoint.Query{Order: checkpoint.ByUpdated}, 50},
	"oldest":           {checkpoint.Query{Order: checkpoint.ByCreated, Reverse: true}, 50},
	"paused":           {checkpoint.Query{Status: checkpoint.Paused}, 50},
	"newest done":      {checkpoint.Query{Status: checkpoint.Done, Order: checkpoint.ByUpdated}, 50},
	"newest failed":    {checkpoint.Query{Status: checkpoint.Failed, Order: checkpoint.ByUpdated}, 0},
	"rare label":       {checkpoint.Query{Labels: map[string]string{"app": "shop", "user": "7"}, Order: checkpoint.ByUpdated}, 1},
	"common label":     {checkpoint.Query{Labels: map[string]string{"app": "shop"}, Order: checkpoint.ByUpdated}, 50},
	"named":            {checkpoint.Query{IDs: []string{"order-7", "order-8"}, Order: checkpoint.ByCreated}, 2},
}

// visits counts the calls of the SQL function visit, which is always true.
var visits atomic.Int64

func init() {
	sqlite.MustRegisterScalarFunction("visit", 1, func(*sqlite.FunctionContext, []driver.Value) (driver.Value, error) {
		return visits.Add(1), nil
	})
}

func TestPagesLookAtFewThreads(t *testing.T) {
	path := tempPath(t)
	s := open(t, path)
	fill(t, path, 10_000)
	for name, page := range pages {
		page.Limit = 50
		visits.Store(0)
		expect.NoError(t, s.snapshot(t.Context(), func(tx *sql.Tx) error {
			list, err := listStatement(t.Context(), tx, page.Query)
			expect.NoError(t, err)
			rows, err := tx.Query(strings.Replace(list.sql, " WHERE ", " WHERE visit(id) AND ", 1), list.args...)
			expect.NoError(t, err)
			found, err := collect(t.Context(), rows, 0, func() (row, error) { return scanRow(rows.Scan) })
			if len(found) != page.want || visits.Load() < int64(page.want) || visits.Load() > 200 {
				t.Errorf("%s: looked at %d threads to find %d, want %d", name, visits.Load(), len(found), page.want)
			}
			return err
		}))
	}
}
