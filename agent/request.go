package agent

import (
	"errors"
	"fmt"
)

// Validate reports, as [ErrInvalidRequest], the first thing in r that a
// provider would reject. The rules are the same for all providers. What an adapter
// can make up for, such as a blank message or a last word that is the assistant's,
// is not a fault.
func (r Request) Validate() error {
	err := r.checkSettings()
	if err == nil {
		err = checkHistory(r.Messages)
	}
	if err != nil {
		return fmt.Errorf("%w: %w", ErrInvalidRequest, err)
	}
	return nil
}

func (r Request) checkSettings() error {
	offered := make(map[string]bool, len(r.Tools))
	for _, t := range r.Tools {
		if err := t.check(); err != nil {
			return err
		}
		if offered[t.Name] {
			return fmt.Errorf("two tools are named %q", t.Name)
		}
		offered[t.Name] = true
	}
	if r.ForceTool != "" && !offered[r.ForceTool] {
		return fmt.Errorf("the forced tool %q is not among the tools", r.ForceTool)
	}
	if r.MaxTokens < 0 {
		return fmt.Errorf("MaxTokens is %d: it cannot be negative", r.MaxTokens)
	}
	if len(r.OutputSchema) > 0 {
		if err := checkObjectSchema(r.OutputSchema); err != nil {
			return fmt.Errorf("output: %w", err)
		}
	}
	return r.Settings.check()
}

func checkHistory(messages []Message) error {
	if len(messages) == 0 {
		return errors.New("there are no messages: add one from the user")
	}
	var calls []ToolCall      // of the latest message that is not a tool message
	open := map[string]bool{} // those still without a result
	unanswered := func() error {
		for _, c := range calls {
			if open[c.ID] {
				return fmt.Errorf("call %q to %s has no result: every call needs one before any other message, even if it did not run", c.ID, c.Name)
			}
		}
		return nil
	}
	for i, m := range messages {
		if err := m.checkShape(); err != nil {
			return fmt.Errorf("message %d: %w", i, err)
		}
		if m.Role != RoleTool {
			if err := unanswered(); err != nil {
				return fmt.Errorf("message %d: %w", i, err)
			}
			calls = m.Calls
		}
		for _, c := range m.Calls {
			if c.ID == "" || open[c.ID] {
				return fmt.Errorf("message %d: the call to %s needs an ID of its own, not %q", i, c.Name, c.ID)
			}
			open[c.ID] = true
		}
		for _, res := range m.Results {
			if !open[res.CallID] {
				return fmt.Errorf("message %d: the result for %q answers no open call: keep each call and its one result together", i, res.CallID)
			}
			delete(open, res.CallID)
		}
	}
	return unanswered()
}

func (m Message) checkShape() error {
	if m.Role != RoleUser && len(m.Files) > 0 {
		return errors.New("files belong in a user message or in a tool's result")
	}
	switch m.Role {
	case RoleUser:
		if len(m.Calls)+len(m.Results) > 0 {
			return errors.New("a user message holds no calls or results")
		}
	case RoleAssistant:
		if len(m.Results) > 0 {
			return errors.New("results belong in a tool message, not an assistant message")
		}
	case RoleTool:
		if len(m.Results) == 0 || m.Text != "" || len(m.Calls) > 0 {
			return errors.New("a tool message needs results, and holds no text or calls")
		}
	default:
		return fmt.Errorf("unknown role %q: use user, assistant or tool", m.Role)
	}
	return nil
}
