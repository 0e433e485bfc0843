package runs

import (
	"context"
	"errors"
	"fmt"

	"github.com/superstep/superstep/checkpoint/encrypted"
	"github.com/superstep/superstep/yamlgraph"
)

// KeyEnv is the variable that holds the store's keys.
const KeyEnv = "SUPERSTEP_STORE_KEY"

// unlock puts the home's store under the keys. With none, it must not be encrypted.
func (h *Home) unlock(ctx context.Context, keys []encrypted.Key) (err error) {
	if len(keys) == 0 {
		err = encrypted.Check(ctx, h.bare)
	} else {
		h.Store, err = encrypted.Open(ctx, h.bare, keys[0], keys[1:]...)
	}
	if errors.Is(err, encrypted.ErrKey) {
		return fmt.Errorf("%w\nset $%s to the store's key; to change that, see \"superstep runs rekey --help\"", err, KeyEnv)
	}
	return err
}

// loggable returns what may be written of an event. A log is not encrypted, so beside
// a store that is, it says what happened but holds no text from a model or a person.
func (h *Home) loggable(e yamlgraph.Event) yamlgraph.Event {
	_, hasKey := h.Store.(*encrypted.Store)
	if !hasKey {
		return e
	}
	return yamlgraph.Event{
		Time: e.Time, Name: e.Name, Run: e.Run, Node: e.Node, Group: e.Group, Visit: e.Visit,
		Tool: e.Tool, Item: e.Item, Skipped: e.Skipped, Route: e.Route,
		Status: e.Status, Artifact: e.Artifact, LimitReached: e.LimitReached,
	}
}
