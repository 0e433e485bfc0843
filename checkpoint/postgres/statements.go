package postgres

// statements is the SQL of a store's calls, for one schema.
type statements struct {
	acquire, commit, put, delete                   string
	thread, ascend, descend, listAny, listByStatus string
}

func newStatements(schema string) statements {
	const (
		threads = `SELECT id, graph, status, updated, expires > clock_timestamp() FROM @.superstep_threads WHERE `
		records = `SELECT key, value FROM @.superstep_records
			WHERE thread = (SELECT num FROM @.superstep_threads WHERE id = $1) AND key >= $2 AND key < $3 ORDER BY key`
	)
	return statements{
		acquire:      qualify(schema, `SELECT * FROM @.superstep_acquire($1, $2, $3, $4, $5)`),
		commit:       qualify(schema, `SELECT @.superstep_commit($1, $2, $3, $4, $5, $6, $7, $8, $9, $10)`),
		put:          qualify(schema, putOne),
		delete:       qualify(schema, `SELECT @.superstep_delete($1, $2, $3)`),
		thread:       qualify(schema, threads+`id = $1`),
		ascend:       qualify(schema, records+` LIMIT $4`),
		descend:      qualify(schema, records+` DESC LIMIT $4`),
		listAny:      qualify(schema, threads+`id >= $1 AND id < $2 AND status <> $3 ORDER BY id LIMIT $4`),
		listByStatus: qualify(schema, threads+`id >= $1 AND id < $2 AND status = $3 ORDER BY id LIMIT $4`),
	}
}
