// Package budget caps what a run may use: calls, tokens, money, or any other
// unit that can be counted in integers.
//
// Set caps on the run with [WithCaps], and on a node with [Caps]. A node then
// calls [Spend] before it acts, and may settle the true amount afterwards. What
// does not fit every cap around the node is refused with an [*ExhaustedError].
// The node can handle that, or return it: the run then stops, and can be resumed
// under a higher cap.
//
// The ledger is in the run's journal. So parallel branches and subgraphs share
// it, a pause, crash or fork refunds no work that may have begun, and new input
// starts afresh.
package budget
