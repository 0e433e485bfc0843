package main

import (
	"bufio"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"strings"

	"github.com/superstep/superstep/agent"
	"github.com/superstep/superstep/budget"
	"github.com/superstep/superstep/checkpoint"
	"github.com/superstep/superstep/graph"
	"github.com/superstep/superstep/hitl"
	"github.com/superstep/superstep/internal/termtext"
	"github.com/superstep/superstep/state"
)

type terminal struct {
	in   *bufio.Scanner
	out  io.Writer
	file string // where the report goes
}

func newTerminal(in io.Reader, out io.Writer, file string) terminal {
	return terminal{in: bufio.NewScanner(in), out: out, file: file}
}

// follow takes the thread to its end, from wherever an earlier process left it.
func (t terminal) follow(ctx context.Context, thread *graph.Thread, question string) error {
	thread = thread.With(graph.WithObserver(t.showCall))
	out, err := thread.Resume(ctx)
	if errors.Is(err, checkpoint.ErrNotFound) {
		out, err = thread.Invoke(ctx, ask(question))
	}
	for {
		paused, ok := errors.AsType[*graph.Paused](err)
		if !ok {
			break
		}
		answer, failure := t.decide(hitl.Requests(paused.Interrupts)[0])
		if failure != nil {
			return failure
		}
		out, err = thread.Resume(ctx, answer)
	}
	if err != nil {
		return err
	}
	return t.conclude(ctx, thread, out)
}

func (t terminal) showCall(_ context.Context, e graph.Event) {
	event, ok := e.Data.(hitl.Event)
	if ok && event.Kind == hitl.CallStarted {
		fmt.Fprintln(t.out, termtext.Clip(termtext.Line(event.Record.Name+" "+string(event.Record.Args)), 100))
	}
}

// decide shows the report, marked so that it cannot pose as the question below it.
func (t terminal) decide(request hitl.Request) (graph.Answer, error) {
	var r report
	if err := json.Unmarshal(request.Call.Args, &r); err != nil {
		return graph.Answer{}, err
	}
	fmt.Fprintf(t.out, "\n%s\n\nSave this as %s? Type y, or say what to change: ", termtext.Block(r.Markdown, "| "), t.file)
	if !t.in.Scan() {
		return graph.Answer{}, errors.New("the report waits for your approval; the same command asks again")
	}
	line := strings.TrimSpace(strings.TrimPrefix(t.in.Text(), "\ufeff"))
	if strings.EqualFold(line, "y") || strings.EqualFold(line, "yes") {
		return request.Accept("the user", ""), nil
	}
	return request.Reject("the user", line), nil
}

func (t terminal) conclude(ctx context.Context, thread *graph.Thread, out state.Snapshot) error {
	turns, err := agent.Turns(ctx, &thread.StoredThread, 0)
	if err != nil {
		return err
	}
	usage, err := budget.Stored(ctx, &thread.StoredThread, 0)
	if err != nil {
		return err
	}
	messages := chat.View(out)
	if last := messages[len(messages)-1]; last.Role == agent.RoleAssistant {
		fmt.Fprintln(t.out, termtext.Block(last.Text, "| "))
	} else {
		fmt.Fprintln(t.out, "The report has been saved.")
	}
	fmt.Fprintf(t.out, "%d sources, %d model calls, $%.4f\n", len(sources.View(out)), len(turns), float64(usage.Used[budget.Cost])/perDollar)
	return nil
}
