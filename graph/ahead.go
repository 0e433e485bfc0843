package graph

import "github.com/superstep/superstep/internal/channel"

type early struct {
	step  int
	state channel.Snapshot
	pause *Event
}

type footprint struct{ routable *channel.Layout }

func (p *program) findFootprints() []footprint { return nil }

type scout struct{}

func newScout(*site) *scout          { return nil }
func (*scout) finish()               {}
func (*scout) performStep(int) error { return nil }
