package postgres

import (
	"context"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"net"
	"strings"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
)

// SQLSTATE codes.
const (
	connectionClass       = "08"
	readOnlyTransaction   = "25006" // the server is no longer the primary, or not yet
	unknownStatement      = "26000"
	undefinedSchema       = "3F000"
	serializationFailure  = "40001" // only if the server's default isolation level is raised
	deadlockDetected      = "40P01"
	insufficientPrivilege = "42501"
	undefinedColumn       = "42703"
	undefinedFunction     = "42883"
	duplicateStatement    = "42P05"
	undefinedTable        = "42P01"
	tooManyConnections    = "53300"
	lockNotAvailable      = "55P03"
	adminShutdown         = "57P01"
	crashShutdown         = "57P02"
	cannotConnectNow      = "57P03"
	idleSessionTimeout    = "57P05"
	dataCorrupted         = "XX001"
	indexCorrupted        = "XX002"
)

var errClosed = errors.New("the store is closed")

// do calls f with a connection, and again with another after a passing fault.
// retry tells f that an earlier attempt may have taken effect.
func (s *Store) do(ctx context.Context, f func(conn *pgx.Conn, retry bool) error) error {
	var firstFailure time.Time
	var retry bool
	for pause := 2 * time.Millisecond; ; pause = min(2*pause, 250*time.Millisecond) {
		err := s.once(ctx, func(conn *pgx.Conn) error {
			err := f(conn, retry)
			retry = retry || !rolledBack(err)
			return err
		})
		switch {
		case err == nil:
			return nil
		case ctx.Err() != nil:
			return interrupted(ctx, err)
		case !passing(err):
			return describe(err)
		case firstFailure.IsZero():
			firstFailure = time.Now()
		case time.Since(firstFailure) > s.patience:
			return describe(fmt.Errorf("gave up after %v; check that the server is up: %w", s.patience, err))
		}
		if !sleep(ctx, pause) {
			return interrupted(ctx, err)
		}
	}
}

// sleep waits for about that long, and reports false if ctx ended first.
func sleep(ctx context.Context, pause time.Duration) bool {
	select {
	case <-ctx.Done():
		return false
	case <-time.After(pause/2 + rand.N(pause/2)):
		return true
	}
}

// rolledBack reports whether err is a common one after which nothing has changed.
func rolledBack(err error) bool {
	switch code(err) {
	case serializationFailure, deadlockDetected, lockNotAvailable, readOnlyTransaction, unknownStatement, duplicateStatement:
		return true
	}
	return false
}

// interrupted returns ctx's error, with what the call was up against.
func interrupted(ctx context.Context, last error) error {
	if errors.Is(last, ctx.Err()) {
		return describe(last)
	}
	return describe(fmt.Errorf("%w, after: %w", ctx.Err(), last))
}

// passing reports whether the same call may well succeed in a moment.
func passing(err error) bool {
	if errors.Is(err, pgconn.ErrReadOnlyConnection) || errors.Is(err, pgconn.ErrStandbyConnection) {
		return true // target_session_attrs found no primary, as during a switchover
	}
	switch c := code(err); c {
	case serializationFailure, deadlockDetected, readOnlyTransaction, unknownStatement, duplicateStatement,
		tooManyConnections, adminShutdown, crashShutdown, cannotConnectNow, idleSessionTimeout:
		return true
	case "":
		_, network := errors.AsType[net.Error](err)
		return network || errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) || errors.Is(err, pgconn.ErrConnClosed)
	default:
		return strings.HasPrefix(c, connectionClass)
	}
}

// code returns err's SQLSTATE, or "" if the server gave none.
func code(err error) string {
	if e, ok := errors.AsType[*pgconn.PgError](err); ok {
		return e.Code
	}
	return ""
}
