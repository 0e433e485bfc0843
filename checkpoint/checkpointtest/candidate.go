package checkpointtest

import (
	"context"
	"errors"
	"fmt"
	"reflect"

	"github.com/superstep/superstep/checkpoint"
)

// A Candidate has the first five methods of [checkpoint.Store], so that [Check]
// can tell a store that is not finished what it lacks.
type Candidate interface {
	Acquire(ctx context.Context, lease checkpoint.Lease, create bool) (previous string, err error)
	Commit(ctx context.Context, lease checkpoint.Lease, batch checkpoint.Batch) error
	Read(ctx context.Context, thread string, ranges ...checkpoint.Range) (checkpoint.Thread, [][]checkpoint.Record, error)
	List(ctx context.Context, query checkpoint.Query) ([]checkpoint.Thread, error)
	Delete(ctx context.Context, lease checkpoint.Lease) error
}

// lacking returns an error for each method of checkpoint.Store that store lacks.
func lacking(store Candidate) (lacks []error) {
	for want := range reflect.TypeFor[checkpoint.Store]().Methods() {
		got := reflect.ValueOf(store).MethodByName(want.Name)
		if !got.IsValid() || got.Type() != want.Type {
			lacks = append(lacks, fmt.Errorf("the store lacks the method %s, a %v", want.Name, want.Type))
		}
	}
	return lacks
}

// unfinished lets the rules that need only a Candidate be tried. Any other rule
// fails when it calls one of these methods.
type unfinished struct{ Candidate }

var errUnfinished = errors.New("not tried, until the store has every method")

func (unfinished) Post(context.Context, string, checkpoint.Post) (checkpoint.Thread, error) {
	panic(fault{errUnfinished})
}

func (unfinished) Count(context.Context, checkpoint.Query) (map[checkpoint.Status]int, error) {
	panic(fault{errUnfinished})
}

func (unfinished) Notify(context.Context, ...checkpoint.Notice) error { panic(fault{errUnfinished}) }

func (unfinished) Watch(context.Context, func(checkpoint.Notice)) error { panic(fault{errUnfinished}) }
