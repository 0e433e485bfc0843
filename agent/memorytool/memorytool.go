// Package memorytool gives an agent tools to save, recall and forget facts that
// outlast its thread.
//
// The host chooses the namespace, and the model has no way to name another.
package memorytool

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/superstep/superstep/agent"
	"github.com/superstep/superstep/internal/effect"
	"github.com/superstep/superstep/memory"
)

// A Fact is what the tools store. Its key is random, so it gives nothing away.
type Fact struct {
	Text string `json:"text"`
}

const (
	// maxText keeps a recall within a model's context. It is in bytes.
	maxText = 4000
	// recalled is how many facts one recall returns.
	recalled = 10
)

// Tools returns the tools memory_save, memory_recall and memory_forget. For each
// call, facts says where they work, given the tool's context: usually in a namespace
// of the user whom the context names. If it fails, so does the call.
//
// The tools need no approval, unless the agent's Policy or Plan asks for it.
func Tools(facts func(context.Context) (memory.Collection[Fact], error)) []*agent.Tool {
	return []*agent.Tool{
		tool(facts, save, "memory_save",
			"Remember a fact for later conversations. To correct one that you recalled, give its id."),
		tool(facts, recall, "memory_recall",
			"Look up facts from earlier conversations. The best matches come first, and some may be unrelated."),
		tool(facts, forget, "memory_forget",
			"Delete a fact that you recalled, because it is wrong or you were asked to."),
	}
}

// In is the func for [Tools] that always returns facts.
func In(facts memory.Collection[Fact]) func(context.Context) (memory.Collection[Fact], error) {
	return func(context.Context) (memory.Collection[Fact], error) { return facts, nil }
}

func tool[Args, Result any](
	facts func(context.Context) (memory.Collection[Fact], error),
	run func(context.Context, memory.Collection[Fact], Args) (Result, error),
	name, description string,
) *agent.Tool {
	return agent.NewTool(name, description, func(ctx context.Context, args Args) (Result, error) {
		chosen, err := facts(ctx)
		if err != nil {
			var zero Result
			return zero, err
		}
		return run(ctx, chosen, args)
	}).Unattended().Repeatable()
}

type saveArgs struct {
	Text string `json:"text" jsonschema:"one fact, in a sentence that makes sense alone"`
	ID   string `json:"id,omitempty" jsonschema:"the id of the fact to replace; leave it out for a new one"`
}

func save(ctx context.Context, facts memory.Collection[Fact], args saveArgs) (string, error) {
	if strings.TrimSpace(args.Text) == "" || len(args.Text) > maxText {
		return "", fmt.Errorf("the text has %d bytes; give one fact, of at most %d", len(args.Text), maxText)
	}
	if args.ID != "" {
		_, err := facts.Update(ctx, args.ID, func(_ Fact, found bool) (Fact, error) {
			if !found {
				return Fact{}, memory.ErrNotFound
			}
			return Fact{Text: args.Text}, nil
		})
		return "Replaced.", explain(err)
	}
	// The ID is recorded first, so a call that is repeated after a crash saves no twin.
	id, err := effect.Once(ctx, "memorytool/id", func(context.Context) ([]byte, error) {
		return []byte(strings.ToLower(rand.Text()[:13])), nil
	})
	if err != nil {
		return "", err
	}
	return fmt.Sprintf("Saved with id %s.", id), facts.Put(ctx, string(id), Fact{Text: args.Text})
}

type recallArgs struct {
	Query string `json:"query" jsonschema:"what you want to know, in a few words"`
}

type recollection struct {
	ID    string `json:"id"`
	Text  string `json:"text"`
	Saved string `json:"saved"`
}

func recall(ctx context.Context, facts memory.Collection[Fact], args recallArgs) ([]recollection, error) {
	items, err := facts.Search(ctx, memory.Query{Text: args.Query, Limit: recalled})
	found := make([]recollection, len(items))
	for i, item := range items {
		found[i] = recollection{ID: item.Key, Text: item.Value.Text, Saved: item.Updated.Format(time.DateOnly)}
	}
	return found, err
}

type forgetArgs struct {
	ID string `json:"id" jsonschema:"the id of the fact"`
}

func forget(ctx context.Context, facts memory.Collection[Fact], args forgetArgs) (string, error) {
	_, err := facts.Get(ctx, args.ID) // or a mistyped id would pass for forgetting
	if err != nil {
		return "", explain(err)
	}
	return "Forgotten.", facts.Delete(ctx, args.ID)
}

// explain tells the model what to do about a wrong ID, without the host's namespace.
func explain(err error) error {
	if errors.Is(err, memory.ErrNotFound) {
		return errors.New("no fact has that id; use one that memory_recall returned")
	}
	return err
}
