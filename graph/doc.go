// Package graph builds and runs state graphs.
//
// A graph is nodes, which are Go funcs, and edges between them. Its state is a
// set of typed channels from package state. Describe it with a [Builder], and
// compile it to a [Graph].
//
// # Supersteps
//
// A run advances in supersteps. All tasks of one superstep run at once, and see
// the same state. When they have all finished, their writes are merged in a fixed
// order (that of AddNode, then Sends as they were sent), and their edges schedule
// the next superstep. So timing never changes a result. It also means that a fast
// branch waits for a slow one at each step, unless it is a subgraph or the graph has
// [WithRunAhead].
//
// # Routing
//
// An edge always fires. A router chooses among the targets declared with it, and a node
// with [Targets] may put a [Goto] in its own update. [Send] starts a task for each item
// of a batch. [Exit] ends the run.
//
// A node with several incoming edges runs once, after every branch that was
// taken. [EachArrival], [Deferred] and [Builder.AddJoin] are the other ways to
// bring branches together.
//
// # Threads
//
// [Graph.Invoke] stores nothing. A [Thread] stores each superstep and each
// finished task, so its run can pause for a person, fail or crash, and go on later
// in any process with [Thread.Resume]. A task that had not finished runs again from
// the top: [Once] keeps it from repeating an effect. Limits and breakpoints that were
// given through With stay with the run.
//
// Between calls, [Thread.Edit], [Thread.Update] and [StoredThread.Fork] change a thread,
// and [Thread.Resend] and [Thread.Skip] get it past a task that keeps failing. [Stored]
// reads and answers one without the graph's code.
//
// # Graphs inside graphs
//
// [Builder.AddSubgraph] makes a graph one node of another. They share the channels that
// both have, and [InParent] routes from the one to the other.
//
// A node may also invoke a graph with its own context. That graph joins the node's run:
// it is under the same caps, it can pause, and its finished steps are not repeated.
// [Detach] opts out. Either kind keeps its own checkpoints, which [Thread.In] reaches.
//
// # Hosting runs
//
// [Graph.Stream] and [WithObserver] report each [Event]. [Thread.Accept] stores input
// without running it, [StoredThread.Answer] works while the thread is busy, and
// [OutcomeOf] says how a call ended. Package runner runs graphs in the background.
//
// # Building on the engine
//
// Packages hitl, budget and agent use only what is exported here: [Ask] to pause,
// the [Journal] to keep records, [Draft] to show progress, [Settings], [Safeguards] and
// [WithCheck] for configuration, [Emit] for events, and [WithMiddleware] to wrap nodes.
package graph
