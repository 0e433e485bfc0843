package server

import (
	"cmp"
	"errors"
	"iter"

	"github.com/superstep/superstep/checkpoint"
)

// maxScan is the most threads that a search looks into, for what the store cannot filter by.
const maxScan = 10_000

type threadQuery struct {
	Metadata  metadata `json:"metadata"`
	Values    metadata `json:"values"`
	IDs       []string `json:"ids"`
	Status    string   `json:"status"`
	SortBy    string   `json:"sort_by"`
	SortOrder string   `json:"sort_order"`
	page
}

func readThreadQuery(c *call) (q threadQuery, _ error) {
	if err := c.decode(&q); err != nil {
		return q, err
	}
	if len(q.IDs) > maxPage {
		return q, invalid("ids may list at most %d threads", maxPage)
	}
	for _, id := range q.IDs {
		if err := checkThreadID(id); err != nil {
			return q, err
		}
	}
	return q, cmp.Or(
		q.check(),
		checkpoint.CheckLabels(q.Metadata.labels()),
		q.Values.checkFilter("values"),
		q.Metadata.checkFilter("metadata"),
		oneOf("status", q.Status, threadIdle, threadBusy, threadInterrupted, threadError),
		oneOf("sort_by", q.SortBy, "thread_id", "created_at", "updated_at", "state_updated_at"),
		oneOf("sort_order", q.SortOrder, "asc", "desc"),
	)
}

// looksInside reports whether q asks for more than the store can filter by.
func (q threadQuery) looksInside() bool {
	_, nested := q.Metadata.split()
	return q.Status != "" || len(q.Values) > 0 || len(nested) > 0
}

// storeQuery returns the part of q that the store can answer, confined to the user's
// threads. It reports false if no thread can match.
func storeQuery(c *call, q threadQuery) (checkpoint.Query, bool) {
	exact, _ := q.Metadata.split()
	query := checkpoint.Query{IDs: q.IDs, Labels: exact.labels(), Graphs: append([]string{""}, c.graphs...)}
	query.Labels[temporaryLabel] = ""
	if !c.user.has(AllThreads) {
		query.Labels[OwnerLabel] = c.user.ID
	}
	var only *assistant
	for _, key := range []string{graphKey, assistantKey} {
		if q.Metadata[key] == nil {
			continue
		}
		a := c.findAssistant(q.Metadata.text(key))
		if a == nil || only != nil && a != only {
			return query, false
		}
		only = a
		query.Graphs = []string{a.graph.Name()}
	}
	switch q.SortBy {
	case "thread_id":
		query.Order, query.Reverse = checkpoint.ByID, q.SortOrder != "asc"
	case "", "created_at":
		query.Order, query.Reverse = checkpoint.ByCreated, q.SortOrder == "asc"
	default:
		query.Order, query.Reverse = checkpoint.ByUpdated, q.SortOrder == "asc"
	}
	switch q.Status {
	case threadInterrupted:
		query.Status = checkpoint.Paused
	case threadError:
		query.Status = checkpoint.Failed
	}
	return query, true
}

// matchThreads visits the threads that pass both the store's query and the rest of q.
func matchThreads(c *call, query checkpoint.Query, q threadQuery) iter.Seq2[shownThread, error] {
	return func(yield func(shownThread, error) bool) {
		listed, err := c.runner.Store().List(c.ctx, query)
		if err != nil {
			yield(shownThread{}, err)
			return
		}
		_, nested := q.Metadata.split()
		for i, stored := range listed {
			if i == maxScan {
				yield(shownThread{}, invalid("a search by status, values or nested metadata looks at %d threads at most; narrow it by plain metadata", maxScan))
				return
			}
			t := c.threadOf(stored)
			if !metadataOf(t).contains(nested) {
				continue
			}
			shown, err := t.show(c.ctx)
			switch {
			case errors.Is(err, checkpoint.ErrNotFound): // deleted since it was listed
				continue
			case err != nil && c.ctx.Err() == nil:
				// One thread that cannot be read must not take away the user's whole list.
				c.log.ErrorContext(c.ctx, "thread cannot be read", "thread", stored.ID, "error", err)
				shown, err = showBareThread(t), nil
				shown.Status = threadError
			}
			passes := cmp.Or(q.Status, shown.Status) == shown.Status && metadata(shown.Values).contains(q.Values)
			if (passes || err != nil) && !yield(shown, err) {
				return
			}
		}
	}
}

func searchThreads(c *call) error {
	q, err := readThreadQuery(c)
	if err != nil {
		return err
	}
	found := []shownThread{}
	query, possible := storeQuery(c, q)
	if !possible {
		return c.reply(found)
	}
	skip := 0
	query.Offset, query.Limit = q.Offset, q.Limit
	if q.looksInside() {
		skip, query.Offset, query.Limit = q.Offset, 0, maxScan+1
	}
	for shown, err := range matchThreads(c, query, q) {
		if err != nil {
			return err
		}
		if skip > 0 {
			skip--
			continue
		}
		found = append(found, shown)
		if len(found) == q.Limit {
			break
		}
	}
	return c.reply(found)
}

func countThreads(c *call) error {
	q, err := readThreadQuery(c)
	if err != nil {
		return err
	}
	total := 0
	query, possible := storeQuery(c, q)
	switch {
	case !possible:
	case q.looksInside():
		query.Limit = maxScan + 1
		for _, err := range matchThreads(c, query, q) {
			if err != nil {
				return err
			}
			total++
		}
	default:
		counts, err := c.runner.Store().Count(c.ctx, query)
		if err != nil {
			return err
		}
		for _, n := range counts {
			total += n
		}
	}
	return c.reply(total)
}
