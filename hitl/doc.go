// Package hitl puts a person in the loop.
//
// A [Question] pauses a node until someone answers it. The pause is stored, so
// the answer may come days later, in another process.
//
// A [Gate] stands between a node and its side effects. The node proposes calls,
// a policy allows, denies or asks about each, and only what was allowed or
// accepted runs: once, within the run's budget, and with the arguments shown.
//
// The other side needs no graph. [Requests] picks the approvals from a thread's
// interrupts, a [Request] makes the answers, [Audit] lists who decided what, and
// [Results] lists a run's calls.
package hitl
