// Package pack turns the rows of a memory table, and their parts, into bytes.
package pack

import (
	"encoding/binary"
	"fmt"
	"math"
	"time"

	"github.com/superstep/superstep/checkpoint"
	"github.com/superstep/superstep/memory/backend"
)

// A packed row starts with these numbers, of 8 bytes each, little-endian. Its
// model, vector and value follow.
const (
	atVersion = 8 * iota
	atCreated
	atUpdated
	atExpires
	atModelSize
	atVectorSize
	headerSize
)

// Row returns all of a row but its ID as bytes, for a table that has no columns.
func Row(r backend.Row) []byte {
	data := make([]byte, 0, headerSize+len(r.Model)+4*len(r.Vector)+len(r.Value))
	header := [...]int64{r.Version, Micros(r.Created), Micros(r.Updated), Micros(r.Expires), int64(len(r.Model)), 4 * int64(len(r.Vector))}
	for _, n := range header {
		data = binary.LittleEndian.AppendUint64(data, uint64(n))
	}
	data = append(data, r.Model...)
	data = AppendVector(data, r.Vector)
	return append(data, r.Value...)
}

// ParseRow undoes [Row]. The row's Value is a part of data. Its Vector is left out
// unless it is wanted.
func ParseRow(id string, data []byte, wantVector bool) (backend.Row, error) {
	if len(data) < headerSize {
		return backend.Row{}, errShort
	}
	number := func(at int) uint64 { return binary.LittleEndian.Uint64(data[at:]) }
	rest := data[headerSize:]
	modelSize, vectorSize := number(atModelSize), number(atVectorSize)
	if modelSize > uint64(len(rest)) || vectorSize > uint64(len(rest))-modelSize {
		return backend.Row{}, errShort
	}
	row := backend.Row{
		ID:      id,
		Version: int64(number(atVersion)),
		Value:   rest[modelSize+vectorSize:],
		Created: Time(int64(number(atCreated))),
		Updated: Time(int64(number(atUpdated))),
		Expires: Time(int64(number(atExpires))),
		Model:   string(rest[:modelSize]),
	}
	if wantVector {
		row.Vector = ParseVector(rest[modelSize:][:vectorSize])
	}
	return row, nil
}

var errShort = fmt.Errorf("%w: an item is cut short", checkpoint.ErrFormat)

// AppendVector appends each number as 4 bytes, little-endian.
func AppendVector(data []byte, vector []float32) []byte {
	for _, x := range vector {
		data = binary.LittleEndian.AppendUint32(data, math.Float32bits(x))
	}
	return data
}

// ParseVector undoes [AppendVector].
func ParseVector(data []byte) []float32 {
	if len(data) == 0 {
		return nil
	}
	vector := make([]float32, len(data)/4)
	for i := range vector {
		vector[i] = math.Float32frombits(binary.LittleEndian.Uint32(data[4*i:]))
	}
	return vector
}

// Micros returns t in Unix microseconds, and 0 for the zero time.
func Micros(t time.Time) int64 {
	if t.IsZero() {
		return 0
	}
	return t.UnixMicro()
}

// Time undoes [Micros].
func Time(micros int64) time.Time {
	if micros == 0 {
		return time.Time{}
	}
	return time.UnixMicro(micros).UTC()
}
