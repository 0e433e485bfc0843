// Package record is the stored format of a thread: its keys, and the bytes of
// each kind of record. docs/format.md describes it.
package record

import (
	"encoding/binary"
	"fmt"
	"hash/crc32"
	"math"
	"sync"

	"github.com/superstep/superstep/checkpoint"
)

// Version is the first byte of every record.
const Version = 1

// A wire either writes or reads, so that each record's layout is stated once.
type wire struct {
	data    []byte
	reading bool
	bad     bool
}

var wires = sync.Pool{New: func() any { return new(wire) }}

// A Body is a kind of record.
type Body interface{ walk(w *wire) }

// checksum covers the key too, so a record in the wrong place is caught.
func checksum(key string, body []byte) uint32 {
	sum := uint32(0)
	for i := range len(key) {
		sum = sum*16777619 ^ uint32(key[i])
	}
	return crc32.Update(sum, crc32.IEEETable, body)
}

// Put returns the op that stores body at key. size is a guess at its length.
func Put(key string, body Body, size int) checkpoint.Op {
	w := wires.Get().(*wire)
	defer func() { w.data = nil; wires.Put(w) }()
	w.data = append(make([]byte, 0, size+16), Version)
	body.walk(w)
	return checkpoint.Op{Key: key, Value: binary.BigEndian.AppendUint32(w.data, checksum(key, w.data))}
}

// Decode fills body from r, and goes on sharing r's bytes.
func Decode(r checkpoint.Record, body Body) error {
	end := len(r.Value) - crc32.Size
	switch {
	case end < 1:
		return Damaged(r.Key, "it is cut short")
	case r.Value[0] > Version:
		return fmt.Errorf("%w: record %q has format version %d, and this release reads up to %d; upgrade superstep, or restore the record if it is damaged",
			checkpoint.ErrFormat, r.Key, r.Value[0], Version)
	case binary.BigEndian.Uint32(r.Value[end:]) != checksum(r.Key, r.Value[:end]):
		return Damaged(r.Key, "its checksum does not match")
	}
	w := wire{data: r.Value[1:end], reading: true}
	if body.walk(&w); w.bad || len(w.data) > 0 {
		return Damaged(r.Key, "it is malformed")
	}
	return nil
}

// Damaged is the error for a record that cannot be trusted.
func Damaged(key, why string) error {
	return fmt.Errorf("%w: record %q is damaged: %s", checkpoint.ErrFormat, key, why)
}

func number[N ~int | ~int64 | ~uint64 | ~byte](w *wire, n *N) {
	if !w.reading {
		w.data = binary.AppendUvarint(w.data, uint64(*n))
		return
	}
	v, size := binary.Uvarint(w.data)
	if *n = N(v); size <= 0 || *n < 0 || uint64(*n) != v {
		*n, w.bad = 0, true
		return
	}
	w.data = w.data[size:]
}

func (w *wire) flag(b *bool) {
	n := 0
	if *b {
		n = 1
	}
	if number(w, &n); w.reading {
		*b = n == 1
	}
}

// length never exceeds the bytes left, so damage cannot ask for much memory.
func (w *wire) length(n int) int {
	if number(w, &n); w.reading && n > min(len(w.data), math.MaxInt32) {
		w.bad = true
		return 0
	}
	return n
}

func (w *wire) bytes(b *[]byte) {
	if n := w.length(len(*b)); !w.reading {
		w.data = append(w.data, *b...)
	} else if n > 0 {
		*b, w.data = w.data[:n:n], w.data[n:]
	}
}

func (w *wire) text(s *string) {
	if n := w.length(len(*s)); w.reading {
		*s, w.data = string(w.data[:n]), w.data[n:]
	} else {
		w.data = append(w.data, *s...)
	}
}

func list[T any](w *wire, items *[]T, each func(*T, *wire)) {
	if n := w.length(len(*items)); w.reading && n > 0 {
		*items = make([]T, n)
	}
	for i := 0; i < len(*items) && !w.bad; i++ {
		each(&(*items)[i], w)
	}
}

func (w *wire) texts(items *[]string) { list(w, items, func(s *string, w *wire) { w.text(s) }) }

// Blob is a record that holds only JSON.
type Blob []byte

func (b *Blob) walk(w *wire) { w.bytes((*[]byte)(b)) }
