package memory

import "context"

// Reopen returns another store on the table of s.
func (s *Store) Reopen(opts ...Option) *Store { return newStore(s.table, opts) }

// Rows returns how many rows the table of s has, up to a page.
func (s *Store) Rows(ctx context.Context) (int, error) {
	all := everything()
	all.Limit = pageSize
	rows, err := s.table.Scan(ctx, all)
	return len(rows), err
}
