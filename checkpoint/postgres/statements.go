package postgres

import (
	"fmt"
	"strings"

	"github.com/jackc/pgx/v5/pgtype"
)

// A kind is a kind of write. A group has one statement for each of its kinds.
type kind int

const (
	putKind kind = iota
	commitKind
	acquireKind
	postKind
	deleteKind
	kinds
)

// A signature is the types of the arguments of one kind of write.
type signature struct {
	scalars []uint32 // after the thread's ID and the flag for a retry
	lists   []uint32 // these have an element for each of the write's records
}

func (s signature) scalarTypes() []uint32 { return append([]uint32{byteaOID, boolOID}, s.scalars...) }

const (
	boolOID     = pgtype.BoolOID
	byteaOID    = pgtype.ByteaOID
	bigintOID   = pgtype.Int8OID
	intervalOID = pgtype.IntervalOID
	jsonbOID    = pgtype.JSONBOID
	timeOID     = pgtype.TimestamptzOID
)

var typeNames = map[uint32]string{
	boolOID: "boolean", byteaOID: "bytea", bigintOID: "bigint", intervalOID: "interval", jsonbOID: "jsonb", timeOID: "timestamptz",
}

// signatures follow the heads of the functions. A put has no function.
var signatures = [kinds]signature{
	commitKind: {
		scalars: []uint32{byteaOID, bigintOID, byteaOID, byteaOID, intervalOID, jsonbOID, timeOID, bigintOID, jsonbOID},
		lists:   []uint32{byteaOID, byteaOID, byteaOID, boolOID},
	},
	acquireKind: {scalars: []uint32{byteaOID, intervalOID, boolOID}},
	postKind: {
		scalars: []uint32{bigintOID, boolOID, byteaOID, byteaOID, jsonbOID, timeOID, bigintOID},
		lists:   []uint32{byteaOID, byteaOID},
	},
	deleteKind: {scalars: []uint32{byteaOID}},
}

// eachWrite counts n through the writes of a statement, whose parameters are
// arrays. Unlike unnest, it is estimated alike for all arrays, so the server
// settles on one plan.
const eachWrite = ` generate_subscripts($1::bytea[], 1) n`

// arguments is the SQL for the arguments of the nth write. The lists of all writes
// are joined end to end, and the last parameter says where each write's begin.
func (s signature) arguments() string {
	var all []string
	for _, oid := range s.scalarTypes() {
		all = append(all, fmt.Sprintf("($%d::%s[])[n]", len(all)+1, typeNames[oid]))
	}
	starts := fmt.Sprintf("($%d::integer[])", len(all)+len(s.lists)+1)
	for _, oid := range s.lists {
		all = append(all, fmt.Sprintf("($%d::%s[])[%s[n] : %[3]s[n + 1] - 1]", len(all)+1, typeNames[oid], starts))
	}
	return "(" + strings.Join(all, ", ") + ")"
}

// putOne does what superstep_commit_v2 does for the usual step, one put and nothing
// else, and putEach does so for many threads. They are quicker, but only as
// prepared statements. They have no row for a write that they could not make, and
// leave it to the function to say why.
const (
	putOne = `INSERT INTO @.superstep_records (thread, key, value)
		SELECT num, $4::bytea, $5::bytea FROM @.superstep_threads
		WHERE id = $1 AND owner = $2 AND $3::bigint <> ALL (retried) AND ` + madeDurable + `
		FOR NO KEY UPDATE SKIP LOCKED
		ON CONFLICT (thread, key) DO UPDATE SET value = excluded.value
		RETURNING 1, 'ok'::text`

	putEach = `WITH owned AS (
			SELECT n, num FROM` + eachWrite + `, LATERAL (SELECT num FROM @.superstep_threads
				WHERE id = ($1::bytea[])[n] AND owner = ($2::bytea[])[n] AND ($3::bigint[])[n] <> ALL (retried)
				FOR NO KEY UPDATE SKIP LOCKED) t
			WHERE ` + madeDurable + `
		), put AS (
			INSERT INTO @.superstep_records (thread, key, value) SELECT num, ($4::bytea[])[n], ($5::bytea[])[n] FROM owned
			ON CONFLICT (thread, key) DO UPDATE SET value = excluded.value
		)
		SELECT n, 'ok'::text FROM owned`

	// madeDurable is always true, and has the effect of durable.
	madeDurable = `(current_setting('synchronous_commit') <> 'off' OR set_config('synchronous_commit', 'on', true) = 'on')`
)

// readEach has a row for each probe's thread, or for each of its records: the probe's number,
// a key, a value, and threadColumns. A probe's rows come in the order of its index.
const (
	readEach = `SELECT p.n, found.* FROM unnest($1::bytea[], $2::bytea[], $3::bytea[], $4::bigint[], $5::boolean[])
		WITH ORDINALITY p(id, low, high, most, reverse, n), LATERAL (
			SELECT NULL::bytea, NULL::bytea, ` + threadColumns + ` FROM @.superstep_threads t WHERE p.reverse IS NULL AND t.id = p.id
			UNION ALL (` + recordsOfProbe + ` AND NOT p.reverse ORDER BY key LIMIT p.most)
			UNION ALL (` + recordsOfProbe + ` AND p.reverse ORDER BY key DESC LIMIT p.most)
		) found`

	recordsOfProbe = `SELECT key, value, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL FROM @.superstep_records
		WHERE thread = (SELECT num FROM @.superstep_threads WHERE id = p.id) AND key >= p.low AND key < p.high`
)

// Settings, each for one transaction.
const (
	noFsync = `SELECT set_config('synchronous_commit', 'off', true)`

	// A group that is slow, or meets a lock of the host's, gives up. Its writes then
	// go alone, and only the one to blame waits. As in the functions, no plan scans.
	impatient = `SELECT set_config('lock_timeout', '100ms', true), set_config('statement_timeout', '1s', true),
		set_config('enable_seqscan', 'off', true)`

	// Statistics lag behind a growing thread, and the planner would then sort all of
	// its history to find the latest record. One plan is right for every range.
	noSorting = `SELECT set_config('enable_sort', 'off', true), set_config('enable_seqscan', 'off', true),
		set_config('plan_cache_mode', 'force_generic_plan', true), set_config('jit', 'off', true)`
)

// statements is the SQL of a store's calls, for one schema.
type statements struct {
	// Each row of a write has its n, its outcome, and what else it returns.
	write            [kinds]string
	putOne           string // in place of write[putKind], for one write
	read             string
	threads, records string // the tables' names

	frequent map[string]bool // those that are worth preparing
}

func newStatements(schema string) statements {
	s := statements{
		write: [kinds]string{
			putKind:     putEach,
			commitKind:  `SELECT n, @.superstep_commit_v2` + signatures[commitKind].arguments() + ` FROM` + eachWrite,
			acquireKind: `SELECT n, r.* FROM` + eachWrite + `, @.superstep_acquire_v2` + signatures[acquireKind].arguments() + ` r`,
			postKind: `SELECT n, r.outcome, ` + threadColumns + ` FROM` + eachWrite + `, @.superstep_post_v2` +
				signatures[postKind].arguments() + ` r, LATERAL (SELECT (r.t).*) t`,
			deleteKind: `SELECT n, @.superstep_delete_v2` + signatures[deleteKind].arguments() + ` FROM` + eachWrite,
		},
		putOne:  qualify(schema, putOne),
		read:    qualify(schema, readEach),
		threads: qualify(schema, `@.superstep_threads`),
		records: qualify(schema, `@.superstep_records`),
	}
	s.frequent = map[string]bool{
		s.putOne: true, s.read: true,
		noFsync: true, impatient: true, noSorting: true, notifyEach: true,
	}
	for k := range kinds {
		s.write[k] = qualify(schema, s.write[k])
		s.frequent[s.write[k]] = true
	}
	return s
}
