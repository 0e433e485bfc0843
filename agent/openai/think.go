package openai

import (
	"strings"
	"unicode"
)

// thinkTags maps each tag that opens a block of reasoning to the one that closes it.
var thinkTags = map[string]string{"<think>": "</think>", "<thought>": "</thought>", "[THINK]": "[/THINK]"}

// A thinkSplitter tells a reply's text from the think block that opens it on a
// server that does not parse one. A tag may be split between pieces, so what could
// be the start of one is held back. A tag later in the text is only text.
type thinkSplitter struct {
	onText, onThought func(string)

	place         place
	held          string
	opening       string // the tag, once it has been seen
	text, thought strings.Builder
}

type place int

const (
	atStart place = iota
	inThought
	afterThought
	inText
)

func (s *thinkSplitter) add(piece string) {
	s.held += piece
	if s.place == atStart {
		s.findOpening()
	}
	if s.place == inThought {
		s.findClosing()
	}
	if s.place == afterThought {
		s.held = strings.TrimLeftFunc(s.held, unicode.IsSpace)
		if s.held != "" {
			s.place = inText
		}
	}
	if s.place == inText {
		s.passText()
	}
}

func (s *thinkSplitter) findOpening() {
	const mostSpace = 64
	start := strings.TrimLeftFunc(s.held, unicode.IsSpace)
	possible := false
	for tag := range thinkTags {
		if rest, ok := strings.CutPrefix(start, tag); ok {
			s.place, s.opening, s.held = inThought, tag, rest
			return
		}
		possible = possible || strings.HasPrefix(tag, start)
	}
	if !possible || len(s.held) > mostSpace {
		s.place = inText
	}
}

func (s *thinkSplitter) findClosing() {
	closing := thinkTags[s.opening]
	thought, rest, closed := strings.Cut(s.held, closing)
	if closed {
		s.place = afterThought
	} else if i := strings.LastIndexByte(s.held, closing[0]); i >= 0 && strings.HasPrefix(closing, s.held[i:]) {
		thought, rest = s.held[:i], s.held[i:]
	}
	s.held = rest
	s.thought.WriteString(thought)
	s.onThought(thought)
}

func (s *thinkSplitter) passText() {
	s.text.WriteString(s.held)
	s.onText(s.held)
	s.held = ""
}

// end returns the text, and the think block with its tags if there was one.
func (s *thinkSplitter) end() (text, block string) {
	if s.place == inThought {
		s.thought.WriteString(s.held)
		s.onThought(s.held)
		s.held = ""
	}
	s.passText()
	text = s.text.String()
	if s.opening != "" {
		return text, s.opening + s.thought.String() + thinkTags[s.opening]
	}
	// A chat template may put the opening tag in the prompt. That shows only now.
	thought, rest, closed := strings.Cut(text, "\n</think>\n")
	if !closed || strings.Contains(thought, "<think>") {
		return text, ""
	}
	s.onThought(thought)
	return strings.TrimLeftFunc(rest, unicode.IsSpace), "<think>\n" + thought + "\n</think>"
}
