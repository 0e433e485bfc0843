package inspect

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/superstep/superstep/agent"
	"github.com/superstep/superstep/checkpoint"
)

// messagesIn returns the messages that a value is a list of, or nil if it is anything else.
func messagesIn(value json.RawMessage) []agent.Message {
	if !bytes.HasPrefix(value, []byte("[{")) {
		return nil
	}
	var messages []agent.Message
	d := json.NewDecoder(bytes.NewReader(value))
	d.DisallowUnknownFields()
	if d.Decode(&messages) != nil || slices.ContainsFunc(messages, func(m agent.Message) bool { return m.Role == "" }) {
		return nil
	}
	return messages
}

// A chat is the end of the conversation in one channel.
type chat struct {
	Channel  string          `json:"channel"`
	Messages []agent.Message `json:"messages"`
	Earlier  int             `json:"earlier,omitzero"` // how many messages are left out
}

type conversationView struct {
	Chats []chat `json:"chats"`
	// Turns are the model calls of the runs that those messages come from, and of the
	// checkpoint's own run.
	Turns []agent.Turn `json:"turns"`
	Run   int64        `json:"run"`
}

// getConversation shows the conversations at a checkpoint. The parameter "last" says how
// many messages of each are wanted.
func (c *catalog) getConversation(r *request) (conversationView, error) {
	view := conversationView{Chats: []chat{}, Turns: []agent.Turn{}}
	v, err := r.viewpoint()
	if err != nil {
		return view, err
	}
	last, err := r.number("last")
	if err != nil {
		return view, err
	}
	values, err := c.valuesAt(r.Context(), v)
	if err != nil {
		return view, err
	}
	view.Run = v.summary.Run
	if !v.latest() && v.place.in == "" {
		past, err := checkpointAt(r.Context(), v.root, v.checkpoint)
		if err != nil {
			return view, err
		}
		view.Run = past.Run
	}
	runs := map[int64]bool{view.Run: true}
	for _, channel := range slices.Sorted(maps.Keys(values)) {
		messages := messagesIn(values[channel])
		if len(messages) == 0 {
			continue
		}
		end := chat{Channel: channel}
		if last > 0 {
			end.Earlier = max(len(messages)-int(last), 0)
		}
		end.Messages = messages[end.Earlier:]
		for i := range end.Messages {
			m := &end.Messages[i]
			if m.Stamp != nil && m.Stamp.Prompt.Run != 0 {
				runs[m.Stamp.Prompt.Run] = true
			}
			m.Opaque = nil
		}
		view.Chats = append(view.Chats, end)
	}
	for _, run := range slices.Sorted(maps.Keys(runs)) {
		turns, err := agent.Turns(r.Context(), v.root, run)
		if err != nil && !errors.Is(err, checkpoint.ErrNotFound) { // An old run may have been pruned.
			return view, err
		}
		view.Turns = append(view.Turns, turns...)
	}
	return view, nil
}

// valuesAt returns the state. At the latest checkpoint that includes what unfinished
// tasks have drafted, if the graph is there to merge it.
func (c *catalog) valuesAt(ctx context.Context, v viewpoint) (map[string]json.RawMessage, error) {
	stored := inside(v.root, v.place.in)
	if !v.latest() || len(v.summary.Tasks) == 0 {
		return stored.Values(ctx, v.checkpoint)
	}
	found, err := c.subjectOf(ctx, v.summary)
	if err != nil {
		return stored.Values(ctx, v.checkpoint)
	}
	s, err := found.State(ctx)
	if err != nil {
		return nil, err
	}
	data, err := json.Marshal(s.Values)
	if err != nil {
		return nil, err
	}
	var values map[string]json.RawMessage
	err = json.Unmarshal(data, &values)
	return values, err
}

type turnList struct {
	Turns []agent.Turn `json:"turns"`
}

func getTurns(r *request) (turnList, error) {
	t, run, err := r.run()
	if err != nil {
		return turnList{}, err
	}
	turns, err := agent.Turns(r.Context(), t, run)
	return turnList{turns}, err
}

// A promptView is what a model was told in one turn.
type promptView struct {
	System   string          `json:"system,omitzero"`
	Messages []agent.Message `json:"messages"`
	Tools    []toolView      `json:"tools,omitzero"`
	Output   json.RawMessage `json:"output,omitzero"` // the schema of its answer
	// Partial is set if the first messages went with a run that was pruned.
	Partial bool `json:"partial,omitzero"`
}

type toolView struct {
	Name        string          `json:"name"`
	Description string          `json:"description,omitzero"`
	Schema      json.RawMessage `json:"schema,omitzero"`
}

func getPrompt(r *request) (promptView, error) {
	t, run, err := r.run()
	if err != nil {
		return promptView{}, err
	}
	number, err := r.number("turn")
	if err != nil {
		return promptView{}, err
	}
	if run == 0 || number == 0 {
		return promptView{}, fmt.Errorf("%w: give the turn's run, and its number as turn", errRequest)
	}
	req, err := agent.Prompt(r.Context(), t, agent.Turn{Run: run, Number: int(number)})
	v := promptView{System: req.System, Messages: req.Messages, Output: req.OutputSchema}
	v.Partial = errors.Is(err, checkpoint.ErrNotFound) && len(req.Messages) > 0
	if err != nil && !v.Partial {
		return v, err
	}
	for _, tool := range req.Tools {
		v.Tools = append(v.Tools, toolView{tool.Name, tool.Description, tool.Schema})
	}
	return v, nil
}
