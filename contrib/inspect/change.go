package inspect

import (
	"encoding/json"
	"fmt"

	"github.com/superstep/superstep/graph"
	"github.com/superstep/superstep/state"
)

// seen is part of every change but an answer, which its interrupt's ID pins.
type seen struct {
	// Head, if set, is the latest checkpoint that the user had seen.
	Head int64 `json:"head"`
}

func (s seen) terms(r *request) []graph.ChangeOption {
	return []graph.ChangeOption{graph.By(r.user.Name), graph.IfAt(s.Head)}
}

// An editor changes threads without running them.
type editor struct{ graphs *catalog }

func (ed *editor) subject(r *request) (subject, error) {
	_, s, err := r.summary()
	if err != nil {
		return subject{}, err
	}
	return ed.graphs.subjectOf(r.Context(), s)
}

type editBody struct {
	seen
	Update json.RawMessage `json:"update"`
	// As, if set, is the node of the last superstep, whose routing is then done again.
	As string `json:"as"`
}

// An edit is an update that has been checked.
type edit struct {
	subject
	update state.Update
	as     string
}

func (ed *editor) prepareEdit(r *request, body editBody) (edit, error) {
	found, err := ed.subject(r)
	if err != nil {
		return edit{}, err
	}
	update, err := found.graph.ParseEdit(body.Update)
	if err == nil && len(update) == 0 {
		err = fmt.Errorf("%w: the update writes no channel", errRequest)
	}
	return edit{found, update, body.As}, err
}

func (e edit) apply(r *request, at seen) error {
	if e.as != "" {
		return e.Update(r.Context(), e.as, e.update, at.terms(r)...)
	}
	return e.Edit(r.Context(), e.update, at.terms(r)...)
}

func (ed *editor) postEdit(r *request, body editBody) (outcome, error) {
	e, err := ed.prepareEdit(r, body)
	if err != nil {
		return outcome{}, err
	}
	return outcome{}, r.logged("edited", e.apply(r, body.seen))
}

type forkBody struct {
	editBody
	Checkpoint int64 `json:"checkpoint"`
}

// postFork forks, and then applies the update if there is one. The update is
// checked first, so that a typing mistake leaves no fork behind.
func (ed *editor) postFork(r *request, body forkBody) (outcome, error) {
	t, err := r.history()
	if err != nil {
		return outcome{}, err
	}
	if body.Checkpoint <= 0 {
		return outcome{}, fmt.Errorf("%w: give the checkpoint to fork from", errRequest)
	}
	fork := func() error { return r.logged("forked", t.Fork(r.Context(), body.Checkpoint, body.terms(r)...)) }
	if body.Update == nil || string(body.Update) == "null" {
		return outcome{}, fork()
	}
	e, err := ed.prepareEdit(r, body.editBody)
	if err != nil {
		return outcome{}, err
	}
	if err := fork(); err != nil {
		return outcome{}, err
	}
	var forked seen
	if body.Head != 0 {
		forked.Head = body.Head + 1
	}
	if err := r.logged("edited", e.apply(r, forked)); err != nil {
		return outcome{}, fmt.Errorf("the thread was forked, but not edited: %w", err)
	}
	return outcome{}, nil
}

type skipBody struct {
	seen
	Task string `json:"task"`
}

func (ed *editor) postSkip(r *request, body skipBody) (outcome, error) {
	found, err := ed.subject(r)
	if err != nil {
		return outcome{}, err
	}
	return outcome{}, r.logged("skipped a task", found.Skip(r.Context(), body.Task, body.terms(r)...))
}

type resendBody struct {
	skipBody
	Update json.RawMessage `json:"update"`
}

func (ed *editor) postResend(r *request, body resendBody) (outcome, error) {
	e, err := ed.prepareEdit(r, editBody{Update: body.Update})
	if err != nil {
		return outcome{}, err
	}
	return outcome{}, r.logged("mended a Send", e.Resend(r.Context(), body.Task, e.update, body.terms(r)...))
}
