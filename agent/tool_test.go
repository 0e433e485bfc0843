package agent_test

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"math/big"
	"math/rand/v2"
	"net/netip"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/superstep/superstep/agent"
)

func echoTool[Args any]() *agent.Tool {
	return agent.NewTool("echo", "", func(_ context.Context, args Args) (Args, error) { return args, nil })
}

func rawTool(schema string) (*agent.Tool, error) {
	return agent.NewRawTool(agent.ToolSpec{Name: "raw", Schema: json.RawMessage(schema)},
		func(_ context.Context, arguments json.RawMessage) (string, error) { return string(arguments), nil })
}

func TestToolSchemaIsInferred(t *testing.T) {
	type args struct {
		Query string `json:"query" jsonschema:"what to look for"`
		Limit int    `json:"limit,omitzero"`
	}
	want := `{"type":"object","properties":{"query":{"type":"string","description":"what to look for"},"limit":{"type":"integer"}},"required":["query"],"additionalProperties":false}`
	for _, tool := range []*agent.Tool{echoTool[args](), echoTool[*args]()} {
		if diff := cmp.Diff(want, string(tool.Spec().Schema)); diff != "" {
			t.Error(diff)
		}
	}
}

func TestToolTakesWhatEncodingJSONTakes(t *testing.T) {
	type Embedded struct{ Name string }
	type args struct {
		Embedded
		Data   []byte
		Raw    json.RawMessage
		When   time.Time
		Maybe  *time.Time
		Addr   netip.Addr
		Quoted int64 `json:",string"`
		Lists  map[string][]int
	}
	const text = `{"Name":"<世界>","Data":"AQI=","Raw":{"a":[1]},"When":"2026-01-02T03:04:05Z","Maybe":null,"Addr":"192.0.2.1","Quoted":"12","Lists":{"a":[1],"b":null}}`
	if got, err := echoTool[args]().Run(t.Context(), text); got != text {
		t.Errorf("got %s, %v", got, err)
	}
}

func TestLargeIntegersArriveExactly(t *testing.T) {
	type args struct {
		I   int64
		U   uint64
		Any any
		Big *big.Int
	}
	tool, random := echoTool[args](), rand.New(rand.NewPCG(1, 2))
	for range 200 {
		text := fmt.Sprintf(`{"I":%d,"U":%d,"Any":[%[2]d],"Big":1%[2]d%[2]d}`, -random.Int64(), random.Uint64())
		if got, err := tool.Run(t.Context(), text); got != text {
			t.Fatalf("sent %s, got %s, %v", text, got, err)
		}
	}
	if got, err := echoTool[struct{ N int64 }]().Run(t.Context(), `{"N":9007199254740993.00}`); got != `{"N":9007199254740993}` {
		t.Errorf("a whole number with a point: got %s, %v", got, err)
	}
}

func TestBadArgumentsNeverReachTheTool(t *testing.T) {
	type args struct {
		Amount int8  `json:"amount"`
		ID     int64 `json:"id,omitzero"`
	}
	tool := agent.NewTool("pay", "", func(_ context.Context, a args) (string, error) {
		t.Errorf("ran with %+v", a)
		return "", nil
	})
	for text, want := range map[string]string{
		``:                                      "amount",
		`null`:                                  "object",
		`{"amount":1`:                           "not valid JSON",
		`{"amount":1} {}`:                       "not valid JSON",
		`{"amount":"1"}`:                        "integer",
		`{"amount":1.5}`:                        "integer",
		`{"amount":128}`:                        "maximum",
		`{"amount":1e999}`:                      "out of range",
		`{"amount":1,"id":9223372036854775808}`: "int64",
		`{"amount":1,"AMOUNT":100}`:             "AMOUNT",
		`{"amount":1,"amount":100}`:             "twice",
		"{\"\xff\":1}":                          "UTF-8",
		strings.Repeat("[", 20000):              "depth",
		`"` + strings.Repeat("x", 16<<20):       "16 MiB",
	} {
		_, err := tool.Run(t.Context(), text)
		if !errors.Is(err, agent.ErrInvalidArguments) || !strings.Contains(err.Error(), want) {
			t.Errorf("%.40q: got %.200v, want %q", text, err, want)
		}
	}
}

func TestToolResults(t *testing.T) {
	errDown := errors.New("down")
	run := func(result any, err error) (string, error) {
		return agent.NewTool("t", "", func(context.Context, struct{}) (any, error) { return result, err }).Run(t.Context(), " ")
	}
	if got, err := run("a\xffb", nil); got != "a\uFFFDb" {
		t.Errorf("text: got %q, %v", got, err)
	}
	if _, err := run(nil, errDown); !errors.Is(err, errDown) {
		t.Errorf("failure: got %v", err)
	}
	if _, err := run(t.Log, nil); err == nil || !strings.Contains(err.Error(), "the tool ran") {
		t.Errorf("a result that is not JSON: got %v", err)
	}
}

func TestNewToolPanicsOnATypeWithoutSchema(t *testing.T) {
	type tree struct{ Children []tree }
	for name, define := range map[string]func() *agent.Tool{"recursive": echoTool[tree], "scalar": echoTool[int], "channel": echoTool[struct{ C chan int }]} {
		t.Run(name, func(t *testing.T) {
			defer func() {
				if got := fmt.Sprint(recover()); !strings.Contains(got, `tool "echo"`) {
					t.Errorf("got %s", got)
				}
			}()
			define()
		})
	}
}

func TestRawToolRefusesASchemaItCannotCheck(t *testing.T) {
	for keywords, want := range map[string]string{
		`"$schema":"http://json-schema.org/draft-03/schema#"`: "version",
		`"properties":{"a":{"pattern":"(?=x)"}}`:              "resolving",
		`"$ref":"https://schemas.invalid/a.json"`:             "resolving",
		`"$ref":"#"`:                      "defined as itself",
		`"$REF":"#"`:                      "defined as itself",
		`"$anchor":"a","$ref":"#a"`:       "not supported",
		`"allOf":[{"$ref":"#/allOf/+0"}]`: "leads to no schema",
		`"properties":{"enum":{"anyOf":[{"$ref":"#/$defs/a~1b"}]}},"$defs":{"a/b":{"not":{"$ref":"#/properties/enum"}}}`: "defined as itself",
	} {
		if _, err := rawTool(`{"type":"object",` + keywords + `}`); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %q", keywords, err, want)
		}
	}
}

func TestRawToolChecksARecursiveSchema(t *testing.T) {
	tool, err := rawTool(`{"$schema":"https://json-schema.org/draft-07/schema","type":"object",
		"properties":{"next":{"$ref":"#"},"n":{"$ref":"#/definitions/n"}},"definitions":{"n":{"type":"integer"}}}`)
	if err != nil {
		t.Fatal(err)
	}
	const good = `{"next":{"n":9007199254740993}}`
	if got, err := tool.Run(t.Context(), good); got != good {
		t.Errorf("got %s, %v", got, err)
	}
	if _, err := tool.Run(t.Context(), `{"next":{"n":"1"}}`); !errors.Is(err, agent.ErrInvalidArguments) {
		t.Errorf("got %v", err)
	}
}

func TestUnexportedArgumentsAreRefused(t *testing.T) {
	type hidden struct{ order string }
	defer func() {
		if err, _ := recover().(error); err == nil || !strings.Contains(err.Error(), "field order") {
			t.Errorf("got %v, want a panic that names the field", err)
		}
	}()
	agent.NewTool("t", "", func(_ context.Context, a struct{ Items []hidden }) (string, error) { return a.Items[0].order, nil })
}

func TestBadArgumentIsNamedPlainly(t *testing.T) {
	tool := agent.NewTool("t", "", func(context.Context, struct{ To struct{ ID int } }) (string, error) { return "", nil })
	_, err := tool.Run(t.Context(), `{"To":{"ID":"a"}}`)
	fails(t, err, agent.ErrInvalidArguments, `for t: To.ID: a has type "string", want "integer"`)
}
