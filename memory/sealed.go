package memory

import (
	"context"

	"github.com/superstep/superstep/checkpoint/encrypted"
	"github.com/superstep/superstep/memory/backend"
	"github.com/superstep/superstep/memory/internal/pack"
)

// sealed is a table whose rows are encrypted. A row's vector gives its text away,
// so that is encrypted too, and the table cannot rank.
type sealed struct {
	backend.Table
	cipher *encrypted.Cipher
}

func (s sealed) Scan(ctx context.Context, r backend.Range) ([]backend.Row, error) {
	rows, err := s.Table.Scan(ctx, r)
	if err != nil {
		return nil, err
	}
	for i, row := range rows {
		rows[i], err = s.open(row, r.Vectors)
		if err != nil {
			return nil, err
		}
	}
	return rows, nil
}

func (s sealed) open(row backend.Row, wantVector bool) (backend.Row, error) {
	data, err := s.cipher.Open(row.ID, row.Value)
	if err != nil || !encrypted.IsSealed(row.Value) {
		return row, err
	}
	opened, err := pack.ParseRow(row.ID, data, wantVector)
	opened.Version = row.Version // it is the table's own that a swap must match
	return opened, err
}

func (s sealed) Swap(ctx context.Context, changes ...backend.Change) error {
	return s.Table.Swap(ctx, s.seal(changes)...)
}

func (s sealed) Delete(ctx context.Context, from, to string, changes ...backend.Change) error {
	return s.Table.Delete(ctx, from, to, s.seal(changes)...)
}

func (s sealed) seal(changes []backend.Change) []backend.Change {
	if !s.cipher.Encrypts() {
		return changes
	}
	hidden := make([]backend.Change, len(changes))
	for i, change := range changes {
		change.Row.Value = s.cipher.Seal(change.Row.ID, pack.Row(change.Row))
		change.Row.Model, change.Row.Vector = "", nil
		hidden[i] = change
	}
	return hidden
}

// rewrite brings every row under the current key.
func (s sealed) rewrite(ctx context.Context) error {
	all := everything()
	all.Vectors = true
	for rows, err := range pages(ctx, s.Table, all) {
		if err != nil {
			return err
		}
		err = s.rewritePage(ctx, rows)
		if err != nil {
			return err
		}
	}
	return nil
}

func (s sealed) rewritePage(ctx context.Context, stored []backend.Row) error {
	for {
		var stale []backend.Row
		for _, row := range stored {
			if s.cipher.Current(row.Value) {
				continue
			}
			opened, err := s.open(row, true)
			if err != nil {
				return err
			}
			stale = append(stale, opened)
		}
		done, err := refresh(ctx, s, stale)
		if done || err != nil {
			return err
		}
		// Whoever came between wrote under the current key, so fewer rows are left.
		// Rows that are new since must not push the last of these off the page.
		rest := backend.Range{From: stale[0].ID, To: after(stale[len(stale)-1].ID), Vectors: true}
		stored = nil
		for rows, err := range pages(ctx, s.Table, rest) {
			if err != nil {
				return err
			}
			stored = append(stored, rows...)
		}
	}
}
