package agent_test

import (
	"context"
	"fmt"
	"strings"
	"testing"

	"github.com/superstep/superstep/agent"
	"github.com/superstep/superstep/internal/expect"
)

func toolOf[Args any]() *agent.Tool {
	return agent.NewTool("t", "", func(context.Context, Args) (string, error) { return "ran", nil })
}

func TestTagsNarrowArguments(t *testing.T) {
	type seat struct {
		Row int `json:"row" enum:"1, 2"`
	}
	tool := toolOf[struct {
		Class *string  `json:"class,omitzero" enum:"first,second"`
		Count int      `json:"count,omitzero" minimum:"1" maximum:"9"`
		Name  string   `json:"name,omitzero" minLength:"2" maxLength:"3" pattern:"^\\pL+$"`
		Meals []string `json:"meals,omitzero" enum:"fish,rice" minItems:"1" maxItems:"2"`
		Seats []seat   `json:"seats,omitzero"`
	}]()
	for _, good := range []string{`{}`, `{"class":null}`, `{"class":"first","count":9,"name":"世界好","meals":["fish","rice"],"seats":[{"row":2}]}`} {
		_, err := tool.Run(t.Context(), good)
		expect.NoError(t, err)
	}
	for _, bad := range []string{`{"class":"third"}`, `{"count":0}`, `{"count":10}`, `{"name":"a"}`, `{"name":"abcd"}`, `{"name":"a1"}`,
		`{"meals":[]}`, `{"meals":["tea"]}`, `{"meals":["fish","fish","fish"]}`, `{"seats":[{"row":3}]}`} {
		_, err := tool.Run(t.Context(), bad)
		fails(t, err, agent.ErrInvalidArguments, strings.Split(bad, `"`)[1])
	}
}

func TestTagThatCannotHoldIsRefused(t *testing.T) {
	for want, build := range map[string]func() *agent.Tool{
		"does not fit": toolOf[struct {
			A string `minimum:"1"`
		}],
		"not a number": toolOf[struct {
			A int `enum:"one"`
		}],
		"only for a JSON array": toolOf[struct {
			A int `maxItems:"1"`
		}],
		"no regular expression": toolOf[struct {
			A string `pattern:"("`
		}],
		"leaves no number": toolOf[struct {
			A int `minimum:"2" maximum:"1"`
		}],
	} {
		func() {
			defer func() { holds(t, []string{fmt.Sprint(recover())}, want) }()
			build()
		}()
	}
}
