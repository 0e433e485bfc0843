package agent

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"strconv"
	"sync"

	"github.com/superstep/superstep/graph"
	"github.com/superstep/superstep/hitl"
)

// A turn is a reply as it is recorded. The request is not: it follows from the
// state and the turns before.
type turn struct {
	Message Message `json:"message"`
	// Objection is why the reply was sent back. It is kept because it depends on the
	// budget at the time.
	Objection string `json:"objection,omitzero"`
	// InputSize is the loop's size at the request, and InputTokens the provider's count.
	InputSize   int `json:"input_size,omitzero"`
	InputTokens int `json:"input_tokens,omitzero"`
}

// records says where one Run keeps its turns.
type records struct {
	key    string // the caller's
	id     string // the same for every attempt, and like no other Run's
	nested bool   // in a tool call
}

// A callScope is in the context of one attempt at a tool call.
type callScope struct {
	call hitl.Call
	task string
	keys sync.Map // of the Runs inside it
}

type callScopeKey struct{}

// CurrentCall returns the call that a tool's ctx was given to, and whether there
// is one. Its Key is the same for every attempt, so it serves as an idempotency key.
func CurrentCall(ctx context.Context) (hitl.Call, bool) {
	task, _ := graph.Current(ctx)
	if scope := scopeIn(ctx, task); scope != nil {
		return scope.call, true
	}
	return hitl.Call{}, false
}

func scopeIn(ctx context.Context, task graph.Task) *callScope {
	if scope, ok := ctx.Value(callScopeKey{}).(*callScope); ok && scope.task == task.Key {
		return scope
	}
	return nil
}

// openRecords refuses a key that is in use, under which a Run would be given the
// replies to another's prompt.
func openRecords(ctx context.Context, key string) (r records, err error) {
	task, _ := graph.Current(ctx)
	if task.Node == "" {
		return r, misuse(errors.New("it needs the context of a running node; in a test, run the node with package graphtest"))
	}
	owner := task.Key
	if scope := scopeIn(ctx, task); scope != nil {
		owner, r.nested = scope.call.Key, true
		if _, used := scope.keys.LoadOrStore(key, true); used {
			return r, misuse(fmt.Errorf("the key %q is used twice; give each Run its own", key))
		}
	} else if _, err := graph.Once(ctx, "agent/"+key, func(context.Context) (bool, error) { return true, nil }); err != nil {
		return r, err
	}
	r.key, r.id = key, fmt.Sprintf("%.10x", sha256.Sum256([]byte(owner+"/"+key)))
	return r, nil
}

func (r records) turnKey(number int) string { return "agent/" + r.id + "/" + strconv.Itoa(number) }

// entry is the run's inside a tool call, since a duplicate in another task may be
// the one to finish that call.
func (r records) entry(number int) graph.Entry[turn] {
	if r.nested {
		return graph.RunEntry[turn](r.turnKey(number))
	}
	return graph.TaskEntry[turn](r.turnKey(number))
}

func (r records) load(ctx context.Context, number int) (t turn, found bool, err error) {
	err = graph.Journal(ctx, func(tx *graph.Tx) error { t, found = r.entry(number).Get(tx); return nil })
	return t, found, err
}
