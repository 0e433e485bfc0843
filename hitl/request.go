package hitl

import (
	"encoding/json"
	"errors"

	"github.com/superstep/superstep/budget"
	"github.com/superstep/superstep/graph"
	"github.com/superstep/superstep/internal/codec"
)

// ApprovalQuestion is the Question of every interrupt that a [Gate] raises.
const ApprovalQuestion = "hitl.approval"

// An Action is what was decided. The zero value decides nothing.
type Action string

// A person may accept, edit or reject. Expire is the deadline's doing.
const (
	Accept Action = "accept"
	Edit   Action = "edit" // accept, with other arguments
	Reject Action = "reject"
	Expire Action = "expire"
)

// A Decision is the value of an answer to an approval. In Go, the methods of
// [Request] make such answers.
type Decision struct {
	Action Action          `json:"action"`
	Args   json.RawMessage `json:"args,omitzero"` // all of the new arguments, for an Edit
	Reason string          `json:"reason,omitzero"`
}

const decisionSchema = `{"type":"object","required":["action"],"properties":{` +
	`"action":{"type":"string","enum":["accept","edit","reject"]},"args":{},"reason":{"type":"string"}}}`

// A prompt is what a decision is bound to.
type prompt struct {
	Call     Call `json:"call"`
	Attempts int  `json:"attempts,omitzero"`
}

type details struct {
	Number int          `json:"number"`
	Doubt  string       `json:"doubt,omitzero"`
	Budget budget.Usage `json:"budget"`
}

// A Request is an interrupt that asks whether a call may run.
type Request struct {
	graph.Interrupt
	Call Call `json:"call"`
	// Number counts the run's calls that needed a person, from 1. It never changes.
	Number int `json:"number"`
	// Attempts is 0 for a first approval. Otherwise the call was started that
	// often and cut off, as Doubt says: it may have had its effect, and accepting
	// runs it again.
	Attempts int    `json:"attempts,omitzero"`
	Doubt    string `json:"doubt,omitzero"`
	// Budget is as the node last saw it. Open proposals count as used.
	Budget budget.Usage `json:"budget"`
}

// Requests returns the approvals among the interrupts of a [graph.Paused] or a
// [graph.Summary], in the same order.
func Requests(interrupts []graph.Interrupt) []Request {
	var requests []Request
	for _, in := range interrupts {
		if in.Question != ApprovalQuestion {
			continue
		}
		var p prompt
		var d details
		err := errors.Join(json.Unmarshal(in.Prompt, &p), json.Unmarshal(in.Details, &d))
		if err == nil {
			requests = append(requests, Request{Interrupt: in, Call: p.Call, Number: d.Number, Attempts: p.Attempts, Doubt: d.Doubt, Budget: d.Budget})
		}
	}
	return requests
}

// Accept makes the answer that lets the call run as shown, for Resume or Answer
// on its thread. Who gave it and why go in the audit record, and may be empty.
func (r Request) Accept(by, reason string) graph.Answer {
	return r.answer(by, Decision{Action: Accept, Reason: reason})
}

// Edit makes the answer that lets the call run with other arguments. If the gate's
// Validate or Policy refuses them, the request is pending again after the next
// resume, with a Refusal. A call that was cut off cannot be edited.
func (r Request) Edit(args json.RawMessage, by, reason string) graph.Answer {
	compacted, err := compact(args)
	if err != nil || len(args) == 0 {
		return graph.Answer{ID: r.ID, Question: ApprovalQuestion, By: by} // which the thread refuses as not JSON
	}
	return r.answer(by, Decision{Action: Edit, Args: compacted, Reason: reason})
}

// Reject makes the answer that ends the call without running it.
func (r Request) Reject(by, reason string) graph.Answer {
	return r.answer(by, Decision{Action: Reject, Reason: reason})
}

func (r Request) answer(by string, d Decision) graph.Answer {
	value, _ := codec.Marshal(d) // its Args are known to be JSON
	return graph.Answer{ID: r.ID, Question: ApprovalQuestion, Value: value, By: by}
}
