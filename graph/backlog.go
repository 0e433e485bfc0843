package graph

import (
	"sync"
	"time"

	"github.com/superstep/superstep/internal/clone"
	"github.com/superstep/superstep/internal/thread"
)

// Emit is [Emit] for news of what the transaction changes. It is sent once that is
// durable, and not if the transaction fails. Listeners hear of transactions in the
// order in which those ran, whichever goroutines made them.
func (tx *Tx) Emit(data any) {
	if tx.err == nil && tx.attempt.frame.listening {
		tx.news = append(tx.news, clone.Any(data))
	}
}

// A backlog holds the events of transactions that a hall has yet to hear, oldest first.
//
// Transactions that share a commit wake in any order, so the first to wake also delivers
// for those before it. Waiting for them instead could deadlock, since the loop over a
// called graph's Stream may itself use the journal.
type backlog struct {
	mu      sync.Mutex
	notices []notice
}

// A notice is an event that may be heard once its ticket is durable.
type notice struct {
	event  Event
	from   *attempt
	to     audience
	ticket thread.Ticket
}

func (b *backlog) add(n notice) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.notices = append(b.notices, n)
}

// next removes the oldest notice, if it is durable.
func (b *backlog) next(durable thread.Ticket) (n notice, ok bool) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if len(b.notices) == 0 || b.notices[0].ticket > durable {
		return n, false
	}
	n = b.notices[0]
	b.notices[0] = notice{}
	b.notices = b.notices[1:]
	return n, true
}

// queueNews is called under the journal's lock, which puts the backlogs in order.
func (tx *Tx) queueNews(ticket thread.Ticket) {
	a := tx.attempt
	for _, data := range tx.news {
		e := a.event(Event{Kind: Custom, Data: data, Provisional: true})
		place(a.frame, &e)
		for _, to := range a.frame.audiences {
			if to.listens() {
				to.hall.backlog.add(notice{e, a, to, ticket})
			}
		}
	}
}

// deliverNews returns once the transaction's events have been heard.
func (tx *Tx) deliverNews(durable thread.Ticket) {
	if len(tx.news) == 0 {
		return
	}
	for _, to := range tx.attempt.frame.audiences {
		to.hall.catchUp(durable)
	}
}

// catchUp delivers what is durable of the backlog.
func (h *hall) catchUp(durable thread.Ticket) {
	h.mu.Lock()
	defer h.mu.Unlock()
	for {
		n, ok := h.backlog.next(durable)
		if !ok {
			return
		}
		// The end of its task is announced under the same lock, so it cannot get ahead.
		if n.from.checkRunning() == nil {
			n.event.Time = time.Now()
			n.to.deliverLocked(n.from.Context, &n.event)
		}
	}
}
