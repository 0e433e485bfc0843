package graph

import (
	"fmt"
	"reflect"
	"slices"

	"github.com/superstep/superstep/internal/channel"
	"github.com/superstep/superstep/internal/codec"
	"github.com/superstep/superstep/internal/persist"
	"github.com/superstep/superstep/internal/record"
	"github.com/superstep/superstep/state"
)

// WithRenamedNode lets a thread that was waiting to run node old go on at node
// current, with its answers and its key. If current is [End], the task is dropped.
func WithRenamedNode(old, current string) Option {
	return migrate(persist.Migration{Node: true, Old: old, Current: current})
}

// WithRemovedChannel lets a thread go on without a channel that it has stored.
// Its history keeps the old values.
func WithRemovedChannel(name string) Option { return migrate(persist.Migration{Old: name}) }

// WithMigratedChannel converts what a thread has stored in the channel named old,
// as an Old, to the channel current. It serves a new name, a new type or both.
// It converts the channel's value, and any writes to it that are not yet merged.
func WithMigratedChannel[Old, New any](old string, current state.Channel[New], convert func(Old) (New, error)) Option {
	return migrate(persist.Migration{
		Old: old, To: channel.DefOf(current), From: codec.Analyze(reflect.TypeFor[Old]()),
		Convert: func(v record.Value) (state.Write, error) {
			var before Old
			if err := codec.Decode(v.Data, &before); err != nil {
				return nil, err
			}
			after, err := convert(before)
			if v.Replace {
				return current.Replace(after), err
			}
			return current.Write(after), err
		},
	})
}

func migrate(m persist.Migration) Option {
	return func(c *config) { c.migrations = added(c.migrations, m) }
}

// addFormerNames adds what the nodes of g and its subgraphs were called. g may be nil.
func addFormerNames(names map[string][]string, g *Graph) {
	if g == nil {
		return
	}
	for _, m := range g.migrations {
		if m.Node {
			names[m.Current] = append(names[m.Current], m.Old)
		}
	}
	for index := range g.prog.Subgraphs {
		addFormerNames(names, g.prog.nodes[index].sub)
	}
}

func checkMigration(m persist.Migration, p *program) error {
	sameType := func(d *channel.Def) bool { return d.Name == m.Old && d.Type.Hash == m.From.Hash }
	switch {
	case m.Node && m.Current != End && p.node(m.Current) == nil:
		return fmt.Errorf("%w: node %q is renamed to %q; %s", ErrUnknownNode, m.Old, m.Current, p.cure(m.Current))
	case m.Node && p.node(m.Old) != nil:
		return fmt.Errorf("%w: node %q is renamed, but the graph still has a node of that name", ErrInvalid, m.Old)
	case m.Convert != nil && (m.To == nil || !slices.Contains(p.allChannels(), m.To)):
		return fmt.Errorf("%w: the one that %q is migrated to; pass it to graph.New", state.ErrUnknownChannel, m.Old)
	case m.Convert != nil && slices.ContainsFunc(p.allChannels(), sameType):
		return fmt.Errorf("%w: the migration of channel %q could not tell old values from new; give the channel a new name", ErrInvalid, m.Old)
	case !m.Node && m.Convert == nil && p.Channels[m.Old] != nil:
		return fmt.Errorf("%w: channel %q is removed, but the graph still has it", ErrInvalid, m.Old)
	}
	return nil
}
