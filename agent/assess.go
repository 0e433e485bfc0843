package agent

import (
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/superstep/superstep/budget"
	"github.com/superstep/superstep/graph"
	"github.com/superstep/superstep/hitl"
)

// maxStrikes is how often in a row a reply is sent back before the loop gives up.
const maxStrikes = 2

// callsNeeded returns how many valid calls the coming reply must hold.
func (l *loop) callsNeeded(ctx context.Context) (int, error) {
	owed := l.MustRun && !l.ran
	need := 0
	if !l.proposed {
		need = l.MinProposals
	}
	if owed || !l.proposed && l.ForceTool != "" {
		need = max(need, 1)
	}
	if need == 0 {
		return 0, nil
	}
	err := budget.Transact(ctx, func(_ *graph.Tx, ledger *budget.Ledger) error {
		need = l.affordable(need, ledger.Usage().Left)
		if !owed {
			return nil
		}
		if err := l.capInTheWay(ledger, need); err != nil {
			return fmt.Errorf("%q must run: %w", l.ForceTool, err)
		}
		return nil
	})
	return need, err
}

// affordable returns how many of the wanted calls the caps on calls have room for.
func (l *loop) affordable(wanted int, left budget.Amounts) int {
	room := func(unit string) int {
		if n, capped := left[unit]; capped {
			return int(min(n, int64(wanted)))
		}
		return wanted
	}
	byTool := 0
	for _, t := range l.tools {
		byTool += room(budget.CallsTo(t.spec.Name))
	}
	return min(byTool, room(budget.Calls))
}

// capInTheWay returns the cap that keeps ForceTool from running, if one does.
func (l *loop) capInTheWay(ledger *budget.Ledger, affordable int) error {
	// A priced call can miss a cap that the count of calls does not show.
	if missed := l.overCap; missed != nil {
		left, capped := ledger.Usage().Left[missed.Unit]
		if capped && left < missed.Wanted {
			return missed
		}
	}
	if affordable > 0 {
		return nil
	}
	// This cannot fit, and its error names the cap.
	_, err := ledger.Charge(budget.Amounts{budget.Calls: 1, budget.CallsTo(l.ForceTool): 1})
	return err
}

func (l *loop) wanted(need int) string {
	text := strconv.Itoa(need) + " tool call"
	if need > 1 {
		text += "s"
	}
	if l.ForceTool != "" {
		text += " to " + l.ForceTool
	}
	return text
}

// assess returns why the reply is sent back, or "" if it is acted on. The error is
// for a model that has been sent back too often.
func (l *loop) assess(t turn, need int) (string, error) {
	objection, failure := l.findFault(t, need)
	if failure != nil && l.strikes >= maxStrikes {
		return "", graph.Permanent(failure)
	}
	return validText(objection), nil
}

// findFault returns what is wrong with a reply, both for the model and as an error.
func (l *loop) findFault(t turn, need int) (objection string, failure error) {
	if tool := calledInText(t.Message, l.tools, l.format.schema != nil); tool != "" {
		return l.objectToText(t.Message.Text, tool, need)
	}
	valid, why := l.countValid(t, need)
	if valid < need {
		objection = fmt.Sprintf("Make at least %s, all in one reply. That reply had %d that could be used%s.", l.wanted(need), valid, why)
		return objection, fmt.Errorf("%w in %d tries: it had to make %s, and last made %d%s", ErrTooFewCalls, maxStrikes+1, l.wanted(need), valid, why)
	}
	if len(t.Message.Calls) > 0 || l.Check == nil {
		return "", nil
	}
	err := l.Check(t.Message.Text)
	if err == nil {
		return "", nil
	}
	objection = fmt.Sprintf("That reply cannot be used: %.1000v", err)
	if l.format.schema != nil {
		objection += "\nReply with nothing but one JSON object that fits this schema:\n" + string(l.format.schema)
	}
	return objection, fmt.Errorf("%w in %d tries; the last was %.200q: %w", l.format.failure, maxStrikes+1, t.Message.Text, err)
}

// objectToText is findFault for a reply whose text tries to call a tool.
func (l *loop) objectToText(text, tool string, need int) (objection string, failure error) {
	failure = l.format.failure
	if need > 0 {
		failure = ErrTooFewCalls
	}
	objection = fmt.Sprintf("That reply writes a call to %s as text, so nothing ran. Make it as a real tool call. If you meant to show it, put it in backticks and say so.", tool)
	return objection, fmt.Errorf("%w in %d tries: it writes its call to %q as text, %.200q; check that the server parses this model's tool calls", failure, maxStrikes+1, tool, text)
}

// countValid counts, up to need, the calls that the gate would take, and says why
// it would not take the last of the others.
func (l *loop) countValid(t turn, need int) (valid int, why string) {
	r := newRound(l, t)
	for _, c := range proposals(t.Message) {
		if valid == need {
			break
		}
		if strings.TrimSpace(string(c.Args)) == "" {
			c.Args = json.RawMessage("{}") // as the gate will show it
		}
		err := r.validate(c)
		switch {
		case err != nil:
			why = fmt.Sprintf(" (%.1000v)", err)
		case r.permission(c) == hitl.Deny:
			why = fmt.Sprintf(" (the policy denies %s %.200s)", c.Name, c.Args)
		default:
			valid++
		}
	}
	return valid, why
}

// objectionTo returns the message that sends the coming turn's reply back.
func (l *loop) objectionTo(t turn) Message {
	m := SystemMessage(t.Objection)
	if len(t.Message.Calls) > 0 {
		m = ToolMessage()
	}
	for _, c := range t.Message.Calls {
		m.Results = append(m.Results, ToolResult{CallID: c.ID, Text: "Not run. " + t.Objection, IsError: true})
	}
	m = l.sign(m, 2)
	m.Time = t.Message.Time
	return m
}

// tidy makes a reply fit to store and to answer, whatever Model wrote it.
func tidy(m Message, turnID string) Message {
	tidied := Message{Role: RoleAssistant, Text: validText(m.Text), Reasoning: validText(m.Reasoning), Opaque: slices.Clone(m.Opaque), Metadata: maps.Clone(m.Metadata)}
	tidied.Citations = slices.Clone(m.Citations)
	seen := make(map[string]bool, len(m.Calls))
	for i, c := range m.Calls {
		id := validText(c.ID)
		if id == "" || seen[id] {
			id = fmt.Sprintf("call-%s-%d", turnID, i)
		}
		seen[id] = true
		tidied.Calls = append(tidied.Calls, ToolCall{ID: id, Name: validText(c.Name), Arguments: validText(c.Arguments)})
	}
	return tidied
}
