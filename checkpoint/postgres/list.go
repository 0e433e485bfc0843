package postgres

import (
	"context"
	"fmt"
	"net/url"
	"strings"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/superstep/superstep/checkpoint"
)

// noCompiling keeps the server from compiling a query that it wrongly expects to be
// long, which takes far longer than a page does.
const noCompiling = `SELECT set_config('jit', 'off', true)`

// List implements [checkpoint.Store].
func (s *Store) List(ctx context.Context, q checkpoint.Query) ([]checkpoint.Thread, error) {
	var page []checkpoint.Thread
	list := s.listQuery(q)
	list.visit = func(row [][]byte) error {
		info, err := scanThread(row)
		page = append(page, info)
		return err
	}
	err := s.do(ctx, func(conn *pgx.Conn, _ bool) error {
		page = nil
		return s.exchange(ctx, conn, snapshot(noCompiling, list)...)
	})
	if err != nil {
		return nil, err
	}
	return page, nil
}

// Count implements [checkpoint.Store].
func (s *Store) Count(ctx context.Context, q checkpoint.Query) (map[checkpoint.Status]int, error) {
	q.After = ""
	counts := map[checkpoint.Status]int{}
	f := s.newFilter(q)
	count := query{`SELECT status, count(*) FROM ` + s.sql.threads + ` t` + f.where() + ` GROUP BY status`, f.args, func(row [][]byte) error {
		counts[checkpoint.Status(row[0])] = int(scanBigint(row[1]))
		return nil
	}}
	err := s.do(ctx, func(conn *pgx.Conn, _ bool) error {
		clear(counts)
		return s.exchange(ctx, conn, snapshot(noCompiling, count)...)
	})
	if err != nil {
		return nil, err
	}
	return counts, nil
}

func (s *Store) listQuery(q checkpoint.Query) query {
	offset := max(q.Offset, 0)
	order := ` ORDER BY ` + orderBy(q)
	var f *filter
	var source string
	if q.Order == checkpoint.ByDue && !q.DueBy.IsZero() && len(q.Graphs) > 0 && q.Limit > 0 {
		// The index is in order within each graph. So take a page from each, however
		// many threads are overdue in it or in any other.
		graphs := byteaSet(q.Graphs)
		q.Graphs = nil
		f = s.newFilter(q)
		f.add(`graph = wanted`)
		source = fmt.Sprintf(`unnest(%s::bytea[]) wanted, LATERAL (SELECT * FROM %s t%s%s LIMIT %s) t`,
			f.bind(graphs), s.sql.threads, f.where(), order, f.bind(limit(offset+q.Limit)))
	} else {
		f = s.newFilter(q)
		source = s.sql.threads + ` t` + f.where()
	}
	paging := ` LIMIT ` + f.bind(limit(q.Limit)) + ` OFFSET ` + f.bind(bigint(int64(offset)))
	return query{sql: `SELECT ` + threadColumns + ` FROM ` + source + order + paging, args: f.args}
}

func orderBy(q checkpoint.Query) string {
	up, down, nulls := " ASC", " DESC", " NULLS LAST"
	if q.Reverse {
		up, down, nulls = down, up, " NULLS FIRST"
	}
	switch q.Order {
	case checkpoint.ByUpdated:
		return "updated" + down + nulls + ", id" + up
	case checkpoint.ByCreated:
		return "created" + down + ", id" + up
	case checkpoint.ByDue:
		return "due" + up + nulls + ", id" + up
	}
	return "id" + up
}

// A filter is conditions on a thread, and the parameters of their statement.
type filter struct {
	conditions []string
	args       [][]byte
}

// newFilter is the conditions that a thread matches q, and comes after q.After.
func (s *Store) newFilter(q checkpoint.Query) *filter {
	f := &filter{}
	switch {
	case !q.DueBy.IsZero():
		f.add(`due <= ` + f.bind(timestamptz(q.DueBy)) + ` AND expires <= statement_timestamp()`)
	case q.All:
		f.add(`TRUE`)
	default:
		f.add(`status <> ''`)
	}
	if q.Prefix != "" || q.After != "" {
		from, to := q.IDRange()
		f.add(`id >= ` + f.bind(bytea(from)) + ` AND id < ` + f.bind(bytea(to)))
	}
	if q.Contains != "" {
		f.add(`position(` + f.bind(bytea(q.Contains)) + `::bytea IN id) > 0`)
	}
	if len(q.IDs) > 0 {
		f.add(`id = ANY (` + f.bind(byteaSet(q.IDs)) + `)`)
	}
	if len(q.Graphs) > 0 {
		f.add(`graph = ANY (` + f.bind(byteaSet(q.Graphs)) + `)`)
	}
	if q.Status != "" {
		f.add(`status = ` + f.bind(bytea(string(q.Status))))
	}
	if !q.UpdatedBefore.IsZero() {
		roundedUp := q.UpdatedBefore.Add(time.Microsecond - 1)
		condition := `updated < ` + f.bind(timestamptz(roundedUp))
		if !q.DueBy.IsZero() || q.All { // it may have no status
			condition = `(` + condition + ` OR updated IS NULL)`
		}
		f.add(condition)
	}
	for name, value := range q.Labels {
		if value == "" {
			f.add(`labels -> ` + f.bind(bytea(url.QueryEscape(name))) + `::text IS NULL`)
		} else {
			f.add(`labels @> ` + f.bind(labelsJSON(map[string]string{name: value})))
		}
	}
	var holds []string
	for _, r := range q.Holding {
		// OFFSET keeps the planner from scanning all records in place of one look for each thread.
		holds = append(holds, fmt.Sprintf(`EXISTS (SELECT FROM %s WHERE thread = t.num AND key >= %s AND key < %s OFFSET 0)`,
			s.sql.records, f.bind(bytea(r.From)), f.bind(bytea(r.To))))
	}
	if len(holds) > 0 {
		f.add(`(` + strings.Join(holds, ` OR `) + `)`)
	}
	return f
}

func (f *filter) add(condition string) { f.conditions = append(f.conditions, condition) }

// bind adds a parameter, and returns its name.
func (f *filter) bind(value []byte) string {
	f.args = append(f.args, value)
	return fmt.Sprint("$", len(f.args))
}

func (f *filter) where() string { return ` WHERE ` + strings.Join(f.conditions, " AND ") }
