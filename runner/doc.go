// Package runner runs graphs in the background, on the store that they already have.
//
// A host starts a [Runner], and submits input to threads. The runner queues it, runs
// it, goes on when an answer, a signal or a timer comes, and recovers a run whose
// process has died. Any number of processes may share one store: each can submit,
// answer, cancel and listen, whichever of them does the work.
//
// # How it works
//
// Whatever is asked of a thread is first written to its inbox, which needs no lease
// and marks the thread as due. A worker finds threads that are due, takes one's lease,
// and does what the store says is next. Its own records share the graph's commits, so
// each request acts exactly once, wherever a process dies. There is no other
// coordination: no leader, no membership and no sharding.
package runner
