package inspect

import "github.com/superstep/superstep/graph"

// A question is a pending interrupt as the page shows it.
type question struct {
	graph.Interrupt
	QueuedBy string `json:"queued_by,omitzero"` // whose decision waits for the thread to be free
	Problem  string `json:"problem,omitzero"`   // why a queued decision was not recorded
}

func (h *Handler) question(thread string, in graph.Interrupt) question {
	q := question{Interrupt: in}
	q.QueuedBy, q.Problem = h.desk.status(thread, in.ID)
	return q
}

func (h *Handler) getAudit(r *request) ([]graph.Reply, error) {
	t, err := r.thread()
	if err != nil {
		return nil, err
	}
	return t.Replies(r.Context())
}
