package persist

import (
	"encoding/json"
	"fmt"
	"runtime/debug"
	"slices"

	"github.com/superstep/superstep/checkpoint"
	"github.com/superstep/superstep/internal/channel"
	"github.com/superstep/superstep/internal/codec"
	"github.com/superstep/superstep/internal/record"
)

// Writes decodes values, leaving out those of channels that have been removed.
func (d *Decoder) Writes(values []record.Value) (writes []channel.Write) {
	for _, v := range values {
		if w := d.write(v); w != nil {
			writes = append(writes, w)
		}
	}
	return writes
}

// Snapshot decodes a whole state.
func (d *Decoder) Snapshot(logs *record.LogSet) channel.Snapshot {
	cells, _ := d.cells(logs.Logs)
	return d.program.Layout.Snapshot(cells)
}

// cells decodes a value for each log, and says about how many bytes they take.
func (d *Decoder) cells(logs []record.Log) (cells []channel.Write, size int) {
	cells = make([]channel.Write, len(d.program.Layout.Defs))
	for i := range logs {
		w, length := d.cell(&logs[i])
		size += length
		if w != nil {
			def, _ := channel.Target(w)
			cells[d.program.Layout.Index(def)] = w
		}
	}
	return cells, size
}

func (d *Decoder) cell(log *record.Log) (_ channel.Write, size int) {
	if def := d.program.Channels[log.Channel]; def != nil && def.Type.Hash == log.Schema {
		if w := def.DecodeAppends(log.Edits); w != nil {
			for _, e := range log.Edits {
				size += len(e.Data)
			}
			return w, size
		}
	}
	v, err := log.Value()
	if err != nil {
		d.damage = err
		return nil, 0
	}
	return d.write(v), record.Size([]record.Value{v})
}

// write returns nil if the value has been dropped, or does not fit.
func (d *Decoder) write(v record.Value) channel.Write {
	def := d.program.Channels[v.Channel]
	if def != nil && def.Type.Hash == v.Schema {
		return d.decode(def, v)
	}
	d.stale = true
	var stored *codec.Schema
	if json.Unmarshal(d.schema(v.Schema), &stored) != nil || stored == nil {
		d.damage = fmt.Errorf("%w: the type of channel %q is missing", checkpoint.ErrFormat, v.Channel)
		return nil
	}
	m := d.migration(v.Channel, stored)
	switch {
	case m != nil:
		return d.convert(m, v)
	case def == nil:
		d.Refuse("channel %q is gone; use graph.WithRemovedChannel or graph.WithMigratedChannel", v.Channel)
	case !def.Type.Schema.Extends(stored):
		d.Refuse("channel %q is now %v, but was stored as %s; use graph.WithMigratedChannel", v.Channel, def.GoType, d.schema(v.Schema))
	default:
		return d.decode(def, v)
	}
	return nil
}

func (d *Decoder) decode(def *channel.Def, v record.Value) channel.Write {
	w, err := guarded(func() (channel.Write, error) { return def.Decode(v.Data, v.Replace) })
	if err != nil {
		d.Refuse("%v; use graph.WithMigratedChannel", err)
		return nil
	}
	return w
}

// migration looks in this graph and those around it, which may share the channel.
func (d *Decoder) migration(name string, stored *codec.Schema) *Migration {
	for around := d; around != nil; around = around.outer {
		for i, m := range around.migrations {
			if m.Node || m.Old != name {
				continue
			}
			removes := m.Convert == nil && d.program.Channels[name] == nil
			converts := m.Convert != nil && m.From.Schema.Extends(stored) && d.program.Channels[m.To.Name] == m.To
			if removes || converts {
				return &around.migrations[i]
			}
		}
	}
	return nil
}

// migratesHere reports whether a stored channel has become one of this graph's.
func (d *Decoder) migratesHere(name string) bool {
	return slices.ContainsFunc(d.migrations, func(m Migration) bool {
		return m.Old == name && m.To != nil && d.program.Channels[m.To.Name] == m.To
	})
}

func (d *Decoder) convert(m *Migration, v record.Value) channel.Write {
	if m.Convert == nil {
		return nil
	}
	w, err := guarded(func() (channel.Write, error) {
		converted, err := m.Convert(v)
		if err != nil {
			return nil, err
		}
		return m.To.Restored(converted)
	})
	if err != nil {
		d.Refuse("the migration of channel %q failed: %v", v.Channel, err)
		return nil
	}
	return w
}

// guarded turns a panic in a user's unmarshaler or migration into an error.
func guarded(f func() (channel.Write, error)) (_ channel.Write, err error) {
	defer func() {
		if v := recover(); v != nil {
			err = fmt.Errorf("panic: %v\n\n%s", v, debug.Stack())
		}
	}()
	return f()
}
