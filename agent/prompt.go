package agent

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"slices"

	"github.com/superstep/superstep/checkpoint"
	"github.com/superstep/superstep/graph"
)

// Prompt returns what the model was told in a turn, after the agent's Window and
// BeforeModel. It needs no graph. It lacks the Extra of the settings, and the Opaque,
// Reasoning, Citations, Time, Metadata and Stamp of the messages.
//
// The record of a prompt builds on those of earlier runs. If one of those has been
// pruned, its part is taken from the conversation in the thread's state, and checked
// against a digest. If that no longer has it either, the error is
// [checkpoint.ErrNotFound], beside the messages that are left.
func Prompt(ctx context.Context, thread *graph.StoredThread, turn Turn) (Request, error) {
	logged, err := readEntry[loggedTurn](ctx, thread, turn.Run, turnLogKey(turn.Number))
	if err != nil {
		return Request{}, err
	}
	text, err := readEntry[string](ctx, thread, turn.Run, standingPrefix+logged.Standing)
	if err != nil {
		return Request{}, err
	}
	var s standing
	if err := json.Unmarshal([]byte(text), &s); err != nil {
		return Request{}, unreadable(thread, err)
	}
	req := Request{System: s.System, Tools: s.Tools, ForceTool: s.ForceTool, OutputSchema: s.OutputSchema, Settings: s.Settings, MaxTokens: logged.MaxTokens}
	req.Messages, err = readMessages(ctx, thread, turn.Run, logged.Prompt, s.MaxResult)
	return req, err
}

// readMessages follows a chain of links back, and joins the part that each adds.
func readMessages(ctx context.Context, thread *graph.StoredThread, run int64, key string, maxResult int) ([]Message, error) {
	var parts [][]Message
	var err error
	// oldest is the last link that was read. Before the first, it stands for one that keeps all.
	oldest := promptLink{BaseRun: run, BaseKey: key, Keep: math.MaxInt}
	for wanted := oldest.Keep; wanted > 0; wanted = min(wanted, oldest.Keep) {
		var link promptLink
		link, err = readEntry[promptLink](ctx, thread, oldest.BaseRun, promptPrefix+oldest.BaseKey)
		if errors.Is(err, checkpoint.ErrNotFound) {
			var start []Message
			start, err = recoverBase(ctx, thread, oldest, maxResult)
			parts = append(parts, start[:min(wanted, len(start))])
			break
		}
		if err != nil {
			return nil, err
		}
		count := min(max(wanted-link.Keep, 0), len(link.Added))
		parts = append(parts, link.Added[:count])
		oldest = link
	}
	slices.Reverse(parts)
	return slices.Concat(parts...), err
}

// recoverBase returns the messages that a link keeps of a prompt whose run has been
// pruned. The oldest checkpoint is the nearest to that run, so it is the least edited.
func recoverBase(ctx context.Context, thread *graph.StoredThread, link promptLink, maxResult int) ([]Message, error) {
	var oldest int64
	for c, err := range thread.History(ctx, 0) {
		if err != nil {
			return nil, err
		}
		oldest = c.ID
	}
	values, err := thread.Values(ctx, oldest)
	if err != nil {
		return nil, err
	}
	for _, value := range values {
		var history []Message
		if json.Unmarshal(value, &history) != nil {
			continue // some other kind of channel
		}
		if start := promptIn(history, thread.ID(), link, maxResult); start != nil {
			return start, nil
		}
	}
	return nil, fmt.Errorf("%w: the start of the prompt was in run %d of thread %q, which has been pruned, and the thread's state no longer has those messages as they were sent",
		checkpoint.ErrNotFound, link.BaseRun, thread.ID())
}

// promptIn finds the reply to a link's base in history, and makes its prompt again. It
// returns the part that the link keeps, or nil unless that has the recorded digest.
func promptIn(history []Message, thread string, link promptLink, maxResult int) []Message {
	at := slices.IndexFunc(history, func(m Message) bool { return m.Stamp != nil && m.Stamp.Prompt.Key == link.BaseKey })
	if at < 0 {
		return nil
	}
	stamp := history[at].Stamp
	view := openConversation(history[:at], history[at].Author)
	view.refused = stamp.Refused
	if stamp.Cut != nil {
		view.move(*stamp.Cut)
	}
	start := allLogged(view.shown(maxResult))
	d := newDigester(thread)
	d.read(start)
	if d.shared(stamp.Prompt) < link.Keep {
		return nil
	}
	return start[:link.Keep]
}
