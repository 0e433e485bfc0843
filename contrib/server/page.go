package server

import (
	"net/http"
	"strconv"
)

const (
	maxPage   = 1000
	maxOffset = 100_000
)

// A page is the part of a list that a client asks for.
type page struct {
	Limit  int `json:"limit"`
	Offset int `json:"offset"`
}

// check also fills in the protocol's usual limit.
func (p *page) check() error {
	if p.Limit == 0 {
		p.Limit = 10
	}
	if p.Limit < 0 || p.Limit > maxPage || p.Offset < 0 || p.Offset > maxOffset {
		return invalid("limit must be from 1 to %d, and offset from 0 to %d", maxPage, maxOffset)
	}
	return nil
}

// readQuery takes what the query has, and then checks the page.
func (p *page) readQuery(r *http.Request) error {
	for name, field := range map[string]*int{"limit": &p.Limit, "offset": &p.Offset} {
		text := r.URL.Query().Get(name)
		if text == "" {
			continue
		}
		n, err := strconv.Atoi(text)
		if err != nil {
			return invalid("%s must be a whole number", name)
		}
		*field = n
	}
	return p.check()
}

// cut returns a page of list, and never nil.
func cut[T any](list []T, p page) []T {
	list = list[min(p.Offset, len(list)):]
	return append([]T{}, list[:min(p.Limit, len(list))]...)
}
