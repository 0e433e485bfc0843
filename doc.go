// Package superstep is a library for durable state graphs, modelled on
// LangGraph's StateGraph. This package is only a map of the others.
//
// The core needs nothing but the standard library:
//
//   - [github.com/superstep/superstep/state] declares typed channels.
//   - [github.com/superstep/superstep/reducer] says how writes to one combine.
//   - [github.com/superstep/superstep/graph] builds and runs graphs. Start here.
//   - [github.com/superstep/superstep/checkpoint] keeps threads: in memory,
//     and below it in SQLite and PostgreSQL.
//   - [github.com/superstep/superstep/budget] caps calls, tokens and cost.
//   - [github.com/superstep/superstep/hitl] asks people, and gates side effects.
//
// On the core stand:
//
//   - [github.com/superstep/superstep/agent], for model nodes, tools and judges.
//   - [github.com/superstep/superstep/yamlgraph], for workflows in YAML.
//   - [github.com/superstep/superstep/contrib/inspect], a web page with an approval inbox.
//   - [github.com/superstep/superstep/contrib/otel], for OpenTelemetry.
//   - [github.com/superstep/superstep/contrib/temporal], to run on Temporal workers.
package superstep
