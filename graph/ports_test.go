package graph_test

import (
	"context"
	"encoding/json"
	"maps"
	"slices"
	"testing"
	"time"

	"github.com/google/jsonschema-go/jsonschema"

	"github.com/superstep/superstep/checkpoint"
	"github.com/superstep/superstep/graph"
	"github.com/superstep/superstep/state"
)

func namesIn(s state.Snapshot) []string { return slices.Sorted(maps.Keys(maps.Collect(s.All()))) }

func TestACallerWritesOnlyInputs(t *testing.T) {
	ctx := t.Context()
	b := sketch("^ a $", parts{"a": does(asks("ok?"))}).Inputs(count)
	g := compile(t, b, graph.WithCheckpointer(checkpoint.NewMemory()))
	sneaky := state.Update{count.Write(1), nil, total.Write(9)}

	ran(g.Invoke(ctx, sneaky)).failed(t, state.ErrUnknownChannel, `"total"`, `Inputs are ["count"]`)
	caller := compile(t, sketch("^ a $", parts{"a": does(acts(func(ctx context.Context) error {
		_, err := g.Invoke(ctx, sneaky)
		return err
	}))}))
	ran(caller.Invoke(ctx, nil)).failed(t, state.ErrUnknownChannel, `"total"`)
	for _, text := range []string{`{"total":9}`, `[{"channel":"total","value":9}]`, `{"nothing":1}`} {
		_, err := g.ParseUpdate([]byte(text))
		wantError(t, err, state.ErrUnknownChannel, `Inputs are ["count"]`)
	}

	th := g.Thread("t")
	wantError(t, th.Accept(ctx, sneaky), state.ErrUnknownChannel)
	input, err := g.ParseUpdate([]byte(`{"count":1}`))
	check(t, err)
	ran(th.Invoke(ctx, input)).paused(t, "ok?")
	refused(t, th, state.ErrUnknownChannel, func() error {
		_, err := th.With(graph.WithAbandon()).Invoke(ctx, sneaky)
		return err
	})

	edit, err := g.ParseEdit([]byte(`{"total":9}`))
	check(t, err)
	check(t, th.Edit(ctx, edit))
	equal(t, total.Get(stateOf(t, th).Values), 9)

	closed := compile(t, sketch("^ a $", nil).Inputs())
	ran(closed.Invoke(ctx, state.Update{count.Write(1)})).failed(t, state.ErrUnknownChannel)
	ran(closed.Invoke(ctx, nil)).done(t, "a")
	equal(t, closed.Inputs() != nil && closed.Outputs() == nil, true)
}

func TestACallReturnsOnlyOutputs(t *testing.T) {
	ctx := t.Context()
	th := newThread(t, sketch("^ a b $", parts{"a": does(increment), "b": does(asks("ok?"))}).Outputs(path))
	pause := ran(th.Invoke(ctx, nil))
	equal(t, namesIn(pause.values), []string{"path"})
	_, end := drain(th.StreamResume(ctx, reply(pause.paused(t, "ok?"), 0, "yes")))
	check(t, end.err)
	equal(t, namesIn(end.values), []string{"path"})
	equal(t, count.Get(stateOf(t, th).Values), 1)

	g := compile(t, sketch("^ a $", nil).Outputs(path))
	equal(t, g.OutputsOf(stateOf(t, th).Values), end.values)
}

func TestCompileFindsAPortThatIsLeftOut(t *testing.T) {
	_, err := sketch("^ a $", nil).Inputs(stray).Outputs(state.Channel[int]{}).Compile()
	wantError(t, err, state.ErrUnknownChannel, `Inputs`, `"stray"`, "Outputs hold a zero channel")

	writer := compile(t, sketch("^ a $", parts{"a": does(returns(stray.Write(7)))}, stray).Outputs(stray))
	_, err = sketch("^ s $", parts{"s": nests(writer)}).Compile()
	wantError(t, err, state.ErrUnknownChannel, `subgraph "s"`, `output "stray" would be dropped`)
	final, err := compile(t, sketch("^ s $", parts{"s": nests(writer)}, writer.Channels())).Invoke(t.Context(), nil)
	check(t, err)
	equal(t, stray.Get(final), 7)

	reader := compile(t, sketch("^ a $", nil, stray).Inputs(stray))
	_, err = sketch("^ s $", parts{"s": nests(reader)}).Compile()
	wantError(t, err, state.ErrUnknownChannel, `input "stray" would always be zero`)
	compile(t, sketch("s $", parts{"s": nests(reader)}).AddFanOut(graph.Start, sends("s", 1), "s"))
}

func TestASetStandsForItsChannels(t *testing.T) {
	set := state.Set(count, state.Set(stray, count))
	body := does(returns(stray.Write(1)), graph.Reads(set), graph.Writes(set))
	shape := compile(t, sketch("^ a $", parts{"a": body}, set).Inputs(set).Outputs(set)).Topology()
	equal(t, shape.Channels, []string{"path", "total", "count", "item", "stray"})
	equal(t, shape.Inputs, []string{"count", "stray"})
	equal(t, shape.Outputs, shape.Inputs)
}

func TestTopologyHasTheLimitsThatApply(t *testing.T) {
	inner := compile(t, sketch("^ a $", nil))
	g := compile(t, sketch("^ a s $", parts{"s": nests(inner)}), graph.WithPauseBefore("s"))
	equal(t, g.Topology().StepLimit, 102)
	shape := g.With(graph.WithStepLimit(500), graph.WithPauseAfter("a")).Topology()
	equal(t, []int{shape.StepLimit, shape.Nodes[1].Subgraph.StepLimit}, []int{500, 500})
	equal(t, [][]string{shape.PauseBefore, shape.PauseAfter}, [][]string{{"s"}, {"a"}})
}

// The schema is judged by an independent validator, which must agree with ParseUpdate.
func TestSchemasAgreeWithTheGraph(t *testing.T) {
	type order struct {
		ID    uint8          `json:"id"`
		Delta int16          `json:"delta"`
		Note  *string        `json:"note"`
		Tags  map[string]int `json:"tags"`
		Pair  [2]bool        `json:"pair"`
		Blob  []byte         `json:"blob"`
		At    time.Time      `json:"at"`
		Extra any            `json:"extra"`
		Next  *order         `json:"next"`
	}
	orders := state.Value[order]("order")
	g := compile(t, sketch("^ a $", nil, orders).Inputs(orders, path).Outputs(orders, total))
	valid := func(schema json.RawMessage, data []byte) bool {
		var s jsonschema.Schema
		check(t, json.Unmarshal(schema, &s))
		resolved, err := s.Resolve(nil)
		check(t, err)
		var value any
		check(t, json.Unmarshal(data, &value))
		return resolved.Validate(value) == nil
	}
	for text, want := range map[string]bool{
		`{}`: true, `{"path":null}`: true, `{"path":["a"]}`: true, `{"path":[1]}`: false, `{"total":1}`: false,
		`{"order":{"id":255,"delta":-32768,"note":null,"extra":[1],"next":{"id":1},"blob":"AA=="}}`: true,
		`{"order":{"id":256}}`: false, `{"order":{"id":-1}}`: false, `{"order":{"delta":32768}}`: false, `{"order":null}`: false,
		`{"order":{"tags":{"a":"b"}}}`: false, `{"order":{"pair":[true,true,true]}}`: false, `{"order":{"other":1}}`: false,
	} {
		_, err := g.ParseUpdate([]byte(text))
		if got := valid(g.InputSchema(), []byte(text)); got != want || (err == nil) != want {
			t.Errorf("%s: the schema says %v and ParseUpdate %v, want %v", text, got, err, want)
		}
	}
	final, err := g.Invoke(t.Context(), nil)
	check(t, err)
	data, err := json.Marshal(final)
	check(t, err)
	equal(t, valid(g.OutputSchema(), data), true)
	equal(t, valid(g.OutputSchema(), []byte(`{"total":1}`)), false)
	equal(t, valid(compile(t, sketch("^ a $", nil)).InputSchema(), []byte(`{"total":1,"count":2}`)), true)
}

func TestScanNamesAFieldWithNoChannel(t *testing.T) {
	final := ran(compile(t, sketch("^ a $", nil).Outputs(path)).Invoke(t.Context(), nil)).done(t, "a")
	wantError(t, final.Scan(&struct{ Count int }{}), state.ErrUnknownChannel, "field Count")
}
