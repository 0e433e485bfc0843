package inspect

import (
	"context"
	"slices"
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

// A fate is how one question stands. With neither part, it was dropped unanswered.
type fate struct {
	Pending *question `json:"pending,omitzero"`
	Record  *record   `json:"record,omitzero"`
}

type fateView struct {
	Thread threadView      `json:"thread"` // without its tasks and questions
	Fates  map[string]fate `json:"fates"`
}

// getQuestions says what has become of each question whose "id" is given. The page
// shows no decision but those that it reads here.
func (tv *threadViewer) getQuestions(r *request) (fateView, error) {
	v := fateView{Fates: map[string]fate{}}
	t, err := r.thread()
	if err != nil {
		return v, err
	}
	for _, id := range r.URL.Query()["id"] {
		v.Fates[id] = fate{}
	}
	// A question may be answered, or have its answer refused, between two reads. With
	// the replies read on both sides of the summary, it is found in one of the three.
	if err := v.addRecords(r.Context(), t); err != nil {
		return v, err
	}
	s, err := t.Summary(r.Context())
	if err != nil {
		return v, err
	}
	v.Thread, err = tv.viewOf(r.Context(), s)
	if err != nil {
		return v, err
	}
	for _, in := range v.Thread.Summary.Interrupts {
		if _, wanted := v.Fates[in.ID]; wanted {
			v.Fates[in.ID] = fate{Pending: new(questionOf(in))}
		}
	}
	v.Thread.Tasks, v.Thread.Interrupts = nil, nil
	return v, v.addRecords(r.Context(), t)
}

func (v fateView) addRecords(ctx context.Context, t *graph.StoredThread) error {
	replies, err := t.Replies(ctx)
	if err != nil {
		return err
	}
	replies = slices.DeleteFunc(replies, func(reply graph.Reply) bool {
		f, wanted := v.Fates[reply.ID]
		return !wanted || f.Pending != nil
	})
	records, err := recordsOf(ctx, t, replies)
	for _, rec := range records {
		v.Fates[rec.ID] = fate{Record: &rec}
	}
	return err
}
