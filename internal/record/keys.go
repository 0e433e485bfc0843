package record

import (
	"crypto/sha256"
	"encoding/binary"

	"github.com/superstep/superstep/checkpoint"
)

// The start of a key says what it holds.
const (
	Replies     = "a"  // + interrupt ID
	Pieces      = "b"  // + digest: a part of one or more large records
	Checkpoints = "c"  // + ID
	Signals     = "g"  // + number: a signal that no node has taken
	Histories   = "h"  // + name + ID: a checkpoint of a subgraph or called graph
	Answers     = "ia" // + interrupt ID: a reply that the lease's holder has yet to act on
	Orders      = "io" // what package runner has been asked to do
	Journals    = "j"  // + run + key
	Claims      = "k"  // + interrupt ID: whoever writes it first has settled the interrupt
	Safeguards  = "o"  // + run
	Pending     = "p"  // the tree of work in the current superstep
	Hosted      = "r"  // package runner's own records
	Schemas     = "s"  // + hash
)

// Numbered returns prefix and then n, in a form that sorts by n.
func Numbered(prefix string, n int64) string {
	return string(binary.BigEndian.AppendUint64(append(make([]byte, 0, 32), prefix...), uint64(n)))
}

// Number undoes Numbered. It returns 0 unless digits is exactly a number.
func Number(digits string) int64 {
	if len(digits) != 8 {
		return 0
	}
	return int64(binary.BigEndian.Uint64([]byte(digits)))
}

// Under returns the range of keys that start with prefix.
func Under(prefix string) checkpoint.Range {
	end := []byte(prefix)
	for end[len(end)-1] == 0xff {
		end = end[:len(end)-1]
	}
	end[len(end)-1]++
	return checkpoint.Range{From: prefix, To: string(end)}
}

// Only returns the range that holds just key.
func Only(key string) checkpoint.Range { return checkpoint.Range{From: key, To: key + "\x00"} }

// Delete returns the op that empties r.
func Delete(r checkpoint.Range) checkpoint.Op { return checkpoint.Op{Key: r.From, End: r.To} }

// A Digest names something by its parts.
type Digest [16]byte

// Sum returns the digest of n and parts.
func Sum(n int64, parts ...string) Digest {
	buf := binary.BigEndian.AppendUint64(make([]byte, 0, 192), uint64(n))
	for _, p := range parts {
		buf = append(binary.AppendUvarint(buf, uint64(len(p))), p...)
	}
	sum := sha256.Sum256(buf)
	return Digest(sum[:])
}

// TaskID names an ordinary task within its graph. It depends on nothing that a
// sibling does, so the task can start before its superstep is planned.
func TaskID(epoch int64, step int, node string) Digest {
	return Sum(epoch, "step", Numbered("", int64(step)), node)
}

// SendID names the task that a sender starts by its kth Send, from 1.
func SendID(sender Digest, k int) Digest { return Sum(int64(k), "send", string(sender[:])) }
