package postgres

import (
	"context"
	"errors"

	"github.com/superstep/superstep/checkpoint"
)

// Post needs version 2 of the tables.
func (s *Store) Post(context.Context, string, checkpoint.Post) (checkpoint.Thread, error) {
	return checkpoint.Thread{}, errors.ErrUnsupported
}

// Count needs version 2 of the tables.
func (s *Store) Count(context.Context, checkpoint.Query) (map[checkpoint.Status]int, error) {
	return nil, errors.ErrUnsupported
}

// Notify implements [checkpoint.Store]. It does nothing.
func (s *Store) Notify(context.Context, ...checkpoint.Notice) error { return nil }

// Watch implements [checkpoint.Store]. It cannot hear other processes.
func (s *Store) Watch(context.Context, func(checkpoint.Notice)) error { return errors.ErrUnsupported }
