package agent

import (
	"fmt"
	"mime"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/superstep/superstep/agent/internal/mediatype"
	"github.com/superstep/superstep/graph"
)

// Sizes here are upper bounds on tokens. No token is shorter than a byte.
const (
	framingTokens  = 16  // around a message, call, result or tool
	fileTokens     = 64  // around a file, in the adapters' words
	preambleTokens = 600 // what a provider adds to explain tools or a schema
	// imageTokens holds for an image of any size, since providers scale it down. The most
	// that we know of is gpt-4o-mini's 48,169, of which its context has to hold only a part.
	imageTokens = 50_000
)

// An inputBound is the most that the input of one request can come to.
type inputBound struct {
	tokens int
	// unbounded, if set, is a file that may add more, up to all that the model takes.
	unbounded *File
	// size is the part of our own bound that a later request may share. See [inputCount].
	size int
}

// inputBound bounds the input of req. If that begins with the last request, the
// provider's count stands in for our bound on that part.
func (l *loop) inputBound(req *Request) inputBound {
	standing := standingSize(req.System, req.Tools)
	b := inputBound{size: min(standing, standingSize(l.System, specsOf(l.tools)))}
	b.tokens = standing + framingTokens + len(req.OutputSchema)
	if len(req.Tools)+len(req.OutputSchema) > 0 {
		b.tokens += preambleTokens
	}
	for i := range req.Messages {
		m := &req.Messages[i]
		size := messageSize(m)
		b.size += size
		b.tokens += size
		if b.unbounded == nil {
			b.unbounded = unboundedFile(m)
		}
		if b.size != l.counted.InputSize || l.counted.InputTokens <= 0 {
			continue
		}
		// The margin is for a model that is swapped during a pause.
		counted := l.counted.InputTokens + l.counted.InputTokens/4
		if counted < b.size || b.unbounded != nil {
			b.tokens += counted - b.size
		}
		b.unbounded = nil
	}
	return b
}

// within returns the most tokens that a reply can read, if the model takes context
// tokens at once and may use the provider's own tools that often.
func (b inputBound) within(context, uses int) int {
	tokens := b.tokens
	if b.unbounded != nil {
		tokens += context
	}
	if uses == 0 {
		return tokens
	}
	// The model reads it all again after each use, and after one that is turned down.
	return (uses + 2) * max(tokens, context)
}

// lacksContext returns why a call has no bound, if its model's context is not known.
func (b inputBound) lacksContext(uses int) error {
	const cure = "under a cap on tokens or cost, set the model's ContextTokens, and that much is reserved for it"
	if uses > 0 {
		return misuse(fmt.Errorf("nothing but the model's context limits what the provider's tools add to the input; %s", cure))
	}
	if f := b.unbounded; f != nil {
		reason := "nothing but the model's context limits its tokens; " + cure
		return graph.Permanent(&FileError{Name: f.Name, MediaType: f.MediaType, Reason: reason})
	}
	return nil
}

// fileSize bounds the tokens in f's content. If that cannot be done, it returns a guess:
// a small PDF may have many pages, and a URL says nothing of what is there.
func fileSize(f *File) (size int, bounded bool) {
	kind := kindOf(f)
	switch {
	case mediatype.IsImage(kind):
		return imageTokens, true
	case !mediatype.IsText(kind) || f.URL != "":
		return len(f.Data), false
	case isUTF8Text(f):
		return len(f.Data), true
	}
	return utf8.UTFMax * len(f.Data), true // it is sent as UTF-8
}

// kindOf returns f's media type in lower case, without parameters.
func kindOf(f *File) string {
	kind, _, _ := strings.Cut(f.MediaType, ";")
	return strings.ToLower(strings.TrimSpace(kind))
}

// isUTF8Text reports whether f's Data is text that goes to a model as it is.
func isUTF8Text(f *File) bool {
	kind, parameters, _ := mime.ParseMediaType(f.MediaType) // a bad parameter leaves the type
	charset := strings.ToLower(parameters["charset"])
	return mediatype.IsText(kind) && slices.Contains([]string{"", "utf-8", "utf8"}, charset) && utf8.Valid(f.Data)
}

func filesSize(files []File) int {
	size := 0
	for i := range files {
		content, _ := fileSize(&files[i])
		size += fileTokens + len(strconv.Quote(files[i].Name)) + len(files[i].MediaType) + content
	}
	return size
}

// unboundedFile returns the first of m's files whose tokens have no bound, or nil.
func unboundedFile(m *Message) *File {
	files := slices.Clip(m.Files)
	for _, r := range m.Results {
		files = append(files, r.Files...)
	}
	for i := range files {
		if _, bounded := fileSize(&files[i]); !bounded {
			return &files[i]
		}
	}
	return nil
}

// messageSize bounds the tokens in m, unless it has an [unboundedFile].
func messageSize(m *Message) int {
	size := framingTokens + len(m.Text) + filesSize(m.Files)
	for _, c := range m.Calls {
		size += framingTokens + len(c.ID) + len(c.Name) + len(c.Arguments)
	}
	for _, r := range m.Results {
		size += framingTokens + len(r.CallID) + len(r.Text) + filesSize(r.Files)
	}
	for _, o := range m.Opaque {
		size += len(o.Data)
	}
	return size
}

// standingSize bounds the tokens in what a request holds besides messages.
func standingSize(system string, tools []ToolSpec) int {
	size := len(system)
	for _, t := range tools {
		size += framingTokens + len(t.Name) + len(t.Description) + len(t.Schema)
	}
	return size
}
