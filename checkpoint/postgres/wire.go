package postgres

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"encoding/json"
	"fmt"
	"math"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/jackc/pgx/v5/pgtype"

	"github.com/superstep/superstep/checkpoint"
)

// Values travel in PostgreSQL's binary format, where nil is NULL. Without a
// prepared statement pgx would send them as text, at twice the size.

func inBinary() []int16 { return []int16{pgtype.BinaryFormatCode} }

func bytea(s string) []byte { return append([]byte{}, s...) }

func bigint(n int64) []byte { return binary.BigEndian.AppendUint64(nil, uint64(n)) }

func integer(n int) []byte { return binary.BigEndian.AppendUint32(nil, uint32(n)) }

func boolean(b bool) []byte {
	if b {
		return []byte{1}
	}
	return []byte{0}
}

// interval is microseconds, then no days and no months.
func interval(d time.Duration) []byte { return append(bigint(d.Microseconds()), bigint(0)...) }

func limit(n int) []byte {
	if n <= 0 {
		return nil
	}
	return bigint(int64(n))
}

// array is an array of one dimension, whose elements are of the type with that OID.
func array(oid uint32, elements [][]byte) []byte {
	const dimensions, mayHaveNulls, firstIndex, null = 1, 1, 1, math.MaxUint32
	header := [...]uint32{dimensions, mayHaveNulls, oid, uint32(len(elements)), firstIndex}
	size := 4 * len(header)
	for _, element := range elements {
		size += 4 + len(element)
	}
	encoded := make([]byte, 0, size)
	for _, n := range header {
		encoded = binary.BigEndian.AppendUint32(encoded, n)
	}
	for _, element := range elements {
		length := uint32(len(element))
		if element == nil {
			length = null
		}
		encoded = append(binary.BigEndian.AppendUint32(encoded, length), element...)
	}
	return encoded
}

// byteaSet is a bytea[] that has each of the names once.
func byteaSet(names []string) []byte {
	var elements [][]byte
	for _, name := range slices.Compact(slices.Sorted(slices.Values(names))) {
		elements = append(elements, bytea(name))
	}
	return array(pgtype.ByteaOID, elements)
}

// A timestamptz is microseconds since the year 2000. NULL is the zero time.
const year2000 = 946_684_800_000_000

func timestamptz(t time.Time) []byte {
	if t.IsZero() {
		return nil
	}
	return bigint(t.UnixMicro() - year2000)
}

func scanTime(b []byte) time.Time {
	if b == nil {
		return time.Time{}
	}
	return time.UnixMicro(year2000 + scanBigint(b)).UTC()
}

func scanBigint(b []byte) int64 { return int64(binary.BigEndian.Uint64(b)) }

func scanInteger(b []byte) int { return int(int32(binary.BigEndian.Uint32(b))) }

// jsonbVersion is the byte that comes before the text of a jsonb.
const jsonbVersion = 1

// labelsJSON is an object of the labels, with null for an empty value, or NULL if
// there are none. Names and values are escaped as in a URL, since jsonb can hold
// neither NUL nor what the database's encoding lacks.
func labelsJSON(labels map[string]string) []byte {
	if len(labels) == 0 {
		return nil
	}
	var members []string
	for name, value := range labels {
		text := "null"
		if value != "" {
			text = `"` + url.QueryEscape(value) + `"`
		}
		members = append(members, `"`+url.QueryEscape(name)+`":`+text)
	}
	return append([]byte{jsonbVersion}, "{"+strings.Join(members, ",")+"}"...)
}

func scanLabels(b []byte) (map[string]string, error) {
	if b == nil {
		return nil, nil
	}
	var escaped map[string]string
	err := json.Unmarshal(b[1:], &escaped)
	labels := make(map[string]string, len(escaped))
	for escapedName, escapedValue := range escaped {
		name, nameErr := url.QueryUnescape(escapedName)
		value, valueErr := url.QueryUnescape(escapedValue)
		labels[name], err = value, cmp.Or(err, nameErr, valueErr)
	}
	if err != nil {
		return nil, fmt.Errorf("%w: a thread's labels are damaged: %w", checkpoint.ErrFormat, err)
	}
	return labels, nil
}

// threadColumns is what scanThread reads, of a thread called t.
const threadColumns = `t.id, t.graph, t.status, t.created, t.updated, t.due, t.posts, t.labels, t.expires > clock_timestamp()`

func scanThread(row [][]byte) (checkpoint.Thread, error) {
	labels, err := scanLabels(row[7])
	return checkpoint.Thread{
		ID:      string(row[0]),
		Graph:   string(row[1]),
		Status:  checkpoint.Status(row[2]),
		Created: scanTime(row[3]),
		Updated: scanTime(row[4]),
		Due:     scanTime(row[5]),
		Posts:   scanBigint(row[6]),
		Labels:  labels,
		Leased:  bytes.Equal(row[8], boolean(true)),
	}, err
}
