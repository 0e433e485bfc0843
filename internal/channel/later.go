package channel

// Later returns s after writes, however many there are, with each channel's
// reduced only if it is read. It skips channels that s does not have.
func (s Snapshot) Later(writes []Write) Snapshot {
	if len(writes) == 0 {
		return s
	}
	layout := s.base.layout
	grouped := make([][]Write, len(layout.Defs))
	for _, w := range writes {
		if d, _ := w.target(); d != nil && layout.Index(d) >= 0 {
			grouped[layout.Index(d)] = append(grouped[layout.Index(d)], w)
		}
	}
	cells := make([]Write, len(grouped))
	for i, own := range grouped {
		cells[i] = s.Cell(i)
		if len(own) > 0 {
			cells[i] = layout.Defs[i].postpone(cells[i], own)
		}
	}
	return layout.Snapshot(cells)
}
