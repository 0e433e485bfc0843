package agent

import (
	"context"
	"encoding/json"
	"fmt"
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
	need, owed := 0, l.MustRun && !l.ran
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
		left := ledger.Usage().Left
		// A priced call can miss a cap that the count of calls does not show.
		if e := l.overCap; owed && e != nil {
			if n, capped := left[e.Unit]; capped && n < e.Wanted {
				return fmt.Errorf("%q must run: %w", l.ForceTool, e)
			}
		}
		fit := func(unit string) int {
			if n, capped := left[unit]; capped {
				return int(min(n, int64(need)))
			}
			return need
		}
		byTool := 0
		for _, t := range l.tools {
			byTool += min(fit(budget.CallsTo(t.spec.Name)), need-byTool)
		}
		if need = min(byTool, fit(budget.Calls)); need > 0 || !owed {
			return nil
		}
		// This cannot fit, and its error names the cap.
		_, err := ledger.Charge(budget.Amounts{budget.Calls: 1, budget.CallsTo(l.ForceTool): 1})
		return fmt.Errorf("%q must run: %w", l.ForceTool, err)
	})
	return need, err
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

// assess decides whether a reply is acted on, sent back, or the end of patience.
func (l *loop) assess(m Message, need int) (turn, error) {
	t := turn{Message: m}
	var failure error
	if valid, why := l.countValid(m, need); valid < need {
		t.Objection = fmt.Sprintf("Make at least %s, all in one reply. That reply had %d that could be used%s.", l.wanted(need), valid, why)
		failure = fmt.Errorf("%w in %d tries: it had to make %s, and last made %d%s", ErrTooFewCalls, maxStrikes+1, l.wanted(need), valid, why)
	} else if len(m.Calls) == 0 && l.Check != nil {
		if err := l.Check(m.Text); err != nil {
			t.Objection = fmt.Sprintf("That reply cannot be used: %.1000v", err)
			if l.format.schema != nil {
				t.Objection += "\nReply with nothing but one JSON object that fits this schema:\n" + string(l.format.schema)
			}
			failure = fmt.Errorf("%w in %d tries; the last was %.200q: %w", l.format.failure, maxStrikes+1, m.Text, err)
		}
	}
	if failure != nil && l.strikes >= maxStrikes {
		return turn{}, graph.Permanent(failure)
	}
	t.Objection = validText(t.Objection)
	return t, nil
}

// countValid counts, up to need, the calls that the gate would take, and says why
// it would not take the last of the others.
func (l *loop) countValid(m Message, need int) (valid int, why string) {
	for _, c := range proposals(m) {
		if valid == need {
			break
		}
		if strings.TrimSpace(string(c.Args)) == "" {
			c.Args = json.RawMessage("{}") // as the gate will show it
		}
		if err := l.validate(c); err != nil {
			why = fmt.Sprintf(" (%.1000v)", err)
		} else if l.permission(c) == hitl.Deny {
			why = fmt.Sprintf(" (the policy denies %s %.200s)", c.Name, c.Args)
		} else {
			valid++
		}
	}
	return valid, why
}

// objectionTo returns the message that sends m back.
func objectionTo(m Message, objection string) Message {
	if len(m.Calls) == 0 {
		return UserMessage(objection)
	}
	results := make([]ToolResult, len(m.Calls))
	for i, c := range m.Calls {
		results[i] = ToolResult{CallID: c.ID, Text: "Not run. " + objection, IsError: true}
	}
	return ToolMessage(results...)
}

// tidy makes a reply fit to store and to answer, whatever Model wrote it.
func tidy(m Message, turnID string) Message {
	m = Message{Role: RoleAssistant, Text: validText(m.Text), Calls: slices.Clone(m.Calls), Opaque: m.Opaque}
	seen := make(map[string]bool, len(m.Calls))
	for i, c := range m.Calls {
		if c.ID = validText(c.ID); c.ID == "" || seen[c.ID] {
			c.ID = fmt.Sprintf("call-%s-%d", turnID, i)
		}
		seen[c.ID] = true
		m.Calls[i] = ToolCall{ID: c.ID, Name: validText(c.Name), Arguments: validText(c.Arguments)}
	}
	return m
}

// validText makes s fit for providers and stores, which take only UTF-8.
func validText(s string) string { return strings.ToValidUTF8(s, "\uFFFD") }
