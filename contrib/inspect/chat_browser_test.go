package inspect_test

import (
	"bytes"
	"context"
	"fmt"
	"image"
	"image/png"
	"strings"
	"testing"

	"github.com/superstep/superstep/agent"
	"github.com/superstep/superstep/agent/agenttest"
	"github.com/superstep/superstep/budget"
	"github.com/superstep/superstep/checkpoint"
	"github.com/superstep/superstep/graph"
	"github.com/superstep/superstep/hitl"
	"github.com/superstep/superstep/internal/expect"
	"github.com/superstep/superstep/state"
)

var messages = agent.Messages("messages")

func allow(hitl.Call, hitl.Permission) hitl.Permission { return hitl.Allow }

// support is a chat whose agent looks an order up, and asks a second agent, when it is
// told "order". Told "loop", it calls a tool until it reaches its limit of turns.
func support(t testing.TB, store checkpoint.Store) *graph.Graph {
	price := &agent.Price{Input: 3_000_000, Output: 15_000_000}
	lookup := agent.NewTool("lookup", "Finds an order.", func(_ context.Context, args struct{ Order int }) (string, error) {
		return fmt.Sprintf("Order %d left the depot on Monday.", args.Order), nil
	})
	policy := agent.Agent{Name: "policy", Description: "Knows the refund rules.", System: "You know the rules.", Price: price,
		Model: agenttest.Script(agenttest.Text("A parcel that is five days late is refunded."))}.AsTool()
	model := agenttest.New(func(req agent.Request) (agent.Reply, error) {
		last := req.Messages[len(req.Messages)-1]
		switch {
		case req.Messages[0].Text == "loop":
			return agenttest.Calls(agenttest.Call("lookup", fmt.Sprintf(`{"Order":%d}`, len(req.Messages)))), nil
		case last.Role == agent.RoleTool:
			return agenttest.Text("It left the depot on Monday. If it has not come by Saturday, we will refund it."), nil
		case strings.Contains(last.Text, "order"):
			return agenttest.Calls(agenttest.Call("lookup", `{"Order":217}`), agenttest.Call("policy", `{"task":"When is a late parcel refunded?"}`)), nil
		}
		return agenttest.Text("You said: " + last.Text), nil
	})
	a := agent.Agent{Name: "assistant", System: "Be brief and kind.", Model: model, Tools: []*agent.Tool{lookup, policy}, Policy: allow, Price: price, MaxTurns: 3}
	return compile(t, a.Graph(messages), store, graph.WithName("support"))
}

func says(text string, files ...agent.File) state.Write {
	return messages.Write([]agent.Message{agent.UserMessage(text, files...)})
}

func TestBrowserReadsAConversation(t *testing.T) {
	t.Parallel()
	store := openSQLite(t, "")
	g := support(t, store)
	for i := range 29 {
		finish(t, g, "chat", says(fmt.Sprint("remark ", i)))
	}
	var picture bytes.Buffer
	expect.NoError(t, png.Encode(&picture, image.NewGray(image.Rect(0, 0, 7, 5))))
	finish(t, g, "chat", says("Where is my order?", agent.File{Name: "label.png", MediaType: "image/png", Data: picture.Bytes()}))
	mustFail(t, g, "stuck", says("loop"))

	b, _ := hosted(t, store, g)
	b.open("#thread?id=chat")
	b.count(".message.user", 30)
	b.see(".timeline", "You said: remark 28")
	b.until(`document.querySelector(".file img")?.naturalWidth === 7`)
	b.see(".call .result", "Order 217 left")
	b.see(".call .inside .message", "five days late")
	b.count(".turn", 32)
	b.click(".inside [data-act=prompt] summary")
	b.see(".inside .system", "You know the rules.")
	b.see(".inside [data-act=prompt] summary", "cost")

	b.click(".composer textarea")
	b.write("Thanks")
	b.click("[data-act=send]")
	b.see(".message.assistant", "You said: Thanks")
	b.count("[data-act=prompt][open]", 1) // A new message folds nothing.

	b.open("#thread?id=chat&view=Time&checkpoint=60")
	b.see(".span", "policy: turn 1")
	b.see(".totals tbody", "assistant3")

	b.open("#thread?id=stuck")
	b.see(".failure", "turn")
	b.count(".turn", 3)
	b.see(".result", "Order 3 left")
}

// dictated is a chat whose model says each token that it is sent, until it is sent "".
func dictated(t testing.TB, store checkpoint.Store, tokens <-chan string) *graph.Graph {
	model := agent.ModelFunc(func(ctx context.Context, req agent.Request) (agent.Reply, error) {
		for text := ""; ; {
			select {
			case <-ctx.Done():
				return agent.Reply{}, ctx.Err()
			case token := <-tokens:
				if token == "" {
					return agenttest.Text(text), nil
				}
				text += token
				if err := req.OnToken(token); err != nil {
					return agent.Reply{}, err
				}
			}
		}
	})
	return compile(t, agent.Agent{Model: model}.Graph(messages), store, graph.WithName("dictated"))
}

// followsDictation starts a chat, and checks that each token shows before the next is said.
func (b browser) followsDictation(say func(token string)) {
	b.t.Helper()
	b.open("")
	b.click("[data-act=start]")
	b.set("Message", "Hello")
	b.click("dialog .primary")
	b.see(".message.user", "Hello")
	b.count("[data-status=running]", 1) // Only the run's stream says so, and so that is open.
	say("Good ")
	b.see(".arriving", "Good ")
	say("morning")
	b.see(".arriving", "Good morning")
	say("")
	b.count(".arriving", 0)
	b.see(".message.assistant", "Good morning")
	b.count(".message", 2)
}

func TestBrowserShowsTokensAsTheyArrive(t *testing.T) {
	t.Parallel()
	store, tokens := openSQLite(t, ""), make(chan string)
	b, _ := hosted(t, store, dictated(t, store, tokens))
	b.followsDictation(func(token string) { tokens <- token })
}

func TestBrowserCountsTheTokensThatAModelDidNotReport(t *testing.T) {
	t.Parallel()
	store := openSQLite(t, "")
	silent := agent.ModelFunc(func(context.Context, agent.Request) (agent.Reply, error) { return agenttest.Text("Hello"), nil })
	g := compile(t, agent.Agent{Model: silent}.Graph(messages), store)
	finish(t, g, "t", says("Hello"))
	usage, err := budget.Stored(t.Context(), graph.Stored(store, "t"), 0)
	expect.NoError(t, err)
	b, _ := hosted(t, store, g)
	b.open("#thread?id=t&view=Time")
	b.see(".span", "tokens charged, none reported")
	equal(t, "tokens", eval[string](b, `document.querySelector(".totals td:nth-child(3)").textContent.replaceAll(",", "")`), fmt.Sprint(usage.Accounts[0].Used[budget.Tokens]))
}
