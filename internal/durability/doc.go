// Package durability holds the tests of docs/durability.md that span the engine
// and the stores: failing calls, killed processes, damaged records, growth,
// changed graphs, and threads that earlier releases stored.
package durability
