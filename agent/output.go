package agent

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/superstep/superstep/graph"
	"github.com/superstep/superstep/state"
)

// An Output is a type of answer that an agent can be asked for. Declare it once.
type Output[T any] struct {
	shown   json.RawMessage // to the model
	schema  *schema
	check   func(T) error
	failure error
}

// NewOutput infers a JSON Schema from T, as [NewTool] does from its arguments, and
// panics where that would. check, if not nil, is a further test of each answer, and
// its error is shown to the model. It may be called more than once for an answer.
func NewOutput[T any](check func(T) error) Output[T] {
	s, err := inferSchema[T]()
	if err == nil {
		err = checkObjectSchema(s.raw)
	}
	if err != nil {
		panic(fmt.Errorf("agent.NewOutput: %w", err))
	}
	return Output[T]{shown: s.raw, schema: s, check: check, failure: ErrBadOutput}
}

// A format is what the loop needs to know of an Output.
type format struct {
	schema  json.RawMessage
	failure error // for answers that keep failing the Check
	checked *schema
}

// missedIn reports whether the assistant's last message is an answer that does not
// fit the schema. One that fits, but failed a check, may need more calls to mend.
func (f format) missedIn(messages []Message) bool {
	for _, m := range slices.Backward(messages) {
		if m.Role == RoleAssistant {
			return f.checked != nil && len(m.Calls) == 0 && f.checked.decode(answerJSON(m.Text), new(json.RawMessage)) != nil
		}
	}
	return false
}

// Run is [Agent.Run] with a typed answer, which may come in a code fence or
// after a think block. One that does not fit is asked for twice more, and then the
// error is [ErrBadOutput]. The value is nil only with an error, or if a
// [Tool.Final] tool ended the loop.
func (o Output[T]) Run(ctx context.Context, a Agent, key string, s state.Snapshot, history []Message) (*T, Result, error) {
	if o.schema == nil {
		return nil, Result{}, misuse(errors.New("make its Output with NewOutput"))
	}
	check := a.Check
	a.Check = func(answer string) error {
		if _, err := o.parse(answer); err != nil || check == nil {
			return err
		}
		return check(answer)
	}
	result, err := a.run(ctx, job{key: key, state: s, history: history, format: format{schema: o.shown, failure: o.failure, checked: o.schema}})
	if err != nil || len(result.Final) > 0 {
		return nil, result, err
	}
	value, err := o.parse(result.Text)
	if err != nil {
		return nil, result, graph.Permanent(fmt.Errorf("%w: a recorded answer does not fit the Output now: %w", graph.ErrGraphChanged, err))
	}
	return value, result, nil
}

func (o Output[T]) parse(text string) (*T, error) {
	value := new(T)
	if err := o.schema.decode(answerJSON(text), value); err != nil {
		return nil, err
	}
	if o.check == nil {
		return value, nil
	}
	return value, o.check(*value)
}

// answerJSON returns text without the think block and code fence that models put
// around JSON. The block may lack its opening tag, which was part of the prompt.
func answerJSON(text string) string {
	whole := unfence(text)
	_, rest, thought := strings.Cut(text, "</think>")
	if !thought || json.Valid([]byte(whole)) {
		return whole
	}
	return unfence(rest)
}

// unfence returns what is inside a code fence that is all of text, or else text.
func unfence(text string) string {
	text = strings.TrimSpace(strings.TrimPrefix(text, "\ufeff"))
	if !strings.HasPrefix(text, "```") || !strings.HasSuffix(text, "```") {
		return text
	}
	text = strings.TrimSpace(strings.Trim(text, "`"))
	if len(text) >= len("json") && strings.EqualFold(text[:len("json")], "json") {
		return text[len("json"):]
	}
	return text
}
