package openai

import (
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"net/http"
	"slices"
	"strings"

	"github.com/openai/openai-go/v3/packages/ssestream"

	"github.com/superstep/superstep/agent"
	"github.com/superstep/superstep/agent/internal/provider"
)

// A chunk is one event of the stream. What servers disagree on stays raw.
type chunk struct {
	Model     string
	Object    string
	Error     json.RawMessage
	Citations json.RawMessage // Perplexity
	Usage     chatUsage
	Groq      struct{ Usage chatUsage } `json:"x_groq"`
	Choices   []struct {
		Delta        delta
		FinishReason string `json:"finish_reason"`
		Error        json.RawMessage
		Usage        chatUsage
	}
}

type delta struct {
	Content          json.RawMessage
	Refusal          string
	Reasoning        json.RawMessage
	ReasoningContent json.RawMessage     `json:"reasoning_content"`
	ReasoningDetails []provider.Keywords `json:"reasoning_details"`
	ThinkingBlocks   []provider.Keywords `json:"thinking_blocks"`
	Annotations      json.RawMessage
	FunctionCall     *functionDelta `json:"function_call"`
	ToolCalls        []struct {
		Index    int
		ID       string
		Function functionDelta
		callExtras
	} `json:"tool_calls"`
}

type functionDelta struct {
	Name      string
	Arguments json.RawMessage
}

// callExtras are the fields in which Gemini and LiteLLM sign a call.
type callExtras struct {
	Google  provider.Keywords `json:"extra_content,omitempty"`
	LiteLLM provider.Keywords `json:"provider_specific_fields,omitempty"`
}

type chatUsage struct {
	Prompt     float64 `json:"prompt_tokens"`
	Completion float64 `json:"completion_tokens"`
	Total      float64 `json:"total_tokens"`
	Details    struct {
		Cached     float64 `json:"cached_tokens"`
		CacheWrite float64 `json:"cache_write_tokens"`
	} `json:"prompt_tokens_details"`
	CacheHit      float64 `json:"prompt_cache_hit_tokens"`     // DeepSeek
	CacheCreation float64 `json:"cache_creation_input_tokens"` // LiteLLM
}

func (u chatUsage) usage() agent.Usage {
	return agent.Usage{
		InputTokens: int(u.Prompt),
		// Some servers count reasoning only in the total.
		OutputTokens:     int(max(u.Completion, u.Total-u.Prompt)),
		CachedTokens:     int(cmp.Or(u.Details.Cached, u.CacheHit)),
		CacheWriteTokens: int(cmp.Or(u.Details.CacheWrite, u.CacheCreation)),
	}
}

// chatReply gathers a reply from its chunks.
type chatReply struct {
	out       *provider.Output
	content   thinkSplitter
	refusal   strings.Builder
	reasoning chatReasoning
	calls     *provider.Calls
	finish    string
	done      bool // the stream said [DONE], and was not merely closed
}

func readChat(res *http.Response, out *provider.Output) error {
	events := ssestream.NewDecoder(res)
	defer events.Close()
	r := &chatReply{out: out, content: thinkSplitter{onText: out.Token, onThought: out.Reason}, calls: provider.NewCalls(out)}
	for !r.done && events.Next() {
		if err := cmp.Or(r.add(events.Event()), out.Err()); err != nil {
			return err
		}
	}
	if err := events.Err(); err != nil {
		return err
	}
	return r.end()
}

func (r *chatReply) add(event ssestream.Event) error {
	data := bytes.TrimSpace(event.Data)
	r.done = bytes.HasPrefix(data, []byte("[DONE]"))
	if r.done || len(data) == 0 || event.Type == "ping" {
		return nil
	}
	var c chunk
	err := json.Unmarshal(data, &c)
	if event.Type == "error" || c.Object == "error" || provider.Present(c.Error) {
		return provider.StreamError(data)
	}
	if err != nil {
		return fmt.Errorf("reading the stream: %w", err)
	}
	r.out.Model = cmp.Or(c.Model, r.out.Model)
	r.out.Usage = cmp.Or(c.Usage.usage(), c.Groq.Usage.usage(), r.out.Usage)
	r.citeAddresses(c.Citations)
	if len(c.Choices) == 0 {
		return nil
	}
	choice := c.Choices[0]
	r.citeAnnotations(choice.Delta.Annotations)
	if provider.Present(choice.Error) {
		return provider.StreamError(choice.Error)
	}
	r.out.Usage = cmp.Or(choice.Usage.usage(), r.out.Usage)
	r.noteFinish(strings.ToLower(choice.FinishReason))
	r.out.Reason(r.reasoning.add(choice.Delta))
	r.refusal.WriteString(choice.Delta.Refusal)
	r.addCalls(choice.Delta)
	return addContent(choice.Delta.Content, r.content.add, r.out.Reason)
}

// citeAnnotations takes the sources of a model that searches by itself. Servers do not
// agree on what their places count, so those are left out.
func (r *chatReply) citeAnnotations(list json.RawMessage) {
	var annotations []struct {
		Source struct{ URL, Title, Content string } `json:"url_citation"`
	}
	_ = json.Unmarshal(list, &annotations) // other shapes are not sources
	for _, a := range annotations {
		if a.Source.URL != "" {
			r.out.Cite(agent.Citation{URL: a.Source.URL, Title: a.Source.Title, Quote: a.Source.Content})
		}
	}
}

func (r *chatReply) citeAddresses(list json.RawMessage) {
	var addresses []string
	if json.Unmarshal(list, &addresses) != nil {
		return
	}
	for _, address := range addresses {
		r.out.Cite(agent.Citation{URL: address})
	}
}

// noteFinish keeps a bad ending, although gateways add a "stop" with the usage.
func (r *chatReply) noteFinish(reason string) {
	given := reason != "" && reason != "null"
	if given && (r.finish == "" || finishes[r.finish] == agent.StopEnd) {
		r.finish = reason
	}
}

// addContent reads content that is a string, or a list of typed parts as Mistral sends.
func addContent(content json.RawMessage, onText, onThought func(string)) error {
	if !bytes.HasPrefix(content, []byte("[")) {
		// A server that parses its tokens sends "7" as a number.
		if provider.Present(content) && content[0] != '"' {
			onText(string(content))
		}
		onText(provider.Text(content))
		return nil
	}
	var parts []struct {
		Type, Text string
		Thinking   json.RawMessage
		Summary    json.RawMessage
	}
	if err := json.Unmarshal(content, &parts); err != nil {
		return fmt.Errorf("reading the stream's content: %w", err)
	}
	for _, p := range parts {
		if p.Type != "thinking" && p.Type != "reasoning" {
			onText(p.Text)
			continue
		}
		onThought(p.Text)
		if err := cmp.Or(addContent(p.Thinking, onThought, onThought), addContent(p.Summary, onThought, onThought)); err != nil {
			return err
		}
	}
	return nil
}

func (r *chatReply) addCalls(d delta) {
	for _, c := range d.ToolCalls {
		f := provider.Fragment{Index: c.Index, ID: c.ID, Name: c.Function.Name, Arguments: c.Function.text()}
		if len(c.Google)+len(c.LiteLLM) > 0 {
			f.Data = provider.JSON(c.callExtras)
		}
		r.calls.Add(f)
	}
	if f := d.FunctionCall; f != nil && len(d.ToolCalls) == 0 {
		r.calls.Add(provider.Fragment{Name: f.Name, Arguments: f.text()})
	}
}

// text returns the arguments, which some servers send as an object and not as its text.
func (f functionDelta) text() string {
	if bytes.HasPrefix(f.Arguments, []byte("{")) {
		return string(f.Arguments)
	}
	return provider.Text(f.Arguments)
}

// finishes holds the reasons that do not mean a truncation. Any other, such as
// "length", does not vouch for the reply.
var finishes = map[string]agent.StopReason{
	"stop": agent.StopEnd, "tool_calls": agent.StopEnd, "function_call": agent.StopEnd, "tool_call": agent.StopEnd, "tool_use": agent.StopEnd,
	"eos": agent.StopEnd, "eos_token": agent.StopEnd, "stop_sequence": agent.StopEnd, "end_turn": agent.StopEnd, "complete": agent.StopEnd,

	"content_filter": agent.StopRefused, "refusal": agent.StopRefused, "safety": agent.StopRefused, "sensitive": agent.StopRefused,
	"recitation": agent.StopRefused, "prohibited_content": agent.StopRefused, "blocklist": agent.StopRefused,
}

// serverFault matches the reasons that say that the server broke down, or garbled a call.
var serverFault = provider.Words(`error|insufficient_system_resource|malformed|unexpected_tool_call`)

// end fills in the output. It leaves Stop empty for a stream that was cut off.
func (r *chatReply) end() error {
	calls := r.calls.Parts()
	if serverFault.MatchString(r.finish) || r.finish == "tool_calls" && len(calls) == 0 && provider.Blank(r.content.text.String()) {
		return &agent.ModelError{Message: fmt.Sprintf("the server gave up on the reply, with the reason %q", r.finish), Code: r.finish, Transient: true}
	}
	partial := slices.ContainsFunc(calls, func(p provider.Part) bool { return !json.Valid([]byte(p.Call.Arguments)) })
	switch {
	case r.finish == "" && r.done && len(calls) > 0 && !partial:
		r.out.Stop = agent.StopEnd // some servers give a tool turn no reason
	case r.finish == "":
		return nil
	case r.refusal.Len() > 0:
		r.out.Stop = agent.StopRefused
	default:
		r.out.Stop = cmp.Or(finishes[r.finish], agent.StopTruncated)
	}
	text, thinkBlock := r.content.end()
	if len(calls) == 0 {
		thinkBlock = "" // models need their thoughts back only until they have answered
	}
	r.out.Parts = append([]provider.Part{{Data: r.reasoning.data(thinkBlock)}, {Text: text + r.refusal.String()}}, calls...)
	return nil
}
