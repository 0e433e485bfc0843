package postgres

import (
	"context"
	"slices"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgtype"
)

// send makes the writes in one round trip and one transaction, and gives each its
// reply. Their callers are all waiting, so any order is right.
func (s *Store) send(ctx context.Context, conn *pgx.Conn, group []*write) error {
	if slices.ContainsFunc(group, func(w *write) bool { return w.kind == commitKind }) {
		if err := s.prepare(ctx, conn); err != nil {
			return err
		}
	}
	byKind := sortByKind(group, isPrepared(conn))
	var queries []query
	if len(group) > 1 {
		queries = append(queries, query{sql: impatient})
	}
	if len(byKind[acquireKind]) == len(group) {
		queries = append(queries, query{sql: noFsync})
	}
	for k, writes := range byKind {
		if len(writes) == 0 {
			continue
		}
		queries = append(queries, query{s.sql.write[k], parameters(kind(k), writes), func(row [][]byte) error {
			return writes[scanInteger(row[0])-1].scanReply(row[1:])
		}})
	}
	return s.exchange(ctx, conn, queries...)
}

// sortByKind says which statement makes each write, and readies it for its reply.
func sortByKind(group []*write, prepared bool) (byKind [kinds][]*write) {
	hasPut := map[string]bool{} // one statement cannot write a key twice
	for _, w := range group {
		k := w.kind
		if w.isPut && prepared && !w.retry && !hasPut[w.thread] {
			k = putKind
			hasPut[w.thread] = true
		}
		byKind[k] = append(byKind[k], w)
		// If putEach has no row for it, it comes again and goes to the function.
		w.outcome, w.isPut = "locked", false
	}
	return byKind
}

// parameters turns the arguments of the writes into an array for each.
func parameters(k kind, writes []*write) [][]byte {
	column := func(oid uint32, of func(*write) []byte) []byte {
		elements := make([][]byte, len(writes))
		for i, w := range writes {
			elements[i] = of(w)
		}
		return array(oid, elements)
	}
	threads := column(byteaOID, func(w *write) []byte { return bytea(w.thread) })
	if k == putKind {
		const owner, call, keys, values = 0, 1, 0, 1 // their places in a commit's signature
		return [][]byte{
			threads,
			column(byteaOID, func(w *write) []byte { return w.scalars[owner] }),
			column(bigintOID, func(w *write) []byte { return w.scalars[call] }),
			column(byteaOID, func(w *write) []byte { return w.lists[keys][0] }),
			column(byteaOID, func(w *write) []byte { return w.lists[values][0] }),
		}
	}
	all := [][]byte{threads, column(boolOID, func(w *write) []byte { return boolean(w.retry) })}
	for i, oid := range signatures[k].scalars {
		all = append(all, column(oid, func(w *write) []byte { return w.scalars[i] }))
	}
	return append(all, joinLists(signatures[k].lists, writes)...)
}

// joinLists returns each list of all the writes end to end, and then where each
// write's part begins.
func joinLists(oids []uint32, writes []*write) (all [][]byte) {
	if len(oids) == 0 {
		return nil
	}
	for i, oid := range oids {
		var elements [][]byte
		for _, w := range writes {
			elements = append(elements, w.lists[i]...)
		}
		all = append(all, array(oid, elements))
	}
	next := 1
	starts := [][]byte{integer(next)}
	for _, w := range writes {
		next += len(w.lists[0])
		starts = append(starts, integer(next))
	}
	return append(all, array(pgtype.Int4OID, starts))
}

func (w *write) scanReply(row [][]byte) (err error) {
	w.outcome = string(row[0])
	switch {
	case w.kind == acquireKind:
		w.previous = string(row[1])
	case w.kind == postKind && w.outcome == "ok":
		w.info, err = scanThread(row[1:])
	}
	return err
}
