// Package record is the stored format of a thread: its keys, and the bytes of
// each kind of record. It writes format 2, and reads formats 1 and 2.
// docs/format.md describes them.
package record

import (
	"encoding/binary"
	"fmt"
	"hash/crc32"
	"math"
	"sync"

	"github.com/superstep/superstep/checkpoint"
)

// Version is the first byte of every record that this release writes.
const Version = 2

// encryptedMark is the first byte of what package checkpoint/encrypted stores.
const encryptedMark = 0xff

// A wire either writes or reads, so that each record's layout is stated once.
type wire struct {
	data    []byte
	reading bool
	format1 bool // the record being read lacks the fields that format 2 added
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
func Put(key string, body Body, size int) checkpoint.Op { return put(Version, key, body, size) }

func put(version byte, key string, body Body, size int) checkpoint.Op {
	w := wires.Get().(*wire)
	w.data = append(make([]byte, 0, size+16), version)
	body.walk(w)
	value := binary.BigEndian.AppendUint32(w.data, checksum(key, w.data))
	w.data = nil
	wires.Put(w)
	return checkpoint.Op{Key: key, Value: value}
}

// Decode fills body from r, and goes on sharing r's bytes.
func Decode(r checkpoint.Record, body Body) error {
	if len(r.Value) > crc32.Size && r.Value[0] == encryptedMark {
		return fmt.Errorf("%w: the thread is encrypted; open the store with package checkpoint/encrypted and its key", checkpoint.ErrFormat)
	}
	if len(r.Value) > crc32.Size && r.Value[0] > Version {
		return fmt.Errorf("%w: record %q has format version %d, and this release reads up to %d; upgrade superstep, or restore the record if it is damaged",
			checkpoint.ErrFormat, r.Key, r.Value[0], Version)
	}
	return decode(r, body)
}

func decode(r checkpoint.Record, body Body) error {
	end := len(r.Value) - crc32.Size
	if end < 1 {
		return Damaged(r.Key, "it is cut short")
	}
	if binary.BigEndian.Uint32(r.Value[end:]) != checksum(r.Key, r.Value[:end]) {
		return Damaged(r.Key, "its checksum does not match")
	}
	w := wire{data: r.Value[1:end], reading: true, format1: r.Value[0] == 1}
	body.walk(&w)
	if w.bad || len(w.data) > 0 {
		return Damaged(r.Key, "it is malformed")
	}
	return nil
}

// Damaged is the error for a record that cannot be trusted.
func Damaged(key, why string) error {
	return fmt.Errorf("%w: record %q is damaged: %s", checkpoint.ErrFormat, key, why)
}

// require marks the record that is being read as malformed, unless ok.
func (w *wire) require(ok bool) {
	if w.reading && !ok {
		w.bad = true
	}
}

func number[N ~int | ~int64 | ~uint64 | ~byte](w *wire, n *N) {
	if !w.reading {
		w.data = binary.AppendUvarint(w.data, uint64(*n))
		return
	}
	v, size := binary.Uvarint(w.data)
	if size <= 0 || N(v) < 0 || uint64(N(v)) != v {
		*n, w.bad = 0, true
		return
	}
	*n, w.data = N(v), w.data[size:]
}

// before stores n, which lies between 0 and limit, as its distance from limit.
func (w *wire) before(limit int64, n *int64) {
	distance := max(limit-*n, 0)
	number(w, &distance)
	w.require(distance <= limit)
	if w.reading {
		*n = limit - distance
	}
}

func (w *wire) flag(b *bool) {
	n := 0
	if *b {
		n = 1
	}
	number(w, &n)
	if w.reading {
		*b = n == 1
	}
}

// length never exceeds the bytes left, so damage cannot ask for much memory.
func (w *wire) length(n int) int {
	number(w, &n)
	if w.reading && n > min(len(w.data), math.MaxInt32) {
		w.bad = true
		return 0
	}
	return n
}

func (w *wire) bytes(b *[]byte) {
	n := w.length(len(*b))
	if !w.reading {
		w.data = append(w.data, *b...)
	} else if n > 0 {
		*b, w.data = w.data[:n:n], w.data[n:]
	}
}

func (w *wire) text(s *string) {
	n := w.length(len(*s))
	if w.reading {
		*s, w.data = string(w.data[:n]), w.data[n:]
	} else {
		w.data = append(w.data, *s...)
	}
}

func (w *wire) digest(d *Digest) {
	if !w.reading {
		w.data = append(w.data, d[:]...)
		return
	}
	n := copy(d[:], w.data)
	w.require(n == len(d))
	w.data = w.data[n:]
}

func list[T any](w *wire, items *[]T, each func(*T, *wire)) {
	n := w.length(len(*items))
	if w.reading && n > 0 {
		*items = make([]T, n)
	}
	for i := 0; i < len(*items) && !w.bad; i++ {
		each(&(*items)[i], w)
	}
}

// optional walks a part that may be absent.
func optional[T any](w *wire, part **T, each func(*T, *wire)) {
	present := *part != nil
	w.flag(&present)
	if w.reading && present {
		*part = new(T)
	}
	if present {
		each(*part, w)
	}
}

func (w *wire) texts(items *[]string) { list(w, items, func(s *string, w *wire) { w.text(s) }) }

// Blob is a record that holds only bytes, most often a value.
type Blob []byte

func (b *Blob) walk(w *wire) { w.bytes((*[]byte)(b)) }

// PutBlob stores value at key, or deletes key if value is nil.
func PutBlob(key string, value []byte) checkpoint.Op {
	if value == nil {
		return Delete(Only(key))
	}
	return Put(key, (*Blob)(&value), len(value))
}

// DecodeBlob undoes PutBlob.
func DecodeBlob(r checkpoint.Record) ([]byte, error) {
	var value Blob
	err := Decode(r, &value)
	return value, err
}
