package agent

import (
	"strconv"

	"github.com/superstep/superstep/graph"
	"github.com/superstep/superstep/hitl"
	"github.com/superstep/superstep/internal/channel"
	"github.com/superstep/superstep/state"
)

// A node's turns are shown through drafts. Each turn has one for its messages. While
// its calls are open, each of those has another, whose Closing answers the call if
// the run is abandoned. A draft changes in the transaction that changes its record,
// so the two always agree.

// draftReply shows the coming turn's reply.
func (l *loop) draftReply(tx *graph.Tx, t turn) {
	if l.channel == nil {
		return
	}
	if t.Objection != "" {
		l.draftTurn(tx, nil, t.Message, l.objectionTo(t))
		return
	}
	l.draftTurn(tx, nil, t.Message)
	r := newRound(l, t)
	for i, c := range proposals(t.Message) {
		r.draftCall(tx, i, r.unended(tx, hitl.Record{Call: c}), nil)
	}
}

// draftOutcome shows the coming turn as finished.
func (r *round) draftOutcome(tx *graph.Tx, o outcome) {
	if r.channel == nil {
		return
	}
	r.draftTurn(tx, o.update, r.reply, o.answer)
	for i := range r.reply.Calls {
		tx.Draft(r.callDraftKey(i), graph.Progress{})
	}
}

func (l *loop) draftTurn(tx *graph.Tx, update state.Update, messages ...Message) {
	tx.Draft(l.turnKey(l.turns+1), graph.Progress{Writes: l.drafted(update, messages...)})
}

// draftCall sets what a call is answered with if the run is abandoned now.
func (r *round) draftCall(tx *graph.Tx, index int, result ToolResult, update state.Update) {
	if r.channel == nil {
		return
	}
	m := r.sign(ToolMessage(result), 2)
	whole := m.ID
	m.ID = whole + "-" + strconv.Itoa(index+1)
	if index > 0 {
		m.Stamp.After = whole + "-" + strconv.Itoa(index)
	}
	tx.Draft(r.callDraftKey(index), graph.Progress{Closing: r.drafted(update, m)})
}

func (r *round) callDraftKey(index int) string {
	return r.turnKey(r.turns+1) + "/" + strconv.Itoa(index+1)
}

// drafted returns the writes that show messages and the update of their tools. A
// write to a channel that the graph lacks is left for the node's end to report.
func (l *loop) drafted(update state.Update, messages ...Message) state.Update {
	return append(state.Update{l.channel.Write(messages)}, writesTo(update, channel.Snapshot(l.state).InGraph)...)
}

// unended returns the result for a call that is abandoned before it has ended.
func (r *round) unended(tx *graph.Tx, c hitl.Record) ToolResult {
	result := ToolResult{CallID: c.ID, Text: notRunPrefix + "the conversation moved on before it was approved or started.", IsError: true}
	// A duplicate in another task may run a call without this round's hearing of it.
	if c.Attempts > 0 || find(r.Tools, c.Name).dedupe != nil {
		result.Text = unknownPrefix + "the conversation moved on before it had a result." + ranInside(tx, c)
	}
	return result
}
