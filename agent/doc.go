// Package agent connects graphs to language models and tools.
//
// A conversation is a list of [Message] values, which are the same for every
// provider and can be kept in a checkpoint. A [Model] turns a [Request] into a
// [Reply]; the packages openai and anthropic below this one provide models, and
// agenttest provides a scripted one. A [Tool] is a Go func that a model may
// ask for: make one with [NewTool], or take an MCP server's with package mcp.
package agent
