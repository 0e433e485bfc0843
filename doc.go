// Package superstep is a library for durable state graphs, modelled on LangGraph. This
// package is only a map of the others. To learn the library, read docs/tutorial.md.
//
// The core needs nothing but the standard library and golang.org/x/sync:
//
//   - [github.com/superstep/superstep/state] declares typed channels.
//   - [github.com/superstep/superstep/reducer] says how writes to one combine.
//   - [github.com/superstep/superstep/graph] builds and runs graphs. Start here.
//   - [github.com/superstep/superstep/checkpoint] keeps threads: in memory,
//     and below it in SQLite and PostgreSQL, encrypted or not.
//   - [github.com/superstep/superstep/memory] keeps what outlasts a thread.
//   - [github.com/superstep/superstep/budget] caps calls, tokens and cost.
//   - [github.com/superstep/superstep/hitl] asks people, and gates side effects.
//
// On the core stand:
//
//   - [github.com/superstep/superstep/agent], for models, tools, teams and judges.
//   - [github.com/superstep/superstep/runner], for runs that are queued, woken and recovered.
//   - [github.com/superstep/superstep/yamlgraph], for workflows in YAML.
//   - [github.com/superstep/superstep/contrib/server], an HTTP API for LangGraph's clients.
//   - [github.com/superstep/superstep/contrib/inspect], a web page with an approval inbox.
//   - [github.com/superstep/superstep/contrib/otel], for OpenTelemetry.
//   - [github.com/superstep/superstep/contrib/temporal], to run on Temporal workers.
package superstep
