package postgres

import (
	"context"
	"errors"
	"strings"
	"time"
	"unicode"

	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgxpool"
)

// A DSN that is split in the wrong place has part of its password in another
// field, so this error quotes none of it.
var errMalformed = errors.New(`the DSN is malformed; write "postgres://user:password@host:5432/database", ` +
	`with any "@", "/" or "%" in a name or password percent-encoded, or "host=... password='...'"`)

func parseDSN(dsn string) (*pgxpool.Config, error) {
	dsn = strings.TrimSpace(strings.TrimPrefix(dsn, "\ufeff")) // it may come from a file
	if dsn == "" {
		return nil, errors.New(`the DSN is empty; give a URL, or "postgres://" to use the PG environment variables`)
	}
	if strayAt(dsn) {
		return nil, errMalformed
	}
	config, err := pgxpool.ParseConfig(dsn)
	if err != nil {
		return nil, withoutDSN(err)
	}
	for name := range config.ConnConfig.RuntimeParams {
		// A URL with a misspelt scheme is read as the name of a setting, which the
		// server would quote back.
		if strings.ContainsFunc(name, func(r rune) bool { return !unicode.IsLetter(r) && !unicode.IsDigit(r) && r != '_' && r != '.' }) {
			return nil, errMalformed
		}
	}
	if config.ConnConfig.ConnectTimeout == 0 {
		config.ConnConfig.ConnectTimeout = 10 * time.Second
	}
	// A ping would cost every slow step a round trip, and a dead connection is
	// retried anyway.
	config.ShouldPing = func(context.Context, pgxpool.ShouldPingParams) bool { return false }
	return config, nil
}

// strayAt reports whether a URL has an "@" that does not end the password and is
// not in a setting's value. That is the mark of a password with a raw "@" or "/".
func strayAt(dsn string) bool {
	scheme, rest, _ := strings.Cut(dsn, "://")
	if scheme != "postgres" && scheme != "postgresql" {
		return false
	}
	if i := strings.IndexAny(rest, "@/"); i >= 0 {
		rest = rest[i+1:]
	}
	address, _, _ := strings.Cut(rest, "?")
	return strings.Contains(address, "@")
}

// withoutDSN keeps the name of a bad setting, and drops the DSN, which pgx
// masks only as well as it can parse it.
func withoutDSN(err error) error {
	parseErr, ok := errors.AsType[*pgconn.ParseConfigError](err)
	if !ok {
		return errMalformed
	}
	parseErr.ConnString = "the DSN"
	if strings.Contains(parseErr.Error(), "failed to parse as") {
		return errMalformed
	}
	return parseErr
}
