package yamlgraph

import (
	"errors"
	"strings"

	"go.yaml.in/yaml/v4"

	"github.com/superstep/superstep/internal/termtext"
)

// syntaxError turns the parser's complaint into a cause and a cure.
func syntaxError(c *collector, err error) {
	problem, ok := errors.AsType[*yaml.LoadError](err)
	if !ok {
		problem = &yaml.LoadError{Message: err.Error()}
	}
	lines := strings.Split(strings.TrimSuffix(c.text, "\n"), "\n")
	has := func(s string) bool { return strings.Contains(problem.Message, s) }
	at := position{max(problem.Mark.Line, 1), max(problem.Mark.Column, 1)}
	began := position{problem.ContextMark.Line, max(problem.ContextMark.Column, 1)}
	// What was never finished is noticed far from where it can be mended.
	unfinished := has("expected ':'") || has("end of stream") || at.line > len(lines)
	if unfinished && began.line > 0 {
		at = began
	}
	if at.line > len(lines) {
		at = position{len(lines), len([]rune(lines[len(lines)-1])) + 1}
	}

	line := lines[at.line-1]
	indent := line[:len(line)-len(strings.TrimLeft(line, " \t"))]
	if tab := strings.IndexByte(indent, '\t'); tab >= 0 && (at.column <= len(indent)+1 || has(" tab")) {
		c.errorf(CodeYAMLParseError, position{at.line, tab + 1}, "", "this line is indented with a tab, which YAML does not allow").
			fix("indent with spaces")
		return
	}
	if has(errTooDeep.Error()) {
		tooDeep(c, at)
		return
	}

	fix := syntaxFix(problem.Message, lines, at)
	message := termtext.Clip(swap(problem.Message, standIns, falseBreaks), maxExcerpt)
	if problem.ContextMsg != "" && began.line > 0 && began.line != at.line {
		c.errorf(CodeYAMLParseError, at, "", "%s, %s that starts on line %d", message, problem.ContextMsg, began.line).fix("%s", fix)
		return
	}
	c.errorf(CodeYAMLParseError, at, "", "%s", strings.TrimSpace(message+" "+problem.ContextMsg)).fix("%s", fix)
}

// syntaxFix guesses the cure from the parser's complaint, which has no code to go by.
func syntaxFix(complaint string, lines []string, at position) string {
	has := func(s string) bool { return strings.Contains(complaint, s) }
	line := lines[at.line-1]
	chars := []rune(line)
	switch {
	case at.column <= len(chars) && chars[at.column-1] == '\t':
		return "replace the tab with spaces"
	case strings.HasPrefix(line, "```"):
		return "remove the Markdown code fence, here and at the other end"
	case strings.Contains(line, ":\u00a0"), at.line > 1 && strings.Contains(lines[at.line-2], ":\u00a0"):
		return "replace the no-break space after the colon, here or on the line above, with a plain space"
	case has("mapping values are not allowed"):
		return `put quotes around text that contains ": ", or line this key up with its neighbours`
	case has("expected ':'"):
		return `write it as "key: value", with a space after the colon`
	case has("end of stream"):
		return "close the quote"
	case has("expected ',' or"):
		return "separate the items with commas, close the bracket, and put quotes around text with special characters"
	case has("unknown anchor"):
		return "define the anchor with &name above its first use, or put quotes around text that starts with *"
	case has("escape"), has("hexadecimal"):
		return "double the backslash, or use single quotes"
	}
	return "check the indentation here and on the line above, and put quotes around text with special characters"
}
