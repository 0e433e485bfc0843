package postgres

import (
	"fmt"
	"regexp"
	"strconv"
	"testing"
	"time"

	"github.com/superstep/superstep/checkpoint"
	"github.com/superstep/superstep/internal/expect"
)

// fill adds n sleeping threads, of which one in a hundred is paused. Those of the
// graph "overdue" are due, and those of "later" are not. Each has a label of its
// own, and one that all share.
func fill(tb testing.TB, dsn string, n int) {
	run(tb, dsn, fmt.Sprintf(`INSERT INTO superstep_threads (id, status, owner, expires, created, updated, graph, due, labels)
		SELECT ('order-' || i)::bytea, (CASE i %% 100 WHEN 0 THEN 'paused' ELSE 'done' END)::bytea, '', '-infinity', at, at,
			(CASE i %% 2 WHEN 0 THEN 'overdue' ELSE 'later' END)::bytea, at + i %% 2 * interval '1 year',
			jsonb_build_object('user', i::text, 'app', 'shop')
		FROM generate_series(1, %d) i, LATERAL (SELECT now() - interval '1 day' + i * interval '1 ms' AS at) t;
		SELECT gin_clean_pending_list('superstep_threads_labels');
		ANALYZE superstep_threads`, n))
}

// pages are the queries that must stay quick however many threads sleep.
var pages = map[string]struct {
	checkpoint.Query
	want int
}{
	"none due":      {checkpoint.Query{DueBy: time.Now(), Graphs: []string{"later"}, Order: checkpoint.ByDue}, 0},
	"many due":      {checkpoint.Query{DueBy: time.Now(), Graphs: []string{"later", "overdue"}, Order: checkpoint.ByDue}, 50},
	"newest":        {checkpoint.Query{Order: checkpoint.ByUpdated}, 50},
	"newest done":   {checkpoint.Query{Status: checkpoint.Done, Order: checkpoint.ByUpdated}, 50},
	"newest failed": {checkpoint.Query{Status: checkpoint.Failed, Order: checkpoint.ByUpdated}, 0},
	"rare label":    {checkpoint.Query{Labels: map[string]string{"app": "shop", "user": "7"}, Order: checkpoint.ByUpdated}, 1},
	"common label":  {checkpoint.Query{Labels: map[string]string{"app": "shop"}, Order: checkpoint.ByUpdated}, 50},
	"named":         {checkpoint.Query{IDs: []string{"order-7", "order-8"}, Order: checkpoint.ByCreated}, 2},
}

func TestPagesLookAtFewThreads(t *testing.T) {
	dsn := server.DSN(t)
	s := open(t, dsn)
	fill(t, dsn, 20_000)
	rowCounts := regexp.MustCompile(`(?:actual rows=|Rows Removed by [A-Za-z ]+: )(\d+)`)
	for name, page := range pages {
		page.Limit = 50
		plan := explain(t, s, noCompiling, "EXPLAIN (ANALYZE, TIMING OFF, COSTS OFF) ", s.listQuery(page.Query))
		most := -1
		for _, match := range rowCounts.FindAllStringSubmatch(plan, -1) {
			n, err := strconv.Atoi(match[1])
			expect.NoError(t, err)
			most = max(most, n)
		}
		if most < page.want || most > 200 {
			t.Errorf("%s:\n%s", name, plan)
		}
	}
}

func TestWritesDoNotScanTablesThatWereTinyWhenAnalyzed(t *testing.T) {
	dsn := server.DSN(t)
	s := open(t, dsn)
	expect.NoError(t, s.Commit(t.Context(), acquire(t, s, "first"), step(0, message)))
	run(t, dsn, `ANALYZE`)
	scans := run(t, dsn, `SELECT superstep_acquire_v2('t', false, 'me', '1 hour', true);
		SELECT superstep_commit_v2('t', false, 'me', 1, 'done', '', NULL, NULL, NULL, NULL, NULL, '{a,b}', '{v,v}', '{"",c}', '{t,f}');
		SELECT superstep_post_v2('t', false, 2, true, '', '', NULL, NULL, NULL, '{k}', '{v}');
		SELECT superstep_delete_v2('t', false, 'me');
		SELECT sum(seq_scan) FROM pg_stat_xact_user_tables`)
	if scans != "0" {
		t.Errorf("%s scans", scans)
	}
}
