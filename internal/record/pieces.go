package record

import (
	"bytes"
	"crypto/hmac"
	"crypto/sha256"
	"hash/crc32"

	"github.com/superstep/superstep/checkpoint"
)

// A large record is cut into pieces, each stored once under its digest. The cuts
// depend only on the bytes around them, so a value gives the same pieces in every
// checkpoint, fork and journal entry that holds it.

const (
	// Large is the length from which a record is cut.
	Large = 16 << 10
	// minPiece keeps a piece worth its row. Anything shorter stays in the record.
	minPiece = 4 << 10
	// meanPiece is how far apart the cuts are, on average, among short strings.
	meanPiece = 32 << 10
	// lookBack is how many bytes before a string have a say in whether to cut after it.
	// A list whose items differ only in an ID then has as many cuts as any other.
	lookBack = 128
	// cutMark is the first byte of a record that has been cut.
	cutMark = 0x80 | Version
)

// A Cut is a record as a list of parts.
type Cut []Part

// A Part is some bytes of a record. If it has no Data, they are in a piece.
type Part struct {
	Data  []byte
	Piece Digest
}

func (c *Cut) walk(w *wire) {
	list(w, (*[]Part)(c), func(p *Part, w *wire) {
		w.bytes(&p.Data)
		if p.Data == nil {
			w.digest(&p.Piece)
		}
	})
}

// PieceKey returns where a piece is stored.
func PieceKey(d Digest) string { return Pieces + string(d[:]) }

// CutUp returns the op that stands in for a large one, and hands each piece to
// keep. The digests are keyed, so that they say nothing to one who lacks the secret.
func CutUp(op checkpoint.Op, secret []byte, keep func(Digest, []byte)) checkpoint.Op {
	var cut Cut
	// The checksum depends on the key, so a piece that held it could never be shared.
	end := len(op.Value) - crc32.Size
	for _, data := range append(pieces(op.Value[:end]), op.Value[end:]) {
		if len(data) < minPiece {
			cut = append(cut, Part{Data: data})
			continue
		}
		mac := hmac.New(sha256.New, secret)
		mac.Write(data)
		digest := Digest(mac.Sum(nil))
		keep(digest, data)
		cut = append(cut, Part{Piece: digest})
	}
	return put(cutMark, op.Key, &cut, 20*len(cut))
}

// pieces cuts only at the quotes of JSON strings: around each long string, and
// after a short one with a chance that grows with its length.
func pieces(data []byte) (all [][]byte) {
	start := 0
	cutAt := func(end int) {
		if end > start {
			all = append(all, data[start:end])
			start = end
		}
	}
	for from := 0; from < len(data); {
		to := nextQuote(data, from)
		stretch := data[from:to]
		if len(stretch) >= minPiece {
			cutAt(from)
			cutAt(to)
		} else if to-start >= minPiece && int(crc32.ChecksumIEEE(data[max(from-lookBack, 0):to])%meanPiece) < len(stretch) {
			cutAt(to)
		}
		from = to + 1
	}
	cutAt(len(data))
	return all
}

// nextQuote returns the index of the next quote that has no backslash before it.
func nextQuote(data []byte, from int) int {
	for {
		at := bytes.IndexByte(data[from:], '"')
		if at < 0 {
			return len(data)
		}
		from += at
		if from == 0 || data[from-1] != '\\' {
			return from
		}
		from++
	}
}

// IsCut reports whether r stands in for a large record.
func IsCut(r checkpoint.Record) bool { return len(r.Value) > 0 && r.Value[0] == cutMark }

// DecodeCut reads a record for which [IsCut] holds.
func DecodeCut(r checkpoint.Record) (Cut, error) {
	var cut Cut
	err := decode(r, &cut)
	return cut, err
}
