package inspect

import (
	"time"

	"github.com/superstep/superstep/budget"
	"github.com/superstep/superstep/graph"
	"github.com/superstep/superstep/hitl"
)

// A question is a pending interrupt as the page shows it.
type question struct {
	graph.Interrupt
	Approval *approval `json:"approval,omitzero"`
	Expired  bool      `json:"expired,omitzero"` // by the server's clock, which is the one that counts
}

// An approval is what a [hitl.Request] adds to its interrupt.
type approval struct {
	Call     hitl.Call    `json:"call"`
	Number   int          `json:"number"`
	Attempts int          `json:"attempts,omitzero"`
	Doubt    string       `json:"doubt,omitzero"`
	Budget   budget.Usage `json:"budget"`
}

func questionOf(in graph.Interrupt) question {
	q := question{Interrupt: in, Expired: !in.Deadline.IsZero() && !time.Now().Before(in.Deadline)}
	for _, r := range hitl.Requests([]graph.Interrupt{in}) {
		q.Approval = &approval{r.Call, r.Number, r.Attempts, r.Doubt, r.Budget}
	}
	return q
}
