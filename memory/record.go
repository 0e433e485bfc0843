package memory

import (
	"context"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"time"

	"github.com/superstep/superstep/checkpoint"
	"github.com/superstep/superstep/internal/effect"
	"github.com/superstep/superstep/memory/backend"
)

func inNode(ctx context.Context) bool { return ctx.Value(effect.Key{}) != nil }

// recorded calls do, unless an earlier attempt of the calling node has.
//
// Reads are recorded as well as writes, because calls are matched by their count.
// A node that read its own earlier write could take another path, and a new write
// would then be mistaken for one that is done. The subject keeps the counts of
// unrelated calls apart, so that a node's goroutines may run in any order.
func recorded[T any](ctx context.Context, verb, subject string, do func(context.Context) (T, error)) (T, error) {
	if !inNode(ctx) {
		return do(ctx)
	}
	digest := sha256.Sum256([]byte(subject))
	data, err := effect.Once(ctx, fmt.Sprintf("memory/%s/%x", verb, digest[:16]), func(ctx context.Context) ([]byte, error) {
		result, err := do(ctx)
		if err != nil {
			return nil, err
		}
		return json.Marshal(result)
	})
	if err != nil {
		var zero T
		return zero, err
	}
	return parseRecord[T](data)
}

func parseRecord[T any](data []byte) (T, error) {
	var result T
	err := json.Unmarshal(data, &result)
	if err != nil {
		return result, fmt.Errorf("%w: the record of an earlier call: %w", checkpoint.ErrFormat, err)
	}
	return result, nil
}

// An entry is an item before it has a type, in a form that JSON restores exactly.
type entry struct {
	ID      []byte    `json:"id"`
	Value   []byte    `json:"value"`
	Created time.Time `json:"created"`
	Updated time.Time `json:"updated"`
	Expires time.Time `json:"expires,omitzero"`
	Score   float64   `json:"score,omitzero"`
}

func entryOf(row backend.Row, score float64) entry {
	return entry{ID: []byte(row.ID), Value: row.Value, Created: row.Created, Updated: row.Updated, Expires: row.Expires, Score: score}
}
