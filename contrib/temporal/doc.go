// Package temporal has Temporal find the workers for a [runner.Runner].
//
// Package runner still does the work, inside an activity, so nodes stay plain Go with
// no rules of determinism. Temporal decides where a thread runs, keeps its timer, and
// notices when its worker is lost. Input, answers and state go to the store, which all
// processes share; Temporal's history holds the thread's ID and its graph's name.
//
// Make a [Client] in each process, and call [Client.Start] in place of [runner.Start].
//
// # How the two servers stay in step
//
// The store alone says what a thread is to do, and a worker asks it while holding the
// thread's lease. So an activity that is delivered twice does no harm.
//
// A request is stored first, and then Temporal is told. If that fails, or the process
// dies between the two, a worker finds the thread overdue in the store and tells
// Temporal itself. So nothing is left stored with no one to run it.
package temporal
