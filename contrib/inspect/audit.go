package inspect

import (
	"slices"

	"github.com/superstep/superstep/budget"
	"github.com/superstep/superstep/graph"
	"github.com/superstep/superstep/hitl"
)

// A record is a settled question. That of an approval has a call and a decision.
type record struct {
	graph.Reply
	Call     hitl.Call     `json:"call,omitzero"`
	Decision hitl.Decision `json:"decision,omitzero"`
}

type auditPage struct {
	Records []record `json:"records"`       // newest first
	Next    int      `json:"next,omitzero"` // the next page's "before"
}

func (h *Handler) getAudit(r *request) (auditPage, error) {
	p := auditPage{Records: []record{}}
	t, before, limit, err := r.backwards()
	if err != nil {
		return p, err
	}
	replies, err := t.Replies(r.Context())
	if err != nil {
		return p, err
	}
	entries, err := hitl.Audit(r.Context(), t)
	if err != nil {
		return p, err
	}
	decided := make(map[string]hitl.AuditEntry, len(entries))
	for _, e := range entries {
		decided[e.Interrupt] = e
	}
	if before > 0 && before < int64(len(replies)) {
		replies = replies[:before]
	}
	p.Next = max(len(replies)-limit, 0)
	for _, reply := range slices.Backward(replies[p.Next:]) {
		p.Records = append(p.Records, record{reply, decided[reply.ID].Call, decided[reply.ID].Decision})
	}
	return p, nil
}

func (h *Handler) getBudget(r *request) (budget.Usage, error) {
	t, err := r.thread()
	if err != nil {
		return budget.Usage{}, err
	}
	run, err := r.number("run")
	if err != nil {
		return budget.Usage{}, err
	}
	return budget.Stored(r.Context(), t, run)
}
