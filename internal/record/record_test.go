package record

import (
	"encoding/binary"
	"errors"
	"fmt"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"

	"github.com/superstep/superstep/checkpoint"
	"github.com/superstep/superstep/internal/codec"
)

var equal = cmpopts.EquateEmpty()

var stored = Posted

func sampleFrontier() Frontier {
	return Frontier{
		Ran:   []string{"a"},
		Tasks: []Task{{Node: "b", Fired: []string{"a"}}, {Node: "c", Send: true, Args: []Value{{Channel: "n", Schema: 7, Replace: true, Data: []byte("1")}}}},
		Held:  []Task{{Node: "d", Fired: []string{"a"}}},
		Joins: []Join{{"e", 1, []string{"a"}}},
	}
}

func edit(op codec.Op, data string) codec.Edit { return codec.Edit{Op: op, Data: []byte(data)} }

func sampleChain() []*Checkpoint {
	return []*Checkpoint{
		{ID: 1, Kind: Input, Base: 1, Run: 1, Epoch: 1, Time: 5, Frontier: sampleFrontier(), Whole: true,
			Values:  []Value{{Channel: "list", Schema: 9, Data: []byte("[1,2]")}, {Channel: "map", Schema: 8, Data: []byte(`{"a":1}`)}},
			Changes: []Change{{Channel: "list", Schema: 9, Edits: []codec.Edit{edit(codec.Set, "[1,2]")}}}},
		{ID: 2, Kind: Step, Parent: 1, Base: 1, Run: 1, Epoch: 2, Step: 1, Time: 6, By: "me", Outer: 4,
			Header: &Header{Outer: "h", OuterStep: 2, Task: Sum(1), Node: "sub", Shared: []string{"list"}},
			Logs: []TaskLog{{Node: "b", Send: 1, Ending: Caught, Timing: Timing{1, 2, 3, "f"}, Routes: []RouteLog{{"c", 2}},
				Writes: []Value{{Channel: "new"}, {Channel: "list", Schema: 9, Replace: true, Data: []byte("[6]")}}, Inner: []InnerLog{{"h", "g", true}}}},
			Changes: []Change{
				{Channel: "list", Schema: 0, Edits: []codec.Edit{{Op: codec.Splice, At: 1, Drop: 1, Data: []byte("[5]")}, edit(codec.Append, "[6]")}},
				{Channel: "map", Schema: 0, Edits: []codec.Edit{edit(codec.Put, `{"b":2}`), edit(codec.Delete, `{"a":0}`)}},
				{Channel: "new", Schema: 7, Edits: []codec.Edit{edit(codec.Set, "true")}}}},
	}
}

func sampleReply() *Reply {
	return &Reply{ID: "id", Run: 1, Path: []string{"sub"}, Node: "n", Question: "q", Prompt: []byte("1"), Value: []byte("true"), By: "me", Asked: 3, At: 4}
}

// bodies has a sample of each other kind of record, by key.
func bodies() map[string]Body {
	timing := Timing{Started: 1, Ended: 2, Attempts: 2, Failure: "f"}
	values := []Value{{Channel: "n", Schema: 7, Data: []byte("2")}}
	return map[string]Body{
		"pt": &Breaks{Before: []string{"a"}, After: []string{"b"}, Passed: true},
		"pr": &Result{Writes: values, Routes: sampleFrontier().Tasks, Caught: true, Given: true, Timing: timing},
		"pq": &Note{Timing: timing, Waiting: true, Error: "e", Codes: []string{"c"}, Where: []string{"n"},
			Interrupts: []Interrupt{{"id", "q", "s", "r", []byte("1"), []byte("2"), []byte("{}"), 3, 4, ForSignal}}},
		"pn": &Cursor{Last: 3, Drafted: true},
		"pc": &Call{ID: Sum(1), Graph: "g", Scope: "s", Input: Sum(2), Code: Sum(3), Nodes: []string{"a"}, Count: 2},
		"pw": &Draft{Key: "k", Writes: values, Closing: values},
		"pf": &Early{Node: "n", Reads: []string{"a"}},
		"po": &SafeguardList{{"k", []byte("1")}},
		"pe": new(Blob("4")),
		"g1": &Signal{Name: "paid", Value: []byte("1"), By: "me", At: 5},
	}
}

func samples() (records []checkpoint.Record) {
	for key, body := range bodies() {
		records = append(records, stored(Put(key, body, 0)))
	}
	return append(records, stored(sampleChain()[0].Put(Checkpoints)), stored(sampleChain()[1].Put(Checkpoints)), stored(sampleReply().Put()))
}

func decodeAny(r checkpoint.Record) (any, error) {
	switch r.Key[:1] {
	case Checkpoints:
		return DecodeCheckpoint(Checkpoints, r)
	case Replies:
		return DecodeReply(r)
	}
	sample, known := bodies()[r.Key]
	if !known {
		return DecodeBlob(r)
	}
	body := reflect.New(reflect.TypeOf(sample).Elem()).Interface().(Body)
	return body, Decode(r, body)
}

func rebuild(chain []*Checkpoint) ([]Value, error) {
	logs, err := Logs(chain)
	if err != nil {
		return nil, err
	}
	return logs.Values()
}

func TestRecordsComeBack(t *testing.T) {
	check := func(want, got any, err error) {
		t.Helper()
		if diff := cmp.Diff(want, got, equal); err != nil || diff != "" {
			t.Errorf("%v (-want +got):\n%s", err, diff)
		}
	}
	for _, c := range sampleChain() {
		got, err := DecodeCheckpoint(Checkpoints, stored(c.Put(Checkpoints)))
		check(c, got, err)
	}
	reply, err := DecodeReply(stored(sampleReply().Put()))
	check(sampleReply(), reply, err)
	for key, want := range bodies() {
		got, err := decodeAny(stored(Put(key, want, 0)))
		check(want, got, err)
	}
	values, err := rebuild(sampleChain())
	check([]Value{{Channel: "list", Schema: 9, Data: []byte("[1,5,6]")}, {Channel: "map", Schema: 8, Data: []byte(`{"b":2}`)}, {Channel: "new", Schema: 7, Data: []byte("true")}}, values, err)
}

// The example in docs/format.md.
func TestDocumentedRecord(t *testing.T) {
	if got := fmt.Sprintf("% x", PutBlob(Numbered(Journals, 1)+"n", []byte("42")).Value); got != "02 02 34 32 ea d7 a6 e2" {
		t.Errorf("the record is %s", got)
	}
}

func TestEveryFlippedBitAndCutIsCaught(t *testing.T) {
	for _, r := range samples() {
		refuse := func(key string, value []byte) {
			if _, err := decodeAny(checkpoint.Record{Key: key, Value: value}); !errors.Is(err, checkpoint.ErrFormat) {
				t.Fatalf("%q = %x, from %q = %x, gave %v", key, value, r.Key, r.Value, err)
			}
		}
		flip := func(data []byte, bit int) []byte { data[bit/8] ^= 1 << (bit % 8); return data }
		for bit := range 8 * len(r.Value) {
			refuse(r.Key, flip(slices.Clone(r.Value), bit))
			refuse(r.Key, r.Value[:bit/8])
		}
		for bit := range 8 * len(r.Key) {
			refuse(string(flip([]byte(r.Key), bit)), r.Value)
		}
	}
}

func TestRebuildRefusesABrokenChain(t *testing.T) {
	gap, misfit := sampleChain(), sampleChain()
	gap[1].ID, gap[1].Parent = 3, 2
	misfit[1].Changes[0].Edits[0].At = 9
	for name, chain := range map[string][]*Checkpoint{"gap": gap, "no base": sampleChain()[1:], "misfit": misfit} {
		if _, err := rebuild(chain); !errors.Is(err, checkpoint.ErrFormat) {
			t.Errorf("%s: %v", name, err)
		}
	}
}

// FuzzDecode gives its input a good checksum, so that it reaches the decoder.
func FuzzDecode(f *testing.F) {
	for _, r := range samples() {
		f.Add(r.Key, r.Value[:len(r.Value)-4])
	}
	f.Fuzz(func(t *testing.T, key string, body []byte) {
		if key == "" {
			return
		}
		got, err := decodeAny(checkpoint.Record{Key: key, Value: binary.BigEndian.AppendUint32(slices.Clone(body), checksum(key, body))})
		if c, ok := got.(*Checkpoint); ok && err == nil {
			if c.ID > 0 {
				again, err := DecodeCheckpoint(Checkpoints, stored(c.Put(Checkpoints)))
				if diff := cmp.Diff(c, again, equal); err != nil || diff != "" {
					t.Fatalf("stored again: %v\n%s", err, diff)
				}
			}
			_, err = rebuild([]*Checkpoint{sampleChain()[0], c})
		}
		if err != nil && !errors.Is(err, checkpoint.ErrFormat) {
			t.Fatalf("%v is not an ErrFormat", err)
		}
	})
}

func TestWritesThatMakeUpAChangeAreStoredOnce(t *testing.T) {
	a, b := `"`+strings.Repeat("a", 500)+`"`, `"`+strings.Repeat("b", 500)+`"`
	c := &Checkpoint{ID: 2, Changes: []Change{{Channel: "list", Edits: []codec.Edit{edit(codec.Append, "["+a+","+b+"]")}}},
		Logs: []TaskLog{{Writes: []Value{{Channel: "list", Data: []byte("[" + a + "]")}}}, {Writes: []Value{{Channel: "list", Data: []byte("[" + b + "]")}}}}}
	op := c.Put(Checkpoints)
	got, err := DecodeCheckpoint(Checkpoints, stored(op))
	if diff := cmp.Diff(c, got, equal); err != nil || diff != "" || len(op.Value) > 1100 {
		t.Errorf("%d bytes, %v:\n%s", len(op.Value), err, diff)
	}
}
