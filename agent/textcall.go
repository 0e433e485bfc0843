package agent

import (
	"encoding/json"
	"regexp"
	"strings"
	"unicode"
)

// A server that cannot parse its model's calls passes them on as the reply's text. Such a
// call is never run, since the model may only be quoting a page that it has read. But
// neither is it an answer.

var (
	// callMarkup matches the markup in which the common open models begin a call.
	callMarkup = regexp.MustCompile(`<tool_call>|<tools>|<function[= ]|<function_call>|<invoke |\[TOOL_CALLS\]|<\|python_tag\|>|<\|tool_call|<｜tool▁call|to=functions\.`)
	// quotedCode matches what a model puts in backticks, in order to talk about it.
	quotedCode = regexp.MustCompile("(?s)```.*?```|`[^`\n]*`")
)

// calledInText returns the name of the tool that a reply's text tries to call, or "".
// If the answer is meant to be JSON, any JSON is left for its schema to judge.
func calledInText(reply Message, tools []*Tool, wantsJSON bool) string {
	const reach = 200 // bytes after the markup, in which the name comes
	if len(tools) == 0 || len(reply.Calls) > 0 {
		return ""
	}
	text := reply.Text
	var named func(tool string) bool
	prose := quotedCode.ReplaceAllString(text, "")
	markup := callMarkup.FindStringIndex(prose)
	switch {
	case wantsJSON && json.Valid([]byte(answerJSON(text))):
		return ""
	case markup != nil:
		after := letters(prose[markup[1]:min(markup[1]+reach, len(prose))])
		named = func(tool string) bool { return strings.Contains(after, tool) }
	default:
		name := letters(nameInJSONCall(text))
		named = func(tool string) bool { return tool == name }
	}
	for _, t := range tools {
		if tool := letters(t.spec.Name); tool != "" && named(tool) {
			return t.spec.Name
		}
	}
	return ""
}

// nameInJSONCall returns the name in the call, or list of calls, with which text begins.
func nameInJSONCall(text string) string {
	type call struct {
		Name                  string
		Arguments, Parameters json.RawMessage
	}
	var c struct {
		call
		Function call
	}
	first := strings.TrimLeft(answerJSON(text), "[ \t\r\n")
	if json.NewDecoder(strings.NewReader(first)).Decode(&c) != nil {
		return ""
	}
	for _, c := range []call{c.call, c.Function} {
		if c.Arguments != nil || c.Parameters != nil {
			return c.Name
		}
	}
	return ""
}

// letters leaves out the punctuation of a name, which an adapter may have changed.
func letters(name string) string {
	return strings.Map(func(r rune) rune {
		if unicode.IsLetter(r) || unicode.IsDigit(r) {
			return r
		}
		return -1
	}, name)
}
