package encrypted

import (
	"context"
	"maps"
	"slices"

	"github.com/superstep/superstep/checkpoint"
)

// List implements [checkpoint.Store].
func (s *Store) List(ctx context.Context, query checkpoint.Query) ([]checkpoint.Thread, error) {
	labeler := s.labeler()
	query, rest := labeler.split(query)
	stored, err := s.listMatching(ctx, query, rest)
	if err != nil {
		return nil, err
	}
	threads := slices.Clone(stored)
	for i := range threads {
		threads[i], err = labeler.open(threads[i])
		if err != nil {
			return nil, describe(err)
		}
	}
	return threads, nil
}

// Count implements [checkpoint.Store].
func (s *Store) Count(ctx context.Context, query checkpoint.Query) (map[checkpoint.Status]int, error) {
	query, rest := s.labeler().split(query)
	if len(rest) == 0 {
		return s.countStored(ctx, query)
	}
	query.After, query.Offset, query.Limit = "", 0, 0
	threads, err := s.listMatching(ctx, query, rest)
	if err != nil {
		return nil, err
	}
	counts := map[checkpoint.Status]int{}
	for _, thread := range threads {
		counts[thread.Status]++
	}
	return counts, nil
}

// listMatching is listStored with one more filter. It asks for ever longer lists and
// not for the next page, since threads that move between pages would be missed.
func (s *Store) listMatching(ctx context.Context, query checkpoint.Query, filter labelFilter) ([]checkpoint.Thread, error) {
	if len(filter) == 0 {
		return s.listStored(ctx, query)
	}
	wider := query
	wider.Offset = 0
	if query.Limit > 0 {
		wider.Limit = pageSize
	}
	for {
		threads, err := s.listStored(ctx, wider)
		if err != nil {
			return nil, err
		}
		page := pageOf(slices.DeleteFunc(slices.Clone(threads), filter.rejects), query)
		if query.Limit <= 0 || len(page) == query.Limit || len(threads) < wider.Limit {
			return page, nil
		}
		wider.Limit *= 4
	}
}

// pageOf applies the query's Offset and Limit.
func pageOf(threads []checkpoint.Thread, query checkpoint.Query) []checkpoint.Thread {
	threads = threads[min(len(threads), max(query.Offset, 0)):]
	if query.Limit > 0 {
		threads = threads[:min(len(threads), query.Limit)]
	}
	return threads
}

// listStored lists threads as they are stored, without the register.
func (s *Store) listStored(ctx context.Context, query checkpoint.Query) ([]checkpoint.Thread, error) {
	if !query.All { // only then can the register be among them
		return s.inner.List(ctx, query)
	}
	wider := query
	wider.Offset = 0
	if query.Limit > 0 {
		wider.Limit = query.Offset + query.Limit + 1
	}
	threads, err := s.inner.List(ctx, wider)
	threads = slices.DeleteFunc(slices.Clone(threads), func(t checkpoint.Thread) bool { return t.ID == registerThread })
	return pageOf(threads, query), err
}

// countStored counts what listStored lists.
func (s *Store) countStored(ctx context.Context, query checkpoint.Query) (map[checkpoint.Status]int, error) {
	counts, err := s.inner.Count(ctx, query)
	if err != nil || !query.All || len(query.IDs) > 0 && !slices.Contains(query.IDs, registerThread) {
		return counts, err
	}
	query.IDs = []string{registerThread}
	register, err := s.inner.Count(ctx, query)
	if err != nil {
		return nil, err
	}
	counts = maps.Clone(counts)
	for status, n := range register {
		counts[status] -= n
	}
	maps.DeleteFunc(counts, func(_ checkpoint.Status, n int) bool { return n <= 0 })
	return counts, nil
}
