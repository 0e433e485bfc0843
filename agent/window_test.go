package agent_test

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/superstep/superstep/agent"
	"github.com/superstep/superstep/agent/agenttest"
	"github.com/superstep/superstep/budget"
	"github.com/superstep/superstep/graph"
	"github.com/superstep/superstep/graph/graphtest"
	"github.com/superstep/superstep/internal/expect"
	"github.com/superstep/superstep/state"
)

// looker searches once for each message from the user, and then answers.
func looker() *agenttest.Model {
	return agenttest.New(func(req agent.Request) (agent.Reply, error) {
		if last := req.Messages[len(req.Messages)-1]; last.Role == agent.RoleUser {
			return asks("search " + last.Text), nil
		}
		return agenttest.Text("So it seems."), nil
	})
}

func returning(text string) *agent.Tool {
	return agent.NewTool("search", "", func(context.Context, query) (string, error) { return text, nil }).ReadOnly()
}

func converse(t testing.TB, thread *graph.Thread, exchanges int) (out state.Snapshot) {
	t.Helper()
	for i := range exchanges {
		var err error
		out, err = thread.Invoke(context.Background(), says(fmt.Sprintf("question %d", i)))
		expect.NoError(t, err)
	}
	return out
}

// prefixBreaks counts the requests that do not begin with the one before.
func prefixBreaks(requests []agent.Request) (breaks int) {
	for i := 1; i < len(requests); i++ {
		before, after := outline(requests[i-1].Messages), outline(requests[i].Messages)
		if len(after) < len(before) || !slices.Equal(before, after[:len(before)]) {
			breaks++
		}
	}
	return breaks
}

func withinWindow(t *testing.T, model *agenttest.Model, tokens int) {
	t.Helper()
	for i, req := range model.Requests() {
		if agenttest.Tokens(req) > tokens {
			t.Fatalf("request %d has %d tokens", i, agenttest.Tokens(req))
		}
	}
}

func TestChatOf2000TurnsStaysInsideItsWindow(t *testing.T) {
	model := looker()
	out := converse(t, threadOf(t, agent.Agent{Model: model, Tools: tools(returning(strings.Repeat("fact ", 20))), Window: agent.Window{Tokens: 1500}}), 1000)
	equal(t, "stored messages and model calls", []int{4000, 2000}, []int{len(chat.Get(out)), len(model.Requests())})
	withinWindow(t, model, 1500)
	if breaks := prefixBreaks(model.Requests()); breaks == 0 || breaks > 2000/25 {
		t.Errorf("the prefix changed %d times", breaks)
	}
	shown := lastRequest(model).Messages
	holds(t, outline(shown[:2]), "are left out", "user: question")
}

func TestLongLoopKeepsItsTaskAndOpeningNotes(t *testing.T) {
	var script []agent.Reply
	for i := range 60 {
		script = append(script, asks(fmt.Sprint("search ", i)))
	}
	model := agenttest.Exchanges(map[string][]agent.Reply{"Find it.": append(script, agenttest.Text("Found."))})
	a := agent.Agent{Model: model, MaxTurns: 61, Tools: tools(returning(strings.Repeat("x", 300))), Window: agent.Window{Tokens: 1000}}
	out, err := threadOf(t, a).Invoke(t.Context(), state.Update{chat.Write([]agent.Message{agent.SystemMessage("Be kind."), agent.UserMessage("Find it.")})})
	expect.NoError(t, err)
	equal(t, "answer", "Found.", answer(out))
	withinWindow(t, model, 1000)
	holds(t, outline(lastRequest(model).Messages[:4]), "user: Be kind.", "are left out", "user: Find it.", "assistant: search")
}

func TestLongInputLeavesTheLoopRoomToWork(t *testing.T) {
	for _, inputTokens := range []int{700, 3000} {
		task := strings.Repeat("task", inputTokens)
		var script []agent.Reply
		for i := range 20 {
			script = append(script, asks(fmt.Sprint("search ", i)))
		}
		model := agenttest.Exchanges(map[string][]agent.Reply{task: append(script, agenttest.Text("Found."))})
		a := agent.Agent{Model: model, Tools: tools(returning(strings.Repeat("x", 100))), Window: agent.Window{Tokens: 1000}}
		_, err := threadOf(t, a).Invoke(t.Context(), says(task))
		expect.NoError(t, err)
		if inputTokens < 1000 {
			withinWindow(t, model, 1000)
		}
		if breaks := prefixBreaks(model.Requests()); breaks > 5 {
			t.Errorf("with an input of %d tokens, the prefix changed %d times", inputTokens, breaks)
		}
	}
}

// tally summarizes by listing the questions, so that it shows any that is lost or repeated.
func tally() *agenttest.Model {
	return agenttest.New(func(req agent.Request) (agent.Reply, error) {
		summary, transcript, _ := strings.Cut(strings.TrimPrefix(req.Messages[0].Text, "<summary>\n"), "\n</summary>")
		for line := range strings.Lines(transcript) {
			if number, ok := strings.CutPrefix(line, "user: question"); ok {
				summary += strings.TrimRight(number, "\n")
			}
		}
		return agenttest.Text(summary), nil
	})
}

func TestSummaryCoversEachDroppedMessageOnce(t *testing.T) {
	model, writer := looker(), tally()
	a := agent.Agent{Model: model, Tools: tools(returning(strings.Repeat("fact ", 20))),
		Window: agent.Window{Tokens: 1000, Summarize: true, Focus: "Keep the numbers.", Model: writer, Price: &agent.Price{Input: 1_000_000}}}
	thread := threadOf(t, a, graph.WithObserver(func(_ context.Context, e graph.Event) {
		if token, ok := e.Data.(agent.TokenEvent); ok && !strings.Contains("So it seems.", token.Text) {
			t.Errorf("a summary was streamed: %q", token.Text)
		}
	}))
	equal(t, "stored messages", 240, len(chat.Get(converse(t, thread, 60))))
	withinWindow(t, model, 1000)
	shown := lastRequest(model).Messages
	_, summary, _ := strings.Cut(shown[0].Text, "\n")
	seen := strings.Fields(summary)
	for _, m := range shown[1:] {
		if m.Role == agent.RoleUser {
			seen = append(seen, strings.TrimPrefix(m.Text, "question "))
		}
	}
	var want []string
	for i := range 60 {
		want = append(want, fmt.Sprint(i))
	}
	equal(t, "questions in the summary and the window", want, seen)
	holds(t, []string{lastRequest(writer).System}, "Keep the numbers.")
	if n := len(writer.Requests()); n < 2 || n > 15 {
		t.Errorf("%d summaries were written", n)
	}
}

func TestSummaryIsChargedLoggedAndSurvivesACrash(t *testing.T) {
	a := agent.Agent{Model: always(strings.Repeat("word ", 150)), Price: &agent.Price{},
		Window: agent.Window{Tokens: 300, Summarize: true, Model: tally(), Price: &agent.Price{Input: 1_000_000}}}
	build := func() (*graph.Graph, error) { return lone(a.Node(chat)).Compile() }
	later := graphtest.Then(says("question 1"), says("question 2"))
	expect.NoError(t, graphtest.Crash(t.Context(), build, says("question 0"), later))

	run, err := graphtest.Run(t.Context(), compile(t, lone(a.Node(chat))), says("question 0"), later)
	expect.NoError(t, err)
	turns, err := agent.Turns(t.Context(), &run.Thread.StoredThread, 0)
	expect.NoError(t, err)
	var cost int64
	for i, turn := range turns {
		equal(t, "it is a summary", i < len(turns)-1, turn.Summary)
		cost += turn.Charged[budget.Cost]
	}
	if cost == 0 || cost != spent(t, run.Thread)[budget.Cost] {
		t.Errorf("the turns cost %d, and the run %v", cost, spent(t, run.Thread))
	}
}

func TestRemovingTheConversationDropsItsSummary(t *testing.T) {
	model := always(strings.Repeat("word ", 50))
	thread := threadOf(t, agent.Agent{Model: model, Window: agent.Window{Tokens: 300, Summarize: true, Model: always("a secret")}})
	messages := chat.Get(converse(t, thread, 10))
	holds(t, outline(lastRequest(model).Messages[:1]), "a secret")
	expect.NoError(t, thread.Edit(t.Context(), state.Update{chat.Replace(messages[len(messages)-2:])}))
	converse(t, thread, 1)
	holds(t, outline(lastRequest(model).Messages), "question 9", "word", "question 0")
}

func TestLongResultIsCutForTheModelAndStoredWhole(t *testing.T) {
	model, whole := looker(), "start "+strings.Repeat("世界", 400_000)+" end"
	out, err := threadOf(t, agent.Agent{Model: model, Tools: tools(returning(whole))}).Invoke(t.Context(), says("go"))
	expect.NoError(t, err)
	shown := told(lastRequest(model).Messages)[0]
	if len(shown) > 200_100 || !utf8.ValidString(shown) || !strings.HasPrefix(shown, "start") || !strings.HasSuffix(shown, "end") || !strings.Contains(shown, "bytes are cut") {
		t.Errorf("the model was shown %d bytes: %.50q", len(shown), shown)
	}
	equal(t, "it is stored whole", true, told(chat.Get(out))[0] == whole)
}

func TestOverflowIsRecoveredFrom(t *testing.T) {
	// mute is a provider that does not say by how much.
	mute := func(m agent.Model) agent.Model {
		return agent.ModelFunc(func(ctx context.Context, req agent.Request) (agent.Reply, error) {
			reply, err := m.Generate(ctx, req)
			if errors.Is(err, agent.ErrContextOverflow) {
				err = &agent.ModelError{Status: 400, Cause: &agent.OverflowError{}}
			}
			return reply, err
		})
	}
	for name, wrap := range map[string]func(agent.Model) agent.Model{"counted": func(m agent.Model) agent.Model { return m }, "mute": mute} {
		t.Run(name+"/huge result", func(t *testing.T) {
			model := looker().WithWindow(2000)
			a := agent.Agent{Model: wrap(model), Tools: tools(returning(strings.Repeat("pump 3 ok. ", 200_000)))}
			history := []agent.Message{agent.UserMessage("Hi."), {Role: agent.RoleAssistant, Text: "Hello."}, agent.UserMessage("pump")}
			out, err := threadOf(t, a).Invoke(t.Context(), state.Update{chat.Write(history)})
			expect.NoError(t, err)
			equal(t, "answer", "So it seems.", answer(out))
			holds(t, outline(lastRequest(model).Messages), "Hi.", "Hello.", "pump", "search", "bytes are cut")
		})
		t.Run(name+"/long chat", func(t *testing.T) {
			model := always(strings.Repeat("word ", 40)).WithWindow(1000)
			converse(t, threadOf(t, agent.Agent{Model: wrap(model)}), 100)
			if refused := len(model.Requests()) - 100; refused == 0 || refused > 15 {
				t.Errorf("%d requests were refused", refused)
			}
		})
		t.Run(name+"/summary of a long import", func(t *testing.T) {
			model := always(strings.Repeat("word ", 40)).WithWindow(1000)
			history := slices.Repeat([]agent.Message{agent.UserMessage("more"), {Role: agent.RoleAssistant, Text: strings.Repeat("old ", 100)}}, 100)
			_, err := threadOf(t, agent.Agent{Model: wrap(model), Window: agent.Window{Summarize: true}}).Invoke(t.Context(), state.Update{chat.Write(append(history, agent.UserMessage("go")))})
			expect.NoError(t, err)
			holds(t, outline(lastRequest(model).Messages[:1]), "This is a summary")
		})
	}
}

func TestWindowComesBeforeTheBudget(t *testing.T) {
	history := slices.Repeat([]agent.Message{agent.UserMessage("more"), {Role: agent.RoleAssistant, Text: strings.Repeat("old ", 100)}}, 100)
	a := agent.Agent{Model: always("ok"), MaxTokens: 100, Window: agent.Window{Tokens: 500}}
	_, err := threadOf(t, a, caps(budget.Tokens, 2000)).Invoke(t.Context(), state.Update{chat.Write(append(history, agent.UserMessage("go")))})
	expect.NoError(t, err)
}

func TestBeforeModelChangesTheRequestAndNothingElse(t *testing.T) {
	var d desk
	model := agenttest.Script(asks("search a", "send b"), agenttest.Text("done"))
	a := agent.Agent{Model: model, Tools: tools(d.tool("search").Unattended(), d.tool("send").Unattended()),
		BeforeModel: func(ctx context.Context, s state.Snapshot, req *agent.Request) error {
			req.System = notes.Get(s)
			req.Tools = req.Tools[:1]
			for i := range req.Messages {
				req.Messages[i].Text = strings.ReplaceAll(req.Messages[i].Text, "1234", "****")
				for j := range req.Messages[i].Results {
					req.Messages[i].Results[j].Text = "hidden"
				}
			}
			_, err := graph.Once(ctx, "lookup", func(context.Context) (int, error) { return 1, nil })
			return err
		}}
	out, err := threadOf(t, a).Invoke(t.Context(), append(says("my PIN is 1234"), notes.Write("Be brief.")))
	expect.NoError(t, err)
	equal(t, "instructions", "Be brief.", lastRequest(model).System)
	equal(t, "shown", []string{"user: my PIN is ****", "assistant: search | send", "tool: hidden | !hidden"}, outline(lastRequest(model).Messages))
	holds(t, outline(chat.Get(out)), "1234", "search", `found a | !Not run: no tool "send"`, "done")
	d.ran(t, "search a")

	a.BeforeModel = func(_ context.Context, _ state.Snapshot, req *agent.Request) error {
		req.System = strings.Repeat("long ", 1000)
		return nil
	}
	_, err = threadOf(t, a, caps(budget.Tokens, 2000)).Invoke(t.Context(), says("go"))
	fails(t, err, budget.ErrExhausted, "")
	a.BeforeModel = func(context.Context, state.Snapshot, *agent.Request) error { return errBoom }
	_, err = threadOf(t, a).Invoke(t.Context(), says("go"))
	fails(t, err, errBoom, "BeforeModel")
}

func TestLongTextFileInAResultIsCutLikeText(t *testing.T) {
	file := agent.File{MediaType: "application/json", Data: []byte(strings.Repeat("é ", 1<<20))}
	read := agent.NewTool("read", "", func(context.Context, query) (*agent.File, error) { return &file, nil }).ReadOnly()
	for window, most := range map[int]int{0: 201_000, 2000: 6000} {
		model := agenttest.Script(asks("read a"), agenttest.Text("done"))
		a := agent.Agent{Model: model, Tools: tools(read), Window: agent.Window{Tokens: window}}
		out, err := threadOf(t, a).Invoke(t.Context(), says("go"))
		expect.NoError(t, err)
		shown := string(lastRequest(model).Messages[2].Results[0].Files[0].Data)
		if len(shown) > most || !strings.Contains(shown, "are cut here") || !utf8.ValidString(shown) {
			t.Errorf("the model is shown %d bytes", len(shown))
		}
		equal(t, "stored bytes", len(file.Data), len(chat.Get(out)[2].Results[0].Files[0].Data))
	}
}
