package hitl

import (
	"fmt"

	"github.com/superstep/superstep/graph"
	"github.com/superstep/superstep/internal/clone"
	"github.com/superstep/superstep/internal/codec"
)

// resultOf returns e as a result that shares nothing with it.
func resultOf[R any](e *entry) (Result[R], error) {
	result := Result[R]{Record: clone.Of(e.Record)}
	if e.Value == nil {
		return result, nil
	}
	if err := codec.Decode(codec.Join(e.Value, e.Mends), &result.Value); err != nil {
		return result, graph.Permanent(fmt.Errorf("%w: the result of %q was recorded as another type: %w", graph.ErrGraphChanged, e.Name, err))
	}
	return result, nil
}

// An unstorable is Run's error for a call that is Unstored, made from its record.
type unstorable string

func (u unstorable) Error() string { return string(u) }
func (u unstorable) Unwrap() error { return graph.ErrUnstorable }

// An encodeFailure marks an attempt whose own result could not be stored. It never
// leaves the batch, so that of a gate inside Do is not taken for it.
type encodeFailure struct{ error }

// encodeResult returns the stored form of a result. It outlasts a panic in the
// result's marshaler, since by then the call is known to have had its effect.
func encodeResult(t *codec.Type, ptr any) (stored []byte, err error) {
	defer func() {
		v := recover()
		if v != nil {
			err = encodeFailure{fmt.Errorf("it ran, but its result %w: marshalling it panicked: %v", graph.ErrUnstorable, v)}
		}
	}()
	stored, err = t.Encode(ptr)
	if err != nil {
		return nil, encodeFailure{fmt.Errorf("it ran, but its result %w", err)}
	}
	return stored, nil
}
