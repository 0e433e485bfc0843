package sqlite

import (
	"context"
	"database/sql"
	"encoding/hex"
	"fmt"
	"strings"
	"time"

	"github.com/superstep/superstep/checkpoint"
)

// List implements [checkpoint.Store].
func (s *Store) List(ctx context.Context, query checkpoint.Query) (page []checkpoint.Thread, err error) {
	err = s.snapshot(ctx, func(tx *sql.Tx) error {
		list, err := listStatement(ctx, tx, query)
		if err != nil {
			return err
		}
		rows, err := tx.QueryContext(ctx, list.sql, list.args...)
		if err != nil {
			return err
		}
		page, err = collect(ctx, rows, 0, func() (checkpoint.Thread, error) {
			t, err := scanRow(rows.Scan)
			return t.Thread, err
		})
		return err
	})
	return page, s.describe(misfit(err))
}

// Count implements [checkpoint.Store].
func (s *Store) Count(ctx context.Context, query checkpoint.Query) (map[checkpoint.Status]int, error) {
	query.Order, query.After, query.Limit = checkpoint.ByID, "", 0
	counts := map[checkpoint.Status]int{}
	err := s.snapshot(ctx, func(tx *sql.Tx) error {
		source, err := chooseSource(ctx, tx, query, byStatus)
		if err != nil {
			return err
		}
		count := join(" ", text(`SELECT status, count(*) FROM`), source, text(`WHERE`), filter(query), text(`GROUP BY status`))
		rows, err := tx.QueryContext(ctx, count.sql, count.args...)
		if err != nil {
			return err
		}
		_, err = collect(ctx, rows, 0, func() (status checkpoint.Status, err error) {
			var n int
			err = rows.Scan(&status, &n)
			counts[status] = n
			return status, err
		})
		return err
	})
	if err != nil {
		return nil, s.describe(misfit(err))
	}
	return counts, nil
}

// A clause is some SQL and the values of its parameters.
type clause struct {
	sql  string
	args []any
}

func text(sql string, args ...any) clause { return clause{sql, args} }

func join(separator string, clauses ...clause) clause {
	var texts []string
	var args []any
	for _, c := range clauses {
		texts, args = append(texts, c.sql), append(args, c.args...)
	}
	return clause{strings.Join(texts, separator), args}
}

// among is a subquery of the names. They travel as one parameter, and in hex so
// that JSON can hold any bytes.
func among(names []string) clause {
	encoded := make([]string, len(names))
	for i, name := range names {
		encoded[i] = `"` + hex.EncodeToString([]byte(name)) + `"`
	}
	return text(`(SELECT CAST(unhex(value) AS TEXT) FROM json_each(?))`, "["+strings.Join(encoded, ",")+"]")
}

func listStatement(ctx context.Context, tx *sql.Tx, q checkpoint.Query) (clause, error) {
	source, err := chooseSource(ctx, tx, q, orderedSource(q))
	if err != nil {
		return clause{}, err
	}
	limit := q.Limit
	if limit <= 0 {
		limit = -1
	}
	paging := fmt.Sprintf(`ORDER BY %s LIMIT %d OFFSET %d`, orderBy(q), limit, max(q.Offset, 0))
	return join(" ", text(`SELECT `+threadColumns+` FROM`), source, text(`WHERE`), filter(q), text(paging)), nil
}

// filter is the condition that a thread matches q, and comes after q.After.
func filter(q checkpoint.Query) clause {
	var all []clause
	switch {
	case !q.DueBy.IsZero():
		all = append(all, text(`due <= ? AND expires <= ?`, q.DueBy.UnixMicro(), time.Now().UnixMicro()))
	case q.All:
		all = append(all, text(`TRUE`))
	default:
		all = append(all, text(`status != ''`))
	}
	if q.Prefix != "" || q.After != "" {
		all = append(all, idRange(q))
	}
	if q.Contains != "" {
		all = append(all, text(`instr(CAST(id AS BLOB), ?) > 0`, []byte(q.Contains)))
	}
	if len(q.IDs) > 0 {
		all = append(all, join(" ", text(`id IN`), among(q.IDs)))
	}
	if len(q.Graphs) > 0 {
		all = append(all, join(" ", text(`graph IN`), among(q.Graphs)))
	}
	if q.Status != "" {
		all = append(all, text(`status = ?`, string(q.Status)))
	}
	if !q.UpdatedBefore.IsZero() {
		all = append(all, updatedBefore(q))
	}
	for name, value := range q.Labels {
		if value == "" {
			all = append(all, text(`instr(labels, ?) = 0`, encodeLabel(name, "")))
		} else {
			all = append(all, text(`instr(labels || '&', ?) > 0`, encodeLabel(name, value)+"&"))
		}
	}
	if len(q.Holding) > 0 {
		all = append(all, holding(q.Holding))
	}
	return join(" AND ", all...)
}

// holding looks only at the index of keys, once for each range.
func holding(ranges []checkpoint.Range) clause {
	each := make([]clause, len(ranges))
	for i, r := range ranges {
		each[i] = text(`EXISTS (SELECT 1 FROM superstep_records r WHERE r.thread = num AND key >= ? AND key < ?)`, []byte(r.From), []byte(r.To))
	}
	return join("", text("("), join(" OR ", each...), text(")"))
}

func idRange(q checkpoint.Query) clause {
	from, to := q.IDRange()
	return text(`id >= ? AND id < ?`, from, to)
}

func updatedBefore(q checkpoint.Query) clause {
	roundedUp := q.UpdatedBefore.Add(time.Microsecond - 1).UnixMicro()
	if q.DueBy.IsZero() && !q.All {
		return text(`updated < ?`, roundedUp)
	}
	return text(`(updated < ? OR updated IS NULL)`, roundedUp) // it may have no status
}

func orderBy(q checkpoint.Query) string {
	up, down := " ASC", " DESC"
	if q.Reverse {
		up, down = down, up
	}
	switch {
	case q.Order == checkpoint.ByUpdated:
		return "updated" + down + ", id" + up
	case q.Order == checkpoint.ByCreated:
		return "created" + down + ", id" + up
	case q.Order == checkpoint.ByDue && q.DueBy.IsZero():
		return "due IS NULL" + up + ", due" + up + ", id" + up
	case q.Order == checkpoint.ByDue:
		return "due" + up + ", id" + up
	}
	return "id" + up
}
