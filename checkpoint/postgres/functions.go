package postgres

import (
	"slices"
	"strings"
)

// Each write is a function on the server. That makes it one round trip and one
// transaction, so a client that freezes holds no lock; and the server keeps the
// plans, which a client behind a pooler cannot.
//
// Each locks the thread's row before anything else. So a takeover waits for a
// commit under way, and a later commit sees the new owner.

// durable overrules a server or role that is set to acknowledge commits early.
const durable = `
	IF current_setting('synchronous_commit') = 'off' THEN
		PERFORM set_config('synchronous_commit', 'on', true);
	END IF;`

const acquireHead = `superstep_acquire(_id bytea, _owner bytea, _ttl interval, _create boolean, _retry boolean,
	OUT outcome text, OUT earlier bytea)`

const acquireBody = `
DECLARE
	t record;
BEGIN` + durable + `
	outcome := 'ok';
	LOOP
		SELECT num, owner, previous, expires INTO t FROM @.superstep_threads WHERE id = _id FOR NO KEY UPDATE;
		EXIT WHEN FOUND;
		IF NOT _create THEN
			outcome := 'missing';
			RETURN;
		END IF;
		INSERT INTO @.superstep_threads (id, owner, expires) VALUES (_id, _owner, clock_timestamp() + _ttl)
			ON CONFLICT (id) DO NOTHING;
		IF FOUND THEN
			RETURN;
		END IF;
	END LOOP;
	IF t.owner = _owner THEN
		earlier := CASE WHEN _retry THEN t.previous ELSE t.owner END;
		UPDATE @.superstep_threads SET expires = clock_timestamp() + _ttl WHERE num = t.num;
	ELSIF t.expires > clock_timestamp() THEN
		outcome := 'busy';
	ELSE
		earlier := t.owner;
		UPDATE @.superstep_threads SET owner = _owner, previous = t.owner, expires = clock_timestamp() + _ttl, retried = '{}'
			WHERE num = t.num;
	END IF;
END`

// An attempt that the client gave up on may still be on its way, and would undo
// later commits. So a retry leaves its call's number in the row, and any other
// attempt of that call then does nothing.
const commitHead = `superstep_commit(_id bytea, _owner bytea, _call bigint, _retry boolean,
	_keys bytea[], _ends bytea[], _values bytea[], _status bytea, _graph bytea, _ttl interval, OUT outcome text)`

const commitBody = `
DECLARE
	_num bigint;
	_done boolean;
BEGIN` + durable + `
	SELECT num, _call = ANY (retried) INTO _num, _done FROM @.superstep_threads
		WHERE id = _id AND owner = _owner FOR NO KEY UPDATE;
	outcome := CASE WHEN FOUND THEN 'ok' ELSE 'lost' END;
	IF NOT FOUND OR _done THEN
		RETURN;
	END IF;
	FOR i IN 1 .. cardinality(_keys) LOOP
		IF _ends[i] = '' THEN
			INSERT INTO @.superstep_records (thread, key, value) VALUES (_num, _keys[i], _values[i])
				ON CONFLICT (thread, key) DO UPDATE SET value = excluded.value;
		ELSE
			DELETE FROM @.superstep_records WHERE thread = _num AND key >= _keys[i] AND key < _ends[i];
		END IF;
	END LOOP;
	IF _status <> '' OR _ttl IS NOT NULL OR _retry THEN
		UPDATE @.superstep_threads SET
			status  = CASE WHEN _status = '' THEN status ELSE _status END,
			graph   = CASE WHEN _status = '' THEN graph ELSE _graph END,
			updated = CASE WHEN _status = '' THEN updated ELSE clock_timestamp() END,
			expires = CASE WHEN _ttl IS NULL THEN expires WHEN _ttl = '0' THEN '-infinity' ELSE clock_timestamp() + _ttl END,
			retried = CASE WHEN _retry THEN retried || _call ELSE retried END
			WHERE num = _num;
	END IF;
END`

const deleteHead = `superstep_delete(_id bytea, _owner bytea, _retry boolean, OUT outcome text)`

const deleteBody = `
DECLARE
	_num bigint;
BEGIN` + durable + `
	outcome := 'ok';
	DELETE FROM @.superstep_threads WHERE id = _id AND owner = _owner RETURNING num INTO _num;
	IF FOUND THEN
		DELETE FROM @.superstep_records WHERE thread = _num;
	ELSIF NOT _retry OR EXISTS (SELECT FROM @.superstep_threads WHERE id = _id) THEN
		outcome := 'lost';
	END IF;
END`

// missingFunctions returns the SQL for the functions whose bodies are not among
// those found. A body names its schema, so this also mends a renamed one.
func missingFunctions(schema string, found []string) string {
	var script strings.Builder
	literal := strings.NewReplacer(`\`, `\\`, `'`, `''`)
	for _, f := range []struct{ head, body string }{{acquireHead, acquireBody}, {commitHead, commitBody}, {deleteHead, deleteBody}} {
		if body := qualify(schema, f.body); !slices.Contains(found, body) {
			script.WriteString(qualify(schema, `CREATE OR REPLACE FUNCTION @.`+f.head) + ` LANGUAGE plpgsql AS E'` + literal.Replace(body) + `';`)
		}
	}
	return script.String()
}
