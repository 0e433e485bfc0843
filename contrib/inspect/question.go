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
	Expired  bool      `json:"expired,omitzero"`   // by the server's clock, which is the one that counts
	QueuedBy string    `json:"queued_by,omitzero"` // whose decision waits for the thread to be free
	Problem  string    `json:"problem,omitzero"`   // why a queued decision was not recorded
}

// An approval is what a [hitl.Request] adds to its interrupt.
type approval struct {
	Call     hitl.Call    `json:"call"`
	Number   int          `json:"number"`
	Attempts int          `json:"attempts,omitzero"`
	Doubt    string       `json:"doubt,omitzero"`
	Budget   budget.Usage `json:"budget"`
}

func (h *Handler) question(thread string, in graph.Interrupt) question {
	q := question{Interrupt: in, Expired: !in.Deadline.IsZero() && !time.Now().Before(in.Deadline)}
	q.QueuedBy, q.Problem = h.desk.status(thread, in.ID)
	for _, r := range hitl.Requests([]graph.Interrupt{in}) {
		q.Approval = &approval{r.Call, r.Number, r.Attempts, r.Doubt, r.Budget}
	}
	return q
}
