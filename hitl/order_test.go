package hitl_test

import (
	"context"
	"errors"
	"testing"

	"github.com/superstep/superstep/budget"
	"github.com/superstep/superstep/graph"
	"github.com/superstep/superstep/hitl"
)

func TestCallsInOrderWaitForThoseBeforeThem(t *testing.T) {
	w := newWorld(t)
	g := w.gate()
	g.InOrder = func(c hitl.Call) bool { return c.Name != "read" }
	w.branch("n", propose(g, call("pay", "1"), call("pay", "2"), call("pay", "3"), call("read", "4")))
	r := w.pause(of("pay 1", "pay 2", "pay 3"))
	w.pause(of("pay 1"), r[1].Reject("", ""), r[2].Accept("", ""))
	w.wantRan("read 4")
	w.finish(of(hitl.Done, hitl.Rejected, hitl.Done, hitl.Done), r[0].Accept("", ""))
	w.same("order", of("read 4", "pay 1", "pay 3"), each(w.ran, show))
}

func TestWatchSeesEveryStatus(t *testing.T) {
	w := newWorld(t)
	g, seen := w.gate(), make([][]string, 2)
	g.Watch = func(_ *graph.Tx, i int, r hitl.Result[string]) { seen[i] = append(seen[i], string(r.Status)+r.Value) }
	w.branch("n", propose(g, call("pay", "1"), call("read", "2")))
	r := w.pause(of("pay 1"))
	w.finish(of(hitl.Done, hitl.Done), r[0].Accept("", ""))
	w.same("statuses", of(of("proposed", "proposed", "ready", "running", "donepay 1"), of("ready", "running", "doneread 2", "doneread 2")), seen)
}

func TestSuspendedCallIsNotAskedAboutOrChargedAgain(t *testing.T) {
	w, outage := newWorld(t, capCalls(1)), errors.New("outage")
	g, failure := w.gate(), outage
	g.Do = func(context.Context, hitl.Call) (string, error) { return "paid", hitl.Suspend(failure) }
	w.branch("n", propose(g, call("pay", "1")))
	_, err := w.thread().Resume(t.Context(), w.pause(of("pay 1"))[0].Accept("", ""))
	w.is(err, outage)
	failure = nil
	w.finish(of(hitl.Done))
}

func TestMisspeltCapIsAnError(t *testing.T) {
	for _, unit := range of("calls:re_ad", "calls:Read", "Calls:read", "calls.read", "Read") {
		w := newWorld(t, budget.WithCaps(budget.Amounts{unit: 1}))
		_, err := w.branch("n", propose(w.gate(), call("read", "1"))).thread().Invoke(t.Context(), nil)
		w.is(err, graph.ErrInvalid)
		w.wantRan()
	}
}

func TestCapOnALookalikeToolIsNoError(t *testing.T) {
	w := newWorld(t, budget.WithCaps(budget.Amounts{budget.CallsTo("Read"): 0}))
	g := w.gate()
	g.Names = of("read", "Read")
	w.branch("n", propose(g, call("read", "1"))).finish(of(hitl.Done))

	w = newWorld(t, budget.WithCaps(budget.Amounts{budget.CallsTo("Read"): 0, budget.CallsTo("read"): 1}))
	w.branch("n", propose(w.gate(), call("read", "1"))).finish(of(hitl.Done))
}
