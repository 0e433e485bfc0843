package postgres

import (
	"slices"
	"strconv"
	"strings"

	"github.com/superstep/superstep/checkpoint"
)

// Each write is a function on the server. That makes it one round trip and one
// transaction, so a client that freezes holds no lock; and the server keeps the
// plans, which a client behind a pooler cannot.
//
// Writes to many threads share a transaction, so each function keeps two rules.
// It decides on any refusal before it writes, and returns it as an outcome. And it
// never waits: it first locks the thread's row, and if someone else has that, its
// outcome is 'locked' and the client tries again. So no two transactions deadlock.

// durable overrules a server or role that is set to acknowledge commits early.
const durable = `
	IF current_setting('synchronous_commit') = 'off' THEN
		PERFORM set_config('synchronous_commit', 'on', true);
	END IF;`

// mayCreate stands in for the lock on a row that is not there yet. Without it, an
// insert would wait for another transaction's insert of the same ID.
const mayCreate = `pg_try_advisory_xact_lock(hashtextextended(encode(_id, 'hex'), 0))`

const exists = `EXISTS (SELECT FROM @.superstep_threads WHERE id = _id)`

// mergeLabels sets t.labels, or returns if there would be too many.
var mergeLabels = `
	IF _labels IS NOT NULL THEN
		t.labels := nullif(jsonb_strip_nulls(coalesce(t.labels, '{}') || _labels), '{}');
		IF (SELECT count(*) FROM jsonb_object_keys(t.labels)) > ` + strconv.Itoa(checkpoint.MaxLabels) + ` THEN
			outcome := 'labels';
			RETURN;
		END IF;
	END IF;`

const acquireHead = `superstep_acquire_v2(_id bytea, _retry boolean, _owner bytea, _ttl interval, _create boolean,
	OUT outcome text, OUT earlier bytea)`

const acquireBody = `
DECLARE
	t record;
BEGIN
	outcome := 'ok';
	SELECT num, owner, former, expires INTO t FROM @.superstep_threads WHERE id = _id FOR NO KEY UPDATE SKIP LOCKED;
	IF NOT FOUND THEN
		IF NOT _create THEN
			outcome := CASE WHEN ` + exists + ` THEN 'locked' ELSE 'missing' END;
			RETURN;
		END IF;
		IF ` + mayCreate + ` THEN
			INSERT INTO @.superstep_threads (id, owner, expires, created)
				SELECT _id, _owner, clock_timestamp() + _ttl, clock_timestamp() WHERE NOT ` + exists + `
				ON CONFLICT (id) DO NOTHING;
		END IF;
		outcome := CASE WHEN FOUND THEN 'ok' ELSE 'locked' END;
	ELSIF t.owner = _owner THEN
		earlier := CASE WHEN _retry THEN t.former ELSE t.owner END;
		UPDATE @.superstep_threads SET expires = clock_timestamp() + _ttl WHERE num = t.num;
	ELSIF t.expires > clock_timestamp() THEN
		outcome := 'busy';
	ELSE
		earlier := t.owner;
		UPDATE @.superstep_threads SET owner = _owner, former = t.owner, expires = clock_timestamp() + _ttl, retried = '{}'
			WHERE num = t.num;
	END IF;
END`

// An attempt that the client gave up on may still be on its way, and would undo
// later commits. So a retry leaves its call's number in the row, and any other
// attempt of that call then does nothing.
//
// A NULL _ttl leaves the lease as it is, and a NULL _seen the due time.
const commitHead = `superstep_commit_v2(_id bytea, _retry boolean, _owner bytea, _call bigint, _status bytea, _graph bytea,
	_ttl interval, _labels jsonb, _due timestamptz, _seen bigint, _if_labels jsonb,
	_keys bytea[], _values bytea[], _ends bytea[], _new boolean[], OUT outcome text)`

var commitBody = `
DECLARE
	t record;
BEGIN` + durable + `
	outcome := 'ok';
	SELECT num, labels, _call = ANY (retried) AS done INTO t FROM @.superstep_threads
		WHERE id = _id AND owner = _owner FOR NO KEY UPDATE SKIP LOCKED;
	IF NOT FOUND THEN
		PERFORM FROM @.superstep_threads WHERE id = _id AND owner = _owner;
		outcome := CASE WHEN FOUND THEN 'locked' ELSE 'lost' END;
		RETURN;
	ELSIF t.done THEN
		RETURN;
	END IF;
	IF _if_labels IS NOT NULL AND jsonb_strip_nulls(coalesce(t.labels, '{}') || _if_labels) <> coalesce(t.labels, '{}') THEN
		outcome := 'exists';
		RETURN;
	END IF;
	FOR i IN 1 .. cardinality(_keys) LOOP
		CONTINUE WHEN NOT _new[i];
		PERFORM FROM @.superstep_records WHERE thread = t.num AND key = _keys[i] AND value <> _values[i];
		IF FOUND THEN
			outcome := 'exists';
			RETURN;
		END IF;
	END LOOP;` + mergeLabels + `
	FOR i IN 1 .. cardinality(_keys) LOOP
		IF _ends[i] = '' THEN
			INSERT INTO @.superstep_records (thread, key, value) VALUES (t.num, _keys[i], _values[i])
				ON CONFLICT (thread, key) DO UPDATE SET value = excluded.value;
		ELSE
			DELETE FROM @.superstep_records WHERE thread = t.num AND key >= _keys[i] AND key < _ends[i];
		END IF;
	END LOOP;
	IF _status <> '' OR _ttl IS NOT NULL OR _labels IS NOT NULL OR _seen IS NOT NULL OR _retry THEN
		UPDATE @.superstep_threads SET
			status  = CASE WHEN _status = '' THEN status ELSE _status END,
			graph   = CASE WHEN _status = '' THEN graph ELSE _graph END,
			updated = CASE WHEN _status = '' THEN updated ELSE clock_timestamp() END,
			expires = CASE WHEN _ttl IS NULL THEN expires WHEN _ttl = '0' THEN '-infinity' ELSE clock_timestamp() + _ttl END,
			labels  = CASE WHEN _labels IS NULL THEN labels ELSE t.labels END,
			due     = CASE WHEN _seen IS NULL THEN due WHEN posts > _seen THEN least(due, _due) ELSE _due END,
			retried = CASE WHEN _retry THEN retried || _call ELSE retried END
			WHERE num = t.num;
	END IF;
END`

// A post with records is known again by its first one. For a post without, the row
// keeps the numbers of the latest calls, so that a retry too takes effect once.
//
// A NULL _posts is no guard. t is the thread afterwards.
const postHead = `superstep_post_v2(_id bytea, _retry boolean, _call bigint, _create boolean, _status bytea, _graph bytea,
	_labels jsonb, _due timestamptz, _posts bigint, _keys bytea[], _values bytea[], OUT outcome text, OUT t @.superstep_threads)`

var postBody = `
BEGIN` + durable + `
	outcome := 'locked';
	SELECT * INTO t FROM @.superstep_threads WHERE id = _id FOR NO KEY UPDATE SKIP LOCKED;
	IF NOT FOUND THEN
		IF _create AND NOT ` + mayCreate + ` THEN
			RETURN;
		ELSIF ` + exists + ` THEN
			RETURN;
		ELSIF NOT _create THEN
			outcome := 'missing';
			RETURN;
		END IF;
		t.status := ''; t.graph := ''; t.posts := 0; t.posted := '{}';
	ELSIF _call = ANY (t.posted)
		OR EXISTS (SELECT FROM @.superstep_records WHERE thread = t.num AND key = _keys[1] AND value = _values[1]) THEN
		outcome := 'ok';
		RETURN;
	END IF;

	outcome := 'exists';
	IF _posts <> t.posts THEN
		RETURN;
	ELSIF cardinality(_keys) > 1 THEN
		IF (SELECT count(DISTINCT k) FROM unnest(_keys) k) < cardinality(_keys) THEN
			RETURN;
		END IF;
	END IF;
	FOR i IN 1 .. CASE WHEN t.num IS NULL THEN 0 ELSE cardinality(_keys) END LOOP
		PERFORM FROM @.superstep_records WHERE thread = t.num AND key = _keys[i];
		IF FOUND THEN
			RETURN;
		END IF;
	END LOOP;` + mergeLabels + `

	t.status := coalesce(nullif(t.status, ''), _status);
	t.graph := coalesce(nullif(t.graph, ''), _graph);
	t.updated := clock_timestamp();
	t.due := least(t.due, _due);
	IF cardinality(_keys) > 0 OR _due IS NOT NULL THEN
		t.posts := t.posts + 1;
	END IF;
	IF cardinality(_keys) = 0 THEN
		t.posted := _call || t.posted[1:15];
	END IF;
	IF t.num IS NULL THEN
		INSERT INTO @.superstep_threads (id, owner, expires, created, status, graph, updated, due, posts, posted, labels)
			VALUES (_id, '` + checkpoint.Nobody + `', '-infinity', t.updated, t.status, t.graph, t.updated, t.due, t.posts, t.posted, t.labels)
			ON CONFLICT (id) DO NOTHING RETURNING * INTO t;
		IF NOT FOUND THEN
			outcome := 'locked';
			RETURN;
		END IF;
	ELSE
		UPDATE @.superstep_threads SET status = t.status, graph = t.graph, updated = t.updated, due = t.due, posts = t.posts,
			posted = t.posted, labels = CASE WHEN _labels IS NULL THEN labels ELSE t.labels END WHERE num = t.num;
	END IF;
	FOR i IN 1 .. cardinality(_keys) LOOP
		INSERT INTO @.superstep_records (thread, key, value) VALUES (t.num, _keys[i], _values[i]);
	END LOOP;
	outcome := 'ok';
END`

const deleteHead = `superstep_delete_v2(_id bytea, _retry boolean, _owner bytea, OUT outcome text)`

const deleteBody = `
DECLARE
	t record;
BEGIN` + durable + `
	SELECT num INTO t FROM @.superstep_threads WHERE id = _id AND owner = _owner FOR UPDATE SKIP LOCKED;
	IF FOUND THEN
		DELETE FROM @.superstep_threads WHERE num = t.num;
		DELETE FROM @.superstep_records WHERE thread = t.num;
		outcome := 'ok';
	ELSE
		SELECT owner INTO t FROM @.superstep_threads WHERE id = _id;
		outcome := CASE WHEN t.owner = _owner THEN 'locked' WHEN _retry AND NOT FOUND THEN 'ok' ELSE 'lost' END;
	END IF;
END`

// missingFunctions returns the SQL for the functions whose bodies are not among
// those found. A body names its schema, so this also mends a renamed one.
//
// The server keeps a function's plans. One made while the tables were tiny would
// scan them, and go on doing so through a burst of new threads.
func missingFunctions(schema string, found []string) string {
	var script strings.Builder
	literal := strings.NewReplacer(`\`, `\\`, `'`, `''`)
	for _, f := range []struct{ head, body string }{
		{acquireHead, acquireBody}, {commitHead, commitBody}, {postHead, postBody}, {deleteHead, deleteBody},
	} {
		if body := qualify(schema, f.body); !slices.Contains(found, body) {
			script.WriteString(qualify(schema, `CREATE OR REPLACE FUNCTION @.`+f.head) + ` LANGUAGE plpgsql SET enable_seqscan = off AS E'` + literal.Replace(body) + `';`)
		}
	}
	return script.String()
}
