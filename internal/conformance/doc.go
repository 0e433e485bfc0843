// Package conformance holds only tests. They play two corpora of graphs and
// scripts through the public API, on every store: one recorded from LangGraph,
// and one computed from the fan-in rule. testdata/FORMAT.md describes them.
//
// With CONFORMANCE_CASES=file.jsonl they play that file instead.
package conformance
