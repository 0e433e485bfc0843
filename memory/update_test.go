package memory_test

import (
	"encoding/json"
	"math"
	"slices"
	"testing"

	"github.com/superstep/superstep/internal/expect"
	"github.com/superstep/superstep/memory"
)

type narrow struct {
	Name  string            `json:"name,omitzero"`
	Inner *narrow           `json:"inner,omitzero"`
	List  []narrow          `json:"list,omitzero"`
	ByKey map[string]narrow `json:"map,omitzero"`
	Zero  struct{ N int }   `json:"zero,omitzero"`
}

func TestUpdateKeepsTheFieldsThatItsTypeLacks(t *testing.T) {
	const list = `{"list":[{"name":"a","x":1},{"name":"b","x":2}]}`
	for name, c := range map[string]struct {
		stored string
		change func(*narrow)
		want   string // "" if it is refused
	}{
		"top":          {`{"name":"a","x":1,"y":[2]}`, func(n *narrow) { n.Name = "b" }, `{"name":"b","x":1,"y":[2]}`},
		"cleared":      {`{"name":"a","x":1}`, func(n *narrow) { n.Name = "" }, `{"x":1}`},
		"another case": {`{"NAME":"a","x":1}`, func(n *narrow) { n.Name = "b" }, `{"name":"b","x":1}`},
		"nested":       {`{"inner":{"x":1}}`, func(n *narrow) { n.Inner.Name = "b" }, `{"inner":{"name":"b","x":1}}`},
		"set to nil":   {`{"inner":{"x":1}}`, func(n *narrow) { n.Inner = nil }, `{}`},
		"omitted":      {`{"zero":{"x":1}}`, func(*narrow) {}, `{"zero":{"x":1}}`},
		"was omitted":  {`{"zero":{"x":1}}`, func(n *narrow) { n.Zero.N = 2 }, `{"zero":{"N":2,"x":1}}`},
		"map":          {`{"map":{"a":{"x":1},"A":{"x":2}}}`, func(n *narrow) { delete(n.ByKey, "a") }, `{"map":{"A":{"x":2}}}`},
		"moved":        {list, func(n *narrow) { slices.Reverse(n.List) }, `{"list":[{"name":"b","x":2},{"name":"a","x":1}]}`},
		"removed":      {list, func(n *narrow) { n.List = n.List[1:] }, `{"list":[{"name":"b","x":2}]}`},
		"added":        {list, func(n *narrow) { n.List = append(n.List, narrow{}) }, `{"list":[{"name":"a","x":1},{"name":"b","x":2},{}]}`},
		"edited":       {list, func(n *narrow) { n.List[0].Name = "c" }, ""},
		"one of twins": {`{"list":[{"x":1},{"x":2}]}`, func(n *narrow) { n.List = n.List[1:] }, ""},
	} {
		t.Run(name, func(t *testing.T) {
			store := memory.New()
			raw := memory.Of[json.RawMessage](store)
			expect.NoError(t, raw.Put(t.Context(), "k", json.RawMessage(c.stored)))
			_, err := memory.Of[narrow](store).Update(t.Context(), "k", func(n narrow, _ bool) (narrow, error) {
				c.change(&n)
				return n, nil
			})
			if c.want == "" {
				expect.ErrorIs(t, err, memory.ErrInvalid, `"list"`, "Put")
				c.want = c.stored
			} else {
				expect.NoError(t, err)
			}
			item, err := raw.Get(t.Context(), "k")
			expect.NoError(t, err)
			expect.Equal(t, string(item.Value), c.want)
		})
	}
}

func TestUpdateKeepsWhatJSONAloneWouldLose(t *testing.T) {
	type wide struct {
		Name  string `json:"name"`
		Limit float64
		Count any
	}
	store := memory.New()
	expect.NoError(t, memory.Of[wide](store).Put(t.Context(), "k", wide{"a", math.Inf(1), 3}))
	_, err := memory.Of[narrow](store).Update(t.Context(), "k", func(narrow, bool) (narrow, error) { return narrow{Name: "\xff"}, nil })
	expect.NoError(t, err)
	item, err := memory.Of[wide](store).Get(t.Context(), "k")
	expect.NoError(t, err)
	expect.Equal(t, item.Value, wide{"\xff", math.Inf(1), 3})
}
