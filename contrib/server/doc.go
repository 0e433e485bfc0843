// Package server serves graphs to LangGraph's own clients, such as its SDK and the
// useStream hook, as one [net/http.Handler].
//
// The handler is a thin layer over a [runner.Runner], which keeps the threads and does
// the work. Give [New] the runner, and a func that says who each request is from.
//
// A user reaches only their own threads, memory and crons, and does only what their
// [Right]s allow. A client writes only a graph's declared inputs, and sees only its
// declared outputs. In a conversation it can write only the user's messages. Nodes and
// tools learn who they work for from [CallerOf].
//
// docs/server.md lists the routes and limits, and where the handler differs from
// LangGraph's server.
package server
