package graph

import (
	"encoding/json"
	"fmt"
	"reflect"
	"slices"
	"strings"

	"github.com/superstep/superstep/checkpoint"
	"github.com/superstep/superstep/internal/channel"
	"github.com/superstep/superstep/internal/codec"
	"github.com/superstep/superstep/internal/record"
	"github.com/superstep/superstep/state"
)

// WithRenamedNode lets a thread that was waiting to run node old go on at node
// current, with its answers and its key. If current is [End], the task is dropped.
func WithRenamedNode(old, current string) Option {
	return migrate(migration{node: true, old: old, current: current})
}

// WithRemovedChannel lets a thread go on without a channel that it has stored.
// Its history keeps the old values.
func WithRemovedChannel(name string) Option { return migrate(migration{old: name}) }

// WithMigratedChannel converts what a thread has stored in the channel named old,
// as an Old, to the channel current. It serves a new name, a new type or both.
// It converts the channel's value, and any writes to it that are not yet merged.
func WithMigratedChannel[Old, New any](old string, current state.Channel[New], convert func(Old) (New, error)) Option {
	return migrate(migration{
		old: old, to: channel.DefOf(current), from: codec.Analyze(reflect.TypeFor[Old]()),
		convert: func(v record.Value) (_ state.Write, err error) {
			defer catch(&err)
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

type migration struct {
	node         bool
	old, current string
	from         *codec.Type
	to           *channel.Def
	convert      func(record.Value) (state.Write, error) // nil drops the channel
}

func migrate(m migration) Option { return func(c *config) { c.migrations = added(c.migrations, m) } }

func (m migration) check(p *program) error {
	switch {
	case m.node && m.current != End && p.index[m.current] == startIndex:
		return fmt.Errorf("%w: node %q is renamed to %q; %s", ErrUnknownNode, m.old, m.current, p.cure(m.current))
	case m.node && p.index[m.old] != startIndex:
		return fmt.Errorf("%w: node %q is renamed, but the graph still has a node of that name", ErrInvalid, m.old)
	case m.convert != nil && (m.to == nil || !slices.Contains(p.allChannels(), m.to)):
		return fmt.Errorf("%w: the one that %q is migrated to; pass it to graph.New", state.ErrUnknownChannel, m.old)
	case m.convert != nil && slices.ContainsFunc(p.allChannels(), func(d *channel.Def) bool { return d.Name == m.old && d.Type.Hash == m.from.Hash }):
		return fmt.Errorf("%w: the migration of channel %q could not tell old values from new; give the channel a new name", ErrInvalid, m.old)
	case !m.node && m.convert == nil && p.channels[m.old] != nil:
		return fmt.Errorf("%w: channel %q is removed, but the graph still has it", ErrInvalid, m.old)
	}
	return nil
}

// A decoder reads stored names and values as those of today's graph, and gathers
// everything that does not fit. Only the graph ever chooses a Go type.
type decoder struct {
	*frame
	head     *head
	checked  bool           // subgraphs under way have been checked already
	stale    bool           // some value was stored under another name or type
	dropped  []*record.Work // of tasks whose nodes have been removed
	refusals []string
	damage   error
}

func (f *frame) decoder(h *head) *decoder { return &decoder{frame: f, head: h} }

func (d *decoder) refuse(format string, args ...any) {
	text := fmt.Sprintf(format, args...)
	if len(d.path) > 0 {
		text = fmt.Sprintf("in %q, %s", strings.Join(d.path, "/"), text)
	}
	d.addRefusal(text)
}

func (d *decoder) addRefusal(text string) {
	if !slices.Contains(d.refusals, text) {
		d.refusals = append(d.refusals, text)
	}
}

func (d *decoder) adopt(inner *decoder) {
	d.dropped = append(d.dropped, inner.dropped...)
	for _, text := range inner.refusals {
		d.addRefusal(text)
	}
	if d.damage == nil {
		d.damage = inner.damage
	}
}

func (d *decoder) err() error {
	if len(d.refusals) > 0 {
		return fault{fmt.Errorf("%w: %s", ErrGraphChanged, strings.Join(d.refusals, "; and "))}
	}
	return d.damage
}

func (d *decoder) renamed(name string) string {
	for _, m := range d.g.migrations {
		if m.node && m.old == name {
			return m.current
		}
	}
	return name
}

// node returns the node that a stored task is for, or nil.
func (d *decoder) node(name string) *node {
	current := d.renamed(name)
	if i := d.prog.index[current]; i != startIndex {
		return &d.prog.nodes[i]
	}
	if current != End {
		d.refuse("pending node %q is gone; use graph.WithRenamedNode", name)
	}
	return nil
}

// indexes returns those of the named nodes that still exist.
func (d *decoder) indexes(names []string) (found []int32) {
	for _, name := range names {
		if i, ok := d.prog.index[d.renamed(name)]; ok {
			found = append(found, i)
		}
	}
	return found
}

// writes decodes values. If they are a Send's, target is its node.
func (d *decoder) writes(values []record.Value, target *node) (update state.Update) {
	for _, v := range values {
		if w := d.write(v, target); w != nil {
			update = append(update, w)
		}
	}
	return update
}

func (d *decoder) write(v record.Value, target *node) state.Write {
	def := d.prog.channel(v.Channel, target)
	var stored *codec.Schema
	if def == nil || def.Type.Hash != v.Schema {
		if d.stale = true; json.Unmarshal(d.head.schemas[v.Schema], &stored) != nil || stored == nil {
			d.damage = fault{fmt.Errorf("%w: the type of channel %q is missing", checkpoint.ErrFormat, v.Channel)}
			return nil
		}
		if m := d.migration(v.Channel, stored, target); m != nil {
			return d.convert(m, v)
		}
	}
	switch {
	case def == nil:
		d.refuse("channel %q is gone; use graph.WithRemovedChannel or graph.WithMigratedChannel", v.Channel)
	case stored != nil && !def.Type.Schema.Extends(stored):
		d.refuse("channel %q is now %v, but was stored as %s; use graph.WithMigratedChannel", v.Channel, def.GoType, d.head.schemas[v.Schema])
	default:
		w, err := decode(def, v)
		if err != nil {
			d.refuse("%v; use graph.WithMigratedChannel", err)
		}
		return w
	}
	return nil
}

func decode(def *channel.Def, v record.Value) (_ state.Write, err error) {
	defer catch(&err)
	return def.Decode(v.Data, v.Replace)
}

// migration looks in this graph and those around it, which may share the channel.
func (d *decoder) migration(name string, stored *codec.Schema, target *node) *migration {
	var all []migration
	if target != nil && target.sub != nil {
		all = target.sub.migrations
	}
	for f := d.frame; ; f = f.owner.frame {
		if all = added(all, f.g.migrations...); f.owner == nil {
			break
		}
	}
	for i, m := range all {
		switch {
		case m.node || m.old != name:
		case m.convert == nil && d.prog.channel(name, target) == nil,
			m.convert != nil && m.from.Schema.Extends(stored) && d.prog.channel(m.to.Name, target) == m.to:
			return &all[i]
		}
	}
	return nil
}

func (d *decoder) convert(m *migration, v record.Value) state.Write {
	if m.convert == nil {
		return nil
	}
	w, err := m.convert(v)
	if err == nil {
		w, err = restored(m.to, w)
	}
	if err != nil {
		d.refuse("the migration of channel %q failed: %v", v.Channel, err)
		return nil
	}
	return w
}
