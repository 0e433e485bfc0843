package postgres

import (
	"encoding/binary"
	"time"

	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgtype"

	"github.com/superstep/superstep/checkpoint"
)

// Values travel in PostgreSQL's binary format, where nil is NULL. Without a
// prepared statement pgx would send them as text, at twice the size.

func inBinary() []int16 { return []int16{pgtype.BinaryFormatCode} }

func bytea(s string) []byte { return append([]byte{}, s...) }

func bigint(n int64) []byte { return binary.BigEndian.AppendUint64(nil, uint64(n)) }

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

// column is one field of every op, as a bytea[].
func column[T string | []byte](ops []checkpoint.Op, field func(checkpoint.Op) T) []byte {
	const dimensions, nulls, firstIndex = 1, 0, 1
	header := [...]uint32{dimensions, nulls, pgtype.ByteaOID, uint32(len(ops)), firstIndex}
	size := 4 * len(header)
	for _, op := range ops {
		size += 4 + len(field(op))
	}
	array := make([]byte, 0, size)
	for _, n := range header {
		array = binary.BigEndian.AppendUint32(array, n)
	}
	for _, op := range ops {
		array = append(binary.BigEndian.AppendUint32(array, uint32(len(field(op)))), field(op)...)
	}
	return array
}

// scanTime reads microseconds since the year 2000, and NULL as the zero time.
func scanTime(b []byte) time.Time {
	const year2000 = 946_684_800_000_000
	if len(b) != 8 {
		return time.Time{}
	}
	return time.UnixMicro(year2000 + int64(binary.BigEndian.Uint64(b))).UTC()
}

// eachRow reads a result to its end. A row is valid only during its visit.
func eachRow(result *pgconn.ResultReader, visit func(row [][]byte)) error {
	for result.NextRow() {
		visit(result.Values())
	}
	_, err := result.Close()
	return err
}
