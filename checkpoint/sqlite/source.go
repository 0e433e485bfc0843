package sqlite

import (
	"context"
	"database/sql"
	"fmt"

	"github.com/superstep/superstep/checkpoint"
)

// SQLite has no statistics unless the host gathers them, and without them it may
// sort a million threads for one page. So a query names the index to go by.
var (
	byID       = indexed("sqlite_autoindex_superstep_threads_1")
	byStatus   = indexed("superstep_threads_status")
	byUpdated  = indexed("superstep_threads_updated")
	byCreated  = indexed("superstep_threads_created")
	byDue      = indexed("superstep_threads_due")
	byGraphDue = indexed("superstep_threads_graph_due")
)

func indexed(index string) clause { return text(`superstep_threads INDEXED BY ` + index) }

// orderedSource returns the index that has the threads in the query's order.
func orderedSource(q checkpoint.Query) clause {
	switch {
	case q.Order == checkpoint.ByUpdated:
		return byUpdated
	case q.Order == checkpoint.ByCreated:
		return byCreated
	case q.Status != "":
		return byStatus
	}
	return byID
}

// few is how many threads are quicker to sort than to come across in order.
const few = 2000

// A shortcut is an index of the threads that pass one of a query's filters.
type shortcut struct {
	source  clause
	entries clause // a table and a condition, to count them without reading a thread
}

func shortcuts(q checkpoint.Query) []shortcut {
	var all []shortcut
	for name, value := range q.Labels {
		if value != "" {
			label := encodeLabel(name, value)
			all = append(all, shortcut{
				text(`superstep_labels CROSS JOIN superstep_threads NOT INDEXED ON label = ? AND num = thread`, label),
				text(`superstep_labels WHERE label = ?`, label),
			})
		}
	}
	if q.Status != "" {
		all = append(all, shortcut{byStatus, join(" ", byStatus, text(`WHERE status = ? AND`, string(q.Status)), idRange(q))})
	} else if q.Prefix != "" {
		all = append(all, shortcut{byID, join(" WHERE ", byID, idRange(q))})
	}
	return all
}

// chooseSource returns where to look for the query's threads: the index of a
// filter that few of them pass, or else the usual one.
func chooseSource(ctx context.Context, tx *sql.Tx, q checkpoint.Query, usual clause) (clause, error) {
	switch {
	case len(q.IDs) > 0:
		return byID, nil
	case !q.DueBy.IsZero() && len(q.Graphs) > 0:
		return byGraphDue, nil
	case !q.DueBy.IsZero():
		return byDue, nil
	case q.All: // some of the other indexes leave out threads with no status
		return byID, nil
	}
	all := shortcuts(q)
	for _, s := range all {
		if s.source.sql == usual.sql {
			continue
		}
		var n int
		count := fmt.Sprintf(`SELECT count(*) FROM (SELECT 1 FROM %s LIMIT %d)`, s.entries.sql, few)
		err := tx.QueryRowContext(ctx, count, s.entries.args...).Scan(&n)
		if n < few || err != nil {
			return s.source, err
		}
	}
	if q.Limit <= 0 && len(all) > 0 { // there is no stopping early, so the order is no help
		return all[0].source, nil
	}
	return usual, nil
}
