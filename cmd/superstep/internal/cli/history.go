package cli

import (
	"context"
	"fmt"
	"time"

	"github.com/superstep/superstep/budget"
	"github.com/superstep/superstep/cmd/superstep/internal/runs"
	"github.com/superstep/superstep/hitl"
)

// A history is a run's calls, and the decisions on them, each oldest first. Neither
// list is nil, so neither is null in JSON.
type history struct {
	Calls     []hitl.Record `json:"calls"`
	Decisions []decision    `json:"decisions"`
}

func historyOf(ctx context.Context, r *runs.Run) (history, error) {
	results, err := hitl.Results(ctx, r.Thread, 0)
	if err != nil {
		return history{}, err
	}
	audit, err := hitl.Audit(ctx, r.Thread)
	if err != nil {
		return history{}, err
	}
	h := history{Calls: []hitl.Record{}, Decisions: []decision{}}
	numbers := map[string]int{}
	for _, result := range results {
		h.Calls = append(h.Calls, result.Record)
		numbers[result.Key] = result.Number
	}
	for _, entry := range audit {
		if r.Served && entry.Run != r.Summary.Run { // of an earlier message
			continue
		}
		h.Decisions = append(h.Decisions, decision{Item: numbers[entry.Call.Key], Tool: entry.Call.Name, Decision: entry.Decision, By: entry.By, At: entry.At})
	}
	return h, nil
}

// failedCalls counts the calls that gave the model no result.
func (h history) failedCalls() int {
	n := 0
	for _, c := range h.Calls {
		if c.Status == hitl.Failed || c.Status == hitl.Unknown {
			n++
		}
	}
	return n
}

// isWithdrawn reports whether a call was still open when a gate ended its run.
func isWithdrawn(c hitl.Record, status runs.Status) bool {
	return status == runs.Rejected && c.Status == hitl.Proposed
}

// refundWithdrawn takes the calls that can never run out of used, where they were
// counted when they were proposed.
func (h history) refundWithdrawn(used budget.Amounts, status runs.Status) {
	for _, c := range h.Calls {
		if !isWithdrawn(c, status) || c.DuplicateOf != "" {
			continue
		}
		for _, unit := range []string{budget.Calls, budget.CallsTo(c.Name)} {
			used[unit]--
			if used[unit] <= 0 {
				delete(used, unit)
			}
		}
	}
}

// unacted returns the decisions that no resume has acted on yet.
func (h history) unacted() []decision {
	proposed := map[int]bool{}
	for _, c := range h.Calls {
		proposed[c.Number] = c.Status == hitl.Proposed
	}
	var unacted []decision
	for _, d := range h.Decisions {
		if proposed[d.Item] {
			unacted = append(unacted, d)
		}
	}
	return unacted
}

// A decision is a person's word on an item.
type decision struct {
	Item int    `json:"item"`
	Tool string `json:"tool"`
	hitl.Decision
	By string    `json:"by,omitzero"`
	At time.Time `json:"at"`
}

func (d decision) String() string {
	switch {
	case d.Action == hitl.Accept:
		return fmt.Sprintf("item %d, %s: accepted", d.Item, d.Tool)
	case d.Action == hitl.Edit:
		return fmt.Sprintf("item %d, %s: accepted as %s", d.Item, d.Tool, brief(string(d.Args), 200))
	case d.Reason != "":
		return fmt.Sprintf("item %d, %s: rejected (%s)", d.Item, d.Tool, d.Reason)
	}
	return fmt.Sprintf("item %d, %s: rejected", d.Item, d.Tool)
}
