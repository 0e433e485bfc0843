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
// branch waits for a slow one at each step; to let a branch run ahead, make it a
// subgraph.
//
// A node with several incoming edges runs once, after every branch that was
// taken. [EachArrival], [Deferred] and [Builder.AddJoin] are the other ways to
// bring branches together.
//
// # Threads
//
// [Graph.Invoke] stores nothing. A [Thread] stores each superstep and each
// finished task, so its run can pause for a person, fail or crash, and go on later
// in any process. A task that had not finished runs again from the top: [Once]
// keeps it from repeating an effect.
//
// # Building on the engine
//
// Packages hitl, budget and agent use only what is exported here: [Ask] to pause,
// the [Journal] to keep records, [Settings] and [WithCheck] for configuration,
// [Emit] for events, and [WithMiddleware] to wrap nodes.
package graph
