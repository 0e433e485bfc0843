// Package agent connects graphs to language models and tools.
//
// A conversation is a list of [Message] values, which are the same for every
// provider and can be kept in a [Messages] channel. A [Model] turns a [Request]
// into a [Reply]; the packages openai and anthropic below this one provide models,
// and agenttest provides a scripted one. A [Tool] is a Go func that a model may
// ask for: make one with [NewTool], or take an MCP server's with package mcp.
//
// An [Agent] is a model with its tool loop. [Agent.Node] makes a node of it, and
// [Agent.Run] and [Output.Run] serve a node that builds its own prompt. A [Window]
// keeps a long conversation within what the model takes. A [Judge] scores work and
// picks a route, and a [ReviseLoop] joins the two.
//
// Agents work in teams through [Agent.AsTool], [NewGraphTool], [Handover] and [Swarm].
//
// Every reply is recorded before it is acted on, every tool call goes through a
// gate of package hitl, and both are charged to the run's budget. So a resume pays
// for nothing twice, and the call that a person approved is the one that runs.
// [Turns] and [Prompt] read back what each model call was told, and what it cost.
package agent
