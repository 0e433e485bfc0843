package graph

import (
	"fmt"
	"reflect"
	"runtime"
	"sync"

	"github.com/superstep/superstep/internal/record"
)

// An outline is what follows from a whole program, and is worked out on first use.
type outline struct {
	unstorable []error // a fault for each channel whose type cannot be stored
	gated      bool    // a node or subgraph, at any depth, has a concurrency limit

	// names and code tell one called graph from another.
	names      func() []string
	code       func() record.Digest
	footprints func() []footprint
}

func (p *program) findOutline() *outline {
	o := &outline{names: sync.OnceValue(p.nodeNames), code: sync.OnceValue(p.codeDigest), footprints: sync.OnceValue(p.findFootprints)}
	for _, d := range p.allChannels() {
		if d.Type.Err != nil {
			o.unstorable = append(o.unstorable, fmt.Errorf("channel %q: %w", d.Name, d.Type.Err))
		}
	}
	for i := range p.nodes {
		n := &p.nodes[i]
		o.gated = o.gated || n.concurrency > 0 || n.sub != nil && (n.sub.concurrency > 0 || n.sub.prog.outline().gated)
	}
	return o
}

func (p *program) nodeNames() (names []string) {
	for i := 1; i < len(p.nodes); i++ {
		names = append(names, p.nodes[i].name)
	}
	return names
}

// codeDigest sums up the names of the nodes, their funcs and the channels.
func (p *program) codeDigest() record.Digest {
	var parts []string
	for i := 1; i < len(p.nodes); i++ {
		n := &p.nodes[i]
		parts = append(parts, n.name)
		if n.sub != nil {
			inner := n.sub.prog.outline().code()
			parts = append(parts, string(inner[:]))
		} else {
			parts = append(parts, runtime.FuncForPC(reflect.ValueOf(n.body).Pointer()).Name())
		}
	}
	for _, d := range p.Layout.Defs {
		parts = append(parts, d.Name)
	}
	return record.Sum(0, parts...)
}
