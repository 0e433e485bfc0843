// Package temporal runs a graph's threads on Temporal workers.
//
// The ordinary runner does the work, inside an activity, so nodes stay plain Go
// with no rules of determinism. Temporal decides where a thread runs and when to
// try again. Input, answers and state go to the store, which all clients and
// workers share; Temporal's history holds the thread's ID and its graph's name.
//
// Make a [Client] in each process. Those that do the work call
// [Client.NewWorker]; any of them can drive a run through [Client.Thread].
//
// # How the two servers stay in step
//
// The store alone says whether a thread is to run, and a worker asks it while
// holding the thread's lease. So an activity that is delivered twice neither
// passes a breakpoint nor repeats a failed node.
//
// A client takes the lease, then tells Temporal, and only then commits. When the
// worker gets the lease, the client's change is either stored or fenced off for
// good. So wherever a client dies, nothing is left stored with no one to run it.
package temporal
