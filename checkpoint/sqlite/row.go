package sqlite

import (
	"database/sql"
	"errors"
	"fmt"
	"net/url"
	"strings"
	"time"

	"github.com/superstep/superstep/checkpoint"
)

const (
	threadColumns = `num, id, graph, status, created, updated, due, posts, labels, owner, expires`
	selectThread  = `SELECT ` + threadColumns + ` FROM superstep_threads WHERE id = ?`
)

// A row is a thread as superstep_threads holds it.
type row struct {
	checkpoint.Thread
	num     int64
	owner   string
	expires int64 // 0 once released
}

// findRow reads the result of selectThread.
func findRow(result *sql.Row) (row, error) {
	t, err := scanRow(result.Scan)
	if errors.Is(err, sql.ErrNoRows) {
		return t, checkpoint.ErrNotFound
	}
	return t, err
}

func scanRow(scan func(...any) error) (row, error) {
	var t row
	var created, updated, due sql.NullInt64
	var labels string
	err := scan(&t.num, &t.ID, &t.Graph, &t.Status, &created, &updated, &due, &t.Posts, &labels, &t.owner, &t.expires)
	if err != nil {
		return row{}, err
	}
	t.Created, t.Updated, t.Due = fromMicros(created), fromMicros(updated), fromMicros(due)
	t.Leased = time.Now().UnixMicro() < t.expires
	t.Labels, err = decodeLabels(labels)
	return t, err
}

// micros stores the zero time as NULL.
func micros(t time.Time) sql.NullInt64 {
	return sql.NullInt64{Int64: t.UnixMicro(), Valid: !t.IsZero()}
}

func fromMicros(n sql.NullInt64) time.Time {
	if !n.Valid {
		return time.Time{}
	}
	return time.UnixMicro(n.Int64).UTC()
}

// dueBy makes the thread due at that time at the latest, unless it is zero.
func (t *row) dueBy(due time.Time) {
	if t.Due.IsZero() || !due.IsZero() && due.Before(t.Due) {
		t.Due = fromMicros(micros(due))
	}
}

// encodeLabel writes "&name=value", escaped as in a URL. That holds any bytes, and
// SQL can find one label among several by searching the text.
func encodeLabel(name, value string) string {
	return "&" + url.QueryEscape(name) + "=" + url.QueryEscape(value)
}

func encodeLabels(labels map[string]string) string {
	var text strings.Builder
	for name, value := range labels {
		text.WriteString(encodeLabel(name, value))
	}
	return text.String()
}

func decodeLabels(text string) (map[string]string, error) {
	if text == "" {
		return nil, nil
	}
	values, err := url.ParseQuery(text)
	if err != nil {
		return nil, fmt.Errorf("%w: a thread's labels are damaged: %w", checkpoint.ErrFormat, err)
	}
	labels := make(map[string]string, len(values))
	for name := range values {
		labels[name] = values.Get(name)
	}
	return labels, nil
}
