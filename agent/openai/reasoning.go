package openai

import (
	"cmp"
	"encoding/json"
	"maps"
	"strings"

	"github.com/superstep/superstep/agent/internal/provider"
)

// chatReasoning gathers reasoning from the fields in which servers stream it. Each
// wants it back under the same name.
type chatReasoning struct {
	plain, content strings.Builder
	details        blockList // OpenRouter's
	thinking       blockList // LiteLLM's
}

// add returns the readable piece of d. A server may send that in several fields at once.
func (r *chatReasoning) add(d delta) string {
	plain, content := provider.Text(d.Reasoning), provider.Text(d.ReasoningContent)
	r.plain.WriteString(plain)
	r.content.WriteString(content)
	return cmp.Or(content, plain, r.details.add(d.ReasoningDetails), r.thinking.add(d.ThinkingBlocks))
}

// data returns the fields to send back with the message, as JSON, or "" if there are none.
func (r *chatReasoning) data(thinkBlock string) string {
	data := provider.JSON(struct {
		Plain      string              `json:"reasoning,omitzero"`
		Content    string              `json:"reasoning_content,omitzero"`
		Details    []provider.Keywords `json:"reasoning_details,omitzero"`
		Thinking   []provider.Keywords `json:"thinking_blocks,omitzero"`
		ThinkBlock string              `json:"content,omitzero"`
	}{r.plain.String(), r.content.String(), r.details.whole(), r.thinking.whole(), thinkBlock})
	if data == "{}" {
		return ""
	}
	return data
}

// A blockList joins the pieces in which blocks of reasoning are streamed. A
// signature comes with a block's last piece, and holds only for the whole.
type blockList []*reasoningBlock

type reasoningBlock struct {
	fields provider.Keywords
	text   strings.Builder
}

// textFields names the field that is streamed, for each type of block that has one.
var textFields = map[string]string{"reasoning.text": "text", "reasoning.summary": "summary", "thinking": "thinking"}

func (b *reasoningBlock) textField() string { return textFields[provider.Text(b.fields["type"])] }

func (b *reasoningBlock) continuesIn(piece provider.Keywords) bool {
	same := func(name string) bool { return string(b.fields[name]) == string(piece[name]) }
	return b.textField() != "" && same("type") && same("index") && provider.Text(b.fields["signature"]) == ""
}

// add returns the text that pieces add.
func (l *blockList) add(pieces []provider.Keywords) (added string) {
	for _, piece := range pieces {
		maps.DeleteFunc(piece, func(_ string, value json.RawMessage) bool { return !provider.Present(value) })
		if len(piece) == 0 {
			continue
		}
		if len(*l) == 0 || !(*l)[len(*l)-1].continuesIn(piece) {
			*l = append(*l, &reasoningBlock{fields: provider.Keywords{}})
		}
		b := (*l)[len(*l)-1]
		maps.Copy(b.fields, piece)
		text := provider.Text(piece[b.textField()])
		// The piece with the signature may repeat all of the text.
		if provider.Text(piece["signature"]) == "" || text != b.text.String() {
			b.text.WriteString(text)
			added += text
		}
	}
	return added
}

func (l blockList) whole() (blocks []provider.Keywords) {
	for _, b := range l {
		if field := b.textField(); field != "" {
			b.fields[field] = json.RawMessage(provider.JSON(b.text.String()))
		}
		blocks = append(blocks, b.fields)
	}
	return blocks
}
