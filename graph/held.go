package graph

import (
	"slices"

	"github.com/superstep/superstep/internal/thread"
	"github.com/superstep/superstep/state"
)

// heldDrafts stands in for a task's stored drafts in a frame that stores nothing. Only
// an error route can want them there. The journal's lock guards it while the task runs.
type heldDrafts struct {
	own    []heldDraft
	inside bool // a task of its subgraph has drafted
}

type heldDraft struct {
	key    string
	writes state.Update // with those that close it
}

func heldBy(task thread.Task) *heldDrafts {
	return task.Memo("drafts", func() any { return &heldDrafts{} }).(*heldDrafts)
}

// hasErrorRoute reports whether a's node has one, or a subgraph around it does.
func hasErrorRoute(a *attempt) bool {
	return a.node.errorTarget != nil || a.frame.kind == subgraphFrame && hasErrorRoute(a.frame.owner)
}

// holdDraft adds a draft to those of a's task.
func holdDraft(a *attempt, draft heldDraft) {
	held := heldBy(a.records())
	at := slices.IndexFunc(held.own, func(old heldDraft) bool { return old.key == draft.key })
	if at < 0 {
		held.own = append(held.own, draft)
	} else {
		held.own[at] = draft
	}
	for f := a.frame; f.kind == subgraphFrame; f = f.parent {
		heldBy(f.owner.records()).inside = true
	}
}

// salvageHeld is salvage for a frame that stores nothing.
func salvageHeld(t *task) (writes state.Update) {
	var a attempt
	a.prepare(&site{frame: t.frame}, t)
	held := heldBy(a.records())
	for _, draft := range held.own {
		writes = append(writes, draft.writes...)
	}
	if !held.inside || t.extra().inner == nil {
		return writes
	}
	var since state.Update
	for i := range t.inner.tasks {
		if inner := &t.inner.tasks[i]; inner.status == finished {
			since = append(since, inner.result.Writes...)
		} else {
			since = append(since, salvageHeld(inner)...)
		}
	}
	return append(writes, exportsWith(t.frame, t.inner, since)...)
}
