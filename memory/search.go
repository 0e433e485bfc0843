package memory

import (
	"cmp"
	"context"
	"fmt"
	"math"
	"slices"
	"strings"
	"time"
	"unicode"

	"github.com/superstep/superstep/internal/codec"
	"github.com/superstep/superstep/memory/backend"
)

// A Query selects a page of items. They come in order of namespace and key, or best
// first if there is a Text.
type Query struct {
	// Filter, if set, is what an item's fields must hold.
	Filter Filter
	// Text, if set, orders the items by how near their meaning is to it. In a store
	// with no embedder, they go by how many of its words they contain.
	Text string
	// Nested takes in the namespaces under this one, too.
	Nested bool

	Offset int // how many items to skip
	Limit  int // the most to return; 0 for all
}

// pageEnd returns how many results there are up to the end of a page.
func pageEnd(offset, limit int) int {
	const all = math.MaxInt / 2 // it can be doubled
	if limit == 0 || limit > all-offset {
		return all
	}
	return offset + limit
}

func page[T any](results []T, offset, limit int) []T {
	results = results[:min(len(results), pageEnd(offset, limit))]
	return results[min(len(results), offset):]
}

// A search is one query under way.
type search struct {
	*shared
	rows   backend.Range
	filter predicate // nil for none
	want   int       // how many of the first or best items to find
	at     time.Time
}

func (s *Store) search(ctx context.Context, namespace []string, q Query, of *codec.Schema) ([]entry, error) {
	if min(q.Offset, q.Limit) < 0 {
		return nil, fmt.Errorf("%w query: Offset or Limit is negative", ErrInvalid)
	}
	space, err := s.space(namespace)
	if err != nil {
		return nil, err
	}
	filter, filterText, err := q.Filter.compile(of)
	if err != nil {
		return nil, fmt.Errorf("%w filter: %w", ErrInvalid, err)
	}
	under := search{shared: s.shared, rows: space.own(), filter: filter, want: pageEnd(q.Offset, q.Limit), at: now()}
	if q.Nested {
		under.rows = space.nested()
	}
	subject := fmt.Sprintf("%q %q %q %t %d %d", space, filterText, q.Text, q.Nested, q.Offset, q.Limit)
	return recorded(ctx, "search", subject, func(ctx context.Context) ([]entry, error) {
		found, err := under.run(ctx, q.Text)
		return page(found, q.Offset, q.Limit), err
	})
}

func (s search) run(ctx context.Context, text string) ([]entry, error) {
	switch {
	case strings.TrimSpace(text) == "":
		return s.first(ctx)
	case s.meaning == nil:
		return s.best(ctx, byWords(text))
	}
	vectors, err := s.meaning.vectors(ctx, []string{text})
	if err != nil {
		return nil, err
	}
	vector := vectors[0]
	if vector == nil {
		return s.first(ctx)
	}
	ranker, ranks := s.table.(backend.Ranker)
	if ranks {
		found, complete, err := s.nearest(ctx, ranker, vector)
		if complete || err != nil {
			return found, err
		}
	}
	s.rows.Vectors = true
	return s.best(ctx, s.byMeaning(ctx, vector))
}

// passes reports whether a row is one of the items searched for.
func (s search) passes(row backend.Row) bool {
	if row.Expired(s.at) {
		return false
	}
	if s.filter == nil {
		return true
	}
	value, _ := generic(jsonOf(row.Value)) // what is damaged has no fields
	return s.filter(value)
}

// first finds items in order of ID.
func (s search) first(ctx context.Context) ([]entry, error) {
	var found []entry
	for rows, err := range pages(ctx, s.table, s.rows) {
		if err != nil {
			return nil, err
		}
		for _, row := range rows {
			if s.passes(row) {
				found = append(found, entryOf(row, 0))
			}
		}
		if len(found) >= s.want {
			break
		}
	}
	return found, nil
}

// nearest lets the table rank its rows, asking for more until enough of them pass.
// It gives up if the table cannot rank one that passes.
func (s search) nearest(ctx context.Context, ranker backend.Ranker, vector []float32) (found []entry, complete bool, err error) {
	// Each round compares every vector, so there should be few rounds.
	const growth = 32
	r := s.rows
	r.Limit = s.want
	if s.filter != nil {
		r.Limit = max(s.want, pageSize)
	}
	for {
		matches, err := ranker.Nearest(ctx, r, s.meaning.model, vector)
		if err != nil {
			return nil, false, err
		}
		found = found[:0]
		for _, m := range matches {
			if !s.passes(m.Row) {
				continue
			}
			if m.Unranked {
				return nil, false, nil
			}
			found = append(found, entryOf(m.Row, min(m.Score, 1)))
		}
		if len(found) >= s.want || len(matches) < r.Limit {
			return found, true, nil
		}
		r.Limit = growth * min(r.Limit, math.MaxInt/growth)
	}
}

// A scorer returns a score for each row.
type scorer func([]backend.Row) ([]float64, error)

// best scores every item in Go. It holds little more than the ones that are wanted.
func (s search) best(ctx context.Context, score scorer) ([]entry, error) {
	var found []entry
	keepBest := func() {
		slices.SortFunc(found, func(a, b entry) int {
			return cmp.Or(cmp.Compare(b.Score, a.Score), slices.Compare(a.ID, b.ID))
		})
		found = found[:min(len(found), s.want)]
	}
	for rows, err := range pages(ctx, s.table, s.rows) {
		if err != nil {
			return nil, err
		}
		rows = slices.DeleteFunc(rows, func(row backend.Row) bool { return !s.passes(row) })
		scores, err := score(rows)
		if err != nil {
			return nil, err
		}
		for i, row := range rows {
			found = append(found, entryOf(row, scores[i]))
			if len(found) >= 2*s.want {
				keepBest()
			}
		}
	}
	keepBest()
	return found, nil
}

// byMeaning scores rows by the cosine of their vectors with the query's. It embeds
// those that have no comparable vector, and stores them for the next search.
func (s search) byMeaning(ctx context.Context, query []float32) scorer {
	fits := func(vector []float32) bool { return vector == nil || len(vector) == len(query) }
	return func(rows []backend.Row) ([]float64, error) {
		scores := make([]float64, len(rows))
		var stale []int
		var texts []string
		for i, row := range rows {
			if row.Model == s.meaning.model && fits(row.Vector) {
				scores[i] = min(dot(row.Vector, query), 1)
				continue
			}
			stale = append(stale, i)
			texts = append(texts, s.meaning.text(row.Value))
		}
		vectors, err := s.meaning.vectors(ctx, texts)
		if err != nil {
			return nil, err
		}
		embedded := make([]backend.Row, len(stale))
		for j, i := range stale {
			if !fits(vectors[j]) {
				return nil, fmt.Errorf("the embedder returned vectors of both %d and %d numbers", len(query), len(vectors[j]))
			}
			scores[i] = min(dot(vectors[j], query), 1)
			embedded[j] = rows[i]
			embedded[j].Model, embedded[j].Vector = s.meaning.model, vectors[j]
		}
		_, err = refresh(ctx, s.table, embedded) // after a conflict, the next search tries again
		return scores, err
	}
}

// byWords scores rows by the share of the query's words that their text contains.
func byWords(query string) scorer {
	const maxWords = 100
	words := strings.FieldsFunc(strings.ToLower(query), func(r rune) bool { return unicode.IsSpace(r) || unicode.IsPunct(r) })
	words = words[:min(len(words), maxWords)]
	return func(rows []backend.Row) ([]float64, error) {
		scores := make([]float64, len(rows))
		for i, row := range rows {
			text := strings.ToLower(textOf(row.Value, nil))
			contained := 0
			for _, word := range words {
				if strings.Contains(text, word) {
					contained++
				}
			}
			scores[i] = float64(contained) / float64(max(len(words), 1))
		}
		return scores, nil
	}
}
