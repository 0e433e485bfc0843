package postgres

import (
	"cmp"
	"context"
	"crypto/rand"
	"crypto/sha256"
	"encoding/base64"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgtype"

	"github.com/superstep/superstep/checkpoint"
)

const (
	// probeWait is how long a watcher behind a pooler waits to hear its own probe.
	probeWait = time.Second
	// quiet is how long a watcher hears nothing before it pings the server, and how
	// long it then waits for the answer.
	quiet = 10 * time.Second
)

// channelOf names a schema's channel. Channels belong to the whole database, and
// their names are no longer than a schema's may be.
func channelOf(schema string) string {
	digest := sha256.Sum256([]byte(schema))
	return fmt.Sprintf("superstep_%x", digest[:16])
}

// Notify implements [checkpoint.Store]. It does not wait for the disk, and does not
// try again, which might say something twice.
func (s *Store) Notify(ctx context.Context, notices ...checkpoint.Notice) error {
	err := cmp.Or(ctx.Err(), checkpoint.CheckNotices(notices))
	if err == nil && len(notices) > 0 {
		err = s.notify(ctx, s.channel, notices...)
	}
	if err != nil {
		return describe(err)
	}
	return nil
}

func (s *Store) notify(ctx context.Context, channel string, notices ...checkpoint.Notice) error {
	payloads := make([][]byte, len(notices))
	for i, notice := range notices {
		payloads[i] = encodeNotice(i, notice)
	}
	send := query{sql: notifyEach, args: [][]byte{bytea(channel), array(pgtype.TextOID, payloads)}}
	return s.once(ctx, func(conn *pgx.Conn) error { return s.exchange(ctx, conn, query{sql: noFsync}, send) })
}

const notifyEach = `SELECT pg_notify($1, payload) FROM unnest($2::text[]) payload`

// encodeNotice makes text of under 8,000 bytes, as the server demands. It begins
// with the notice's place, since the server drops a repeat within a transaction.
func encodeNotice(place int, notice checkpoint.Notice) []byte {
	payload := append(strconv.AppendInt(nil, int64(place), 10), ' ')
	payload = append(base64.StdEncoding.AppendEncode(payload, []byte(notice.Thread)), ' ')
	return base64.StdEncoding.AppendEncode(payload, notice.Data)
}

func decodeNotice(payload string) (notice checkpoint.Notice, ok bool) {
	fields := strings.Split(payload, " ")
	if len(fields) != 3 {
		return notice, false
	}
	thread, threadErr := base64.StdEncoding.DecodeString(fields[1])
	data, dataErr := base64.StdEncoding.AppendDecode(nil, []byte(fields[2]))
	return checkpoint.Notice{Thread: string(thread), Data: data}, threadErr == nil && dataErr == nil
}

// Watch implements [checkpoint.Store]. It has a connection of its own, outside the
// pool. Behind a pooler in transaction mode it fails with [errors.ErrUnsupported].
func (s *Store) Watch(ctx context.Context, hear func(checkpoint.Notice)) error {
	watching, cancel := context.WithCancel(ctx)
	defer cancel()
	stop := context.AfterFunc(s.life, cancel)
	defer stop()
	err := s.watch(watching, hear)
	return describe(cmp.Or(ctx.Err(), context.Cause(s.life), err))
}

func (s *Store) watch(ctx context.Context, hear func(checkpoint.Notice)) error {
	conn, err := s.connect(ctx)
	if err != nil {
		return err
	}
	defer hangUp(conn)
	if err := s.probe(ctx, conn); err != nil {
		return err
	}
	if _, err := conn.Exec(ctx, `LISTEN `+s.channel); err != nil {
		return err
	}
	hear(checkpoint.Notice{})
	for {
		heard, err := await(ctx, conn, quiet)
		if err != nil {
			return err
		}
		if heard == nil || heard.Channel != s.channel {
			continue
		}
		if notice, ok := decodeNotice(heard.Payload); ok { // anyone may use the channel
			hear(notice)
		}
	}
}

// probe fails unless conn hears what another connection says. A pooler accepts
// LISTEN in any mode, and in transaction mode leaves it on a connection that others
// get. So the probe has a channel of its own, on which nothing more is ever said.
func (s *Store) probe(ctx context.Context, conn *pgx.Conn) error {
	direct, err := isDirect(ctx, conn)
	if direct || err != nil {
		return err
	}
	channel := channelOf(rand.Text())
	if _, err := conn.Exec(ctx, `LISTEN `+channel); err != nil {
		return err
	}
	if err := s.notify(ctx, channel, checkpoint.Notice{}); err != nil {
		return err
	}
	heard, err := await(ctx, conn, probeWait)
	if err == nil && (heard == nil || heard.Channel != channel) {
		return fmt.Errorf("watching through a pooler that passes on no notifications: %w; poll instead", errors.ErrUnsupported)
	}
	return err
}

// await returns the next notification. If none comes in that time, it returns nil
// once it has seen that the server is still there.
func await(ctx context.Context, conn *pgx.Conn, patience time.Duration) (*pgconn.Notification, error) {
	wait, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	heard, err := conn.WaitForNotification(wait)
	if err == nil || wait.Err() == nil || ctx.Err() != nil {
		return heard, err
	}
	ping, cancel := context.WithTimeout(ctx, quiet)
	defer cancel()
	return nil, conn.Ping(ping)
}
