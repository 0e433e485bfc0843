package channel

import "time"

// An Origin says where a write came from.
type Origin struct {
	Key  string    // unique to the write, and the same in every attempt
	Node string    // "" for input and edits
	Time time.Time // when the write was accepted
}

// Prepared declares a channel like c, whose writes pass through whatever
// prepares c's and then through next.
func (c *Of[T]) Prepared(next func(T, Origin) (T, error)) *Of[T] {
	reducer := &c.reducer
	if !c.Reduces {
		reducer = nil
	}
	prepared := New(c.Name, reducer)
	prepared.preparers = c.preparers[:len(c.preparers):len(c.preparers)]
	if next != nil {
		prepared.preparers = append(prepared.preparers, next)
	}
	prepared.Prepares = len(prepared.preparers) > 0
	return prepared
}

// Prepare returns the write that stands in for w once it is accepted. It runs the
// user's code, which may panic.
func (d *Def) Prepare(w Write, o Origin) (Write, error) {
	if !d.Prepares {
		return w, nil
	}
	prepared, err := d.prepare(w, o)
	return prepared, d.fail(err)
}

func (c *Of[T]) prepare(w Write, o Origin) (Write, error) {
	value := c.own(c.read(w))
	for _, prepare := range c.preparers {
		var err error
		value, err = prepare(value, o)
		if err != nil {
			return nil, err
		}
	}
	_, replace := w.target()
	return c.Write(value, replace), nil
}
