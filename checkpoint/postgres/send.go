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
		q := s.writeQuery(kind(k), writes)
		q.visit = func(row [][]byte) error { return writes[scanInteger(row[0])-1].scanReply(row[1:]) }
		queries = append(queries, q)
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
		// If a put has no row, it comes again and goes to the function.
		w.outcome, w.isPut = "locked", false
	}
	return byKind
}

// writeQuery is the statement that makes the writes, which are all of one kind.
func (s *Store) writeQuery(k kind, writes []*write) query {
	switch {
	case k == putKind && len(writes) == 1:
		return query{sql: s.sql.putOne, args: writes[0].putArguments()}
	case k == putKind:
		types := []uint32{byteaOID, byteaOID, bigintOID, byteaOID, byteaOID}
		return query{sql: s.sql.write[k], args: columns(types, writes, (*write).putArguments)}
	}
	scalars := columns(signatures[k].scalarTypes(), writes, (*write).scalarArguments)
	return query{sql: s.sql.write[k], args: append(scalars, joinLists(signatures[k].lists, writes)...)}
}

func (w *write) scalarArguments() [][]byte {
	return append([][]byte{bytea(w.thread), boolean(w.retry)}, w.scalars...)
}

func (w *write) putArguments() [][]byte {
	const owner, call, keys, values = 0, 1, 0, 1 // their places in a commit's signature
	return [][]byte{bytea(w.thread), w.scalars[owner], w.scalars[call], w.lists[keys][0], w.lists[values][0]}
}

// columns turns the arguments of the items into an array for each, of those types.
func columns[T any](types []uint32, items []T, arguments func(T) [][]byte) [][]byte {
	rows := make([][][]byte, len(items))
	for i, item := range items {
		rows[i] = arguments(item)
	}
	arrays, elements := make([][]byte, len(types)), make([][]byte, len(items))
	for column, oid := range types {
		for i, row := range rows {
			elements[i] = row[column]
		}
		arrays[column] = array(oid, elements)
	}
	return arrays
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
