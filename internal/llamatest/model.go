package llamatest

import (
	_ "embed"
	"math"
	"math/rand/v2"
	"slices"
	"strings"
)

// chatTemplate is ChatML, with calls in <tool_call> tags.
//
//go:embed chat.jinja
var chatTemplate string

const width = 64

// The kinds of token.
const (
	normal  int32 = 1
	control int32 = 3
	tag     int32 = 4
)

// tinyModel returns a model of one layer with random weights. It knows nothing, but
// the server's grammars make it write valid calls and JSON.
func tinyModel(thinks bool) []byte {
	tokens, kinds := vocabulary()
	history, prompt := "", ""
	if thinks {
		history = `{%- if m.reasoning_content %}{{- '<think>\n' + m.reasoning_content + '\n</think>\n\n' }}{%- endif %}`
		prompt = `<think>\n`
	}
	var g gguf
	g.set("general.architecture", "llama")
	g.set("general.name", "tiny")
	g.set("llama.context_length", 32768)
	g.set("llama.embedding_length", width)
	g.set("llama.block_count", 1)
	g.set("llama.feed_forward_length", width)
	g.set("llama.attention.head_count", 2)
	g.set("llama.attention.head_count_kv", 2)
	g.set("llama.attention.layer_norm_rms_epsilon", float32(1e-5))
	g.set("llama.rope.dimension_count", width/2)
	g.set("tokenizer.ggml.model", "gpt2")
	g.set("tokenizer.ggml.pre", "qwen2")
	g.set("tokenizer.ggml.tokens", tokens)
	g.set("tokenizer.ggml.token_type", kinds)
	g.set("tokenizer.ggml.merges", []string{tokens[0] + " " + tokens[0]})
	g.set("tokenizer.ggml.bos_token_id", slices.Index(tokens, "<|endoftext|>"))
	g.set("tokenizer.ggml.eos_token_id", slices.Index(tokens, "<|im_end|>"))
	g.set("tokenizer.ggml.add_bos_token", false)
	g.set("tokenizer.chat_template", strings.NewReplacer("THINK_HISTORY", history, "THINK_PROMPT", prompt).Replace(chatTemplate))
	addWeights(&g, tokens, thinks)
	return g.bytes()
}

// vocabulary returns a token for each byte, spelt as GPT-2 does, and a few more.
func vocabulary() (tokens []string, kinds []int32) {
	add := func(kind int32, texts ...string) {
		tokens = append(tokens, texts...)
		kinds = append(kinds, slices.Repeat([]int32{kind}, len(texts))...)
	}
	standIn := rune(256)
	for b := range rune(256) {
		if b > ' ' && b <= '~' || b > 0xA0 && b != 0xAD {
			add(normal, string(b))
		} else {
			add(normal, string(standIn))
			standIn++
		}
	}
	add(normal, tokens[0]+tokens[0]) // the tokenizer needs one merge
	add(control, "<|endoftext|>", "<|im_start|>", "<|im_end|>")
	add(tag, "<tool_call>", "</tool_call>", "<think>", "</think>")
	return tokens, kinds
}

// bias returns how much a token is favoured. Only printable ASCII is drawn, and what
// closes a string, an object or a turn comes soon.
func bias(id int, token string, thinks bool) float32 {
	const never = -30
	switch {
	case token == "</think>" && thinks:
		return 2
	case token == "<|im_end|>", token == `"`, token == "}", token == "]":
		return 1
	case token == "<tool_call>", id >= 'a' && id <= 'z':
		return 0
	case token == ",": // or a list of calls would never end
		return -7
	case token == "<": // so that a tag is never spelt out
		return never
	case token == "</tool_call>", id == '\n', id >= ' ' && id <= '~':
		return -4
	}
	return never
}

func addWeights(g *gguf, tokens []string, thinks bool) {
	random := rand.New(rand.NewPCG(0, 0))
	noise := func(rows int) [][]float32 {
		matrix := make([][]float32, rows)
		for i := range matrix {
			for range width {
				matrix[i] = append(matrix[i], float32(random.NormFloat64()*0.01))
			}
		}
		return matrix
	}
	// The first dimension is constant, which gives each token its bias. Each of the
	// next two makes one token follow another, as the server's grammar for calls expects.
	embedding, output := noise(len(tokens)), noise(len(tokens))
	for id, token := range tokens {
		copy(embedding[id], []float32{1, 0, 0})
		copy(output[id], []float32{bias(id, token, thinks) / float32(math.Sqrt(width)), 0, 0})
	}
	for i, pair := range [][2]string{{"<tool_call>", tokens['\n']}, {"</tool_call>", "<|im_end|>"}} {
		embedding[slices.Index(tokens, pair[0])][i+1] = 0.2
		output[slices.Index(tokens, pair[1])][i+1] = 10
	}
	g.add("token_embd.weight", embedding)
	g.add("output.weight", output)
	for _, name := range []string{"output_norm", "blk.0.attn_norm", "blk.0.ffn_norm"} {
		g.add(name+".weight", [][]float32{slices.Repeat([]float32{1}, width)})
	}
	for _, name := range []string{"attn_q", "attn_k", "attn_v", "attn_output", "ffn_gate", "ffn_up", "ffn_down"} {
		g.add("blk.0."+name+".weight", noise(width))
	}
}
