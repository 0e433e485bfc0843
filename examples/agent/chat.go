package main

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"iter"
	"strings"

	"github.com/superstep/superstep/agent"
	"github.com/superstep/superstep/checkpoint"
	"github.com/superstep/superstep/graph"
	"github.com/superstep/superstep/hitl"
	"github.com/superstep/superstep/internal/termtext"
	"github.com/superstep/superstep/state"
)

type terminal struct {
	in  *bufio.Scanner
	out io.Writer
}

// converse runs until the input ends. It first finishes whatever an earlier
// process left, such as an approval that nobody gave.
func converse(ctx context.Context, thread *graph.Thread, in io.Reader, out io.Writer) error {
	t := terminal{bufio.NewScanner(in), out}
	t.in.Buffer(nil, 1<<20)
	for events := thread.StreamResume(ctx); events != nil; {
		err := t.show(events)
		if paused, ok := errors.AsType[*graph.Paused](err); ok {
			events = t.decide(ctx, thread, hitl.Requests(paused.Interrupts)[0])
			continue
		}
		if err != nil && !errors.Is(err, checkpoint.ErrNotFound) {
			fmt.Fprintf(out, "error: %s\nAn empty line tries again.\n", termtext.Line(err.Error()))
		}
		line, ok := t.ask("> ")
		switch {
		case !ok:
			events = nil
		case line == "":
			events = thread.StreamResume(ctx)
		default:
			events = thread.With(graph.WithAbandon()).Stream(ctx, state.Update{messages.Write([]agent.Message{agent.UserMessage(line)})})
		}
	}
	return t.in.Err()
}

func (t terminal) ask(prompt string) (line string, ok bool) {
	fmt.Fprint(t.out, prompt)
	ok = t.in.Scan()
	return strings.TrimSpace(strings.TrimPrefix(t.in.Text(), "\ufeff")), ok
}

// decide returns nil if the input has ended, which leaves the call waiting.
func (t terminal) decide(ctx context.Context, thread *graph.Thread, r hitl.Request) iter.Seq2[graph.Event, error] {
	if r.Attempts > 0 {
		fmt.Fprintln(t.out, "This call was cut off, and may have run already.")
	}
	line, ok := t.ask(fmt.Sprintf("Run %s %s?\nType y, or say why not: ", r.Call.Name, termtext.JSON(r.Call.Args)))
	switch {
	case !ok:
		return nil
	case strings.EqualFold(line, "y") || strings.EqualFold(line, "yes"):
		return thread.StreamResume(ctx, r.Accept("the user", ""))
	}
	return thread.StreamResume(ctx, r.Reject("the user", line))
}

// show prints a run as it goes. The model's lines are marked and escaped, so that
// they cannot pose as a request for approval.
func (t terminal) show(events iter.Seq2[graph.Event, error]) (err error) {
	inLine := false
	endLine := func() {
		if inLine {
			fmt.Fprintln(t.out)
		}
		inLine = false
	}
	defer endLine()
	for event, failure := range events {
		switch data := event.Data.(type) {
		case agent.TokenEvent:
			if !inLine {
				fmt.Fprint(t.out, "| ")
			}
			lines := strings.Split(data.Text, "\n")
			for i, line := range lines {
				lines[i] = termtext.Block(line, "")
			}
			fmt.Fprint(t.out, strings.Join(lines, "\n| "))
			inLine = true
		case agent.StartEvent, agent.ReplyEvent:
			endLine()
		case hitl.Event:
			if data.Kind == hitl.CallEnded {
				fmt.Fprintf(t.out, "[%s: %s]\n", termtext.Line(data.Record.Name), data.Record.Status)
			}
		}
		err = failure
	}
	return err
}
