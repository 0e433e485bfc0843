package agent

import (
	"cmp"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"sync"
	"time"

	"github.com/superstep/superstep/graph"
	"github.com/superstep/superstep/hitl"
)

// A turn is a reply as it is recorded for the loop to replay. What the model was
// told is in the log: see [Turns].
type turn struct {
	Message Message `json:"message"`
	// Objection is why the reply was sent back. It is kept because it depends on the
	// budget at the time.
	Objection string `json:"objection,omitzero"`
	// Withheld names the tools that BeforeModel took out of the request.
	Withheld []string `json:"withheld,omitzero"`
	inputCount
}

// An inputCount compares our bound on a request's tokens with the provider's count.
type inputCount struct {
	InputSize   int `json:"input_size,omitzero"`
	InputTokens int `json:"input_tokens,omitzero"`
}

// records says where one Run keeps its turns.
type records struct {
	id     string // the same for every attempt, and like no other Run's
	nested bool   // it runs directly in a tool call
}

// A callScope is in the context of one attempt at a tool call, and in that of any
// graph which the tool calls.
type callScope struct {
	call  hitl.Call
	task  string
	outer *callScope // of the call around it, if any
	// stoppable means that this call and all around it may run again from the top.
	stoppable bool
	keys      sync.Map // of the Runs inside it
}

type callScopeKey struct{}

// CurrentCall returns the call that a tool's ctx was given to, and whether there
// is one. Its Key is the same for every attempt, so it serves as an idempotency key.
func CurrentCall(ctx context.Context) (hitl.Call, bool) {
	task, _ := graph.Current(ctx)
	scope := enclosingCall(ctx)
	if scope == nil || scope.task != task.Key {
		return hitl.Call{}, false
	}
	return scope.call, true
}

// enclosingCall returns the innermost tool call around ctx, or nil.
func enclosingCall(ctx context.Context) *callScope {
	scope, _ := ctx.Value(callScopeKey{}).(*callScope)
	return scope
}

// stoppable reports whether work under ctx can end early and be resumed, with no
// call left for a person to rule on.
func stoppable(ctx context.Context) bool {
	scope := enclosingCall(ctx)
	return scope == nil || scope.stoppable
}

// openRecords refuses a key that is in use, under which a Run would be given the
// replies to another's prompt.
func openRecords(ctx context.Context, task graph.Task, key string) (records, error) {
	if task.Node == "" {
		return records{}, misuse(errors.New("it needs the context of a running node; in a test, run the node with package graphtest"))
	}
	scope := enclosingCall(ctx)
	if scope == nil || scope.task != task.Key {
		_, err := graph.Once(ctx, "agent/"+key, func(context.Context) (bool, error) { return true, nil })
		return records{id: digest(task.Key + "/" + key)}, err
	}
	if _, used := scope.keys.LoadOrStore(key, true); used {
		return records{}, misuse(fmt.Errorf("the key %q is used twice; give each Run its own", key))
	}
	return records{id: digest(scope.call.Key + "/" + key), nested: true}, nil
}

func digest(text string) string { return fmt.Sprintf("%.10x", sha256.Sum256([]byte(text))) }

// now returns the time as it comes back from a store.
func now() time.Time { return time.Now().UTC() }

// messageID returns the ID of the Run's nth message, from 1.
func (r records) messageID(n int) string { return r.id + "-" + strconv.Itoa(n) }

func (r records) turnKey(number int) string { return "agent/" + r.id + "/" + strconv.Itoa(number) }

func (r records) turnEntry(number int) graph.Entry[turn] {
	return entryIn[turn](r, r.turnKey(number))
}

// endEntry holds the time by which all the calls of a turn had ended.
func (r records) endEntry(number int) graph.Entry[time.Time] {
	return entryIn[time.Time](r, r.turnKey(number)+"/end")
}

// entryIn returns an entry of the task's. Inside a tool call it is the run's, since
// a duplicate in another task may be the one to finish that call.
func entryIn[T any](r records, key string) graph.Entry[T] {
	if r.nested {
		return graph.RunEntry[T](key)
	}
	return graph.TaskEntry[T](key)
}

// filesEntry holds the files of a call's result. The gate records its text.
func filesEntry(callKey string) graph.Entry[[]File] {
	return graph.RunEntry[[]File]("agent/files/" + callKey)
}

// insideEntry has the tools that agents inside a call have run with success, in order of name.
func insideEntry(callKey string) graph.Entry[[]string] {
	return graph.RunEntry[[]string]("agent/inside/" + callKey)
}

// noteInside adds a tool to that entry of s, which may be nil, and of each call around it.
func (s *callScope) noteInside(tx *graph.Tx, tool string) {
	for ; s != nil; s = s.outer {
		entry := insideEntry(s.call.Key)
		names, _ := entry.Get(tx)
		if at, found := slices.BinarySearch(names, tool); !found {
			entry.Put(tx, slices.Insert(names, at, tool))
		}
	}
}

// ranInside returns what to add to the result of a call that has not succeeded, so that
// the model does not have a sub-agent's work done twice.
func ranInside(tx *graph.Tx, c hitl.Record) string {
	if c.Attempts == 0 && c.DuplicateOf == "" {
		return ""
	}
	names, found := insideEntry(cmp.Or(c.DuplicateOf, c.Key)).Get(tx)
	if !found {
		return ""
	}
	return fmt.Sprintf(" Inside it, calls to these tools had succeeded: %q.", names)
}
