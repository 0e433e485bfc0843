// Package bench times superstep beside eino, DBOS and each workload's floor. It
// is a module of its own, so that peers stay out of the library's go.mod.
//
//	go test -run '^$' -bench Table    # the table, and the chart with -chart FILE
//	go test -run '^$' -bench Wide     # every feature at three sizes
//	go test -run '^$' -bench Billed   # what prompt caching saves
//	go test                           # each workload once, checking its result
//
// docs/performance.md has the method and the current figures.
package bench
