package record

import (
	"encoding/binary"
	"errors"
	"fmt"
	"slices"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"

	"github.com/superstep/superstep/checkpoint"
	"github.com/superstep/superstep/internal/codec"
)

var equal = cmp.Options{cmpopts.IgnoreUnexported(Frontier{}), cmpopts.EquateEmpty()}

func stored(op checkpoint.Op) checkpoint.Record {
	return checkpoint.Record{Key: op.Key, Value: op.Value}
}

func sampleFrontier() Frontier {
	return Frontier{
		Ran:   []string{"a"},
		Tasks: []Task{{Node: "b", Fired: []string{"a"}}, {Node: "c", Send: true, Args: []Value{{"n", 7, true, []byte("1")}}}},
		Held:  []Task{{Node: "d", Fired: []string{"a"}}},
		Joins: []Join{{"e", 1, []string{"a"}}},
	}
}

func edit(op codec.Op, data string) codec.Edit { return codec.Edit{Op: op, Data: []byte(data)} }

func sampleChain() []*Checkpoint {
	return []*Checkpoint{
		{ID: 1, Kind: Input, Base: 1, Run: 1, Visit: 1, Time: 5, Frontier: sampleFrontier(), Whole: true,
			Values:  []Value{{Channel: "list", Schema: 9, Data: []byte("[1,2]")}, {Channel: "map", Schema: 8, Data: []byte(`{"a":1}`)}},
			Changes: []Change{{"list", 9, []codec.Edit{edit(codec.Set, "[1,2]")}}}},
		{ID: 2, Kind: Step, Parent: 1, Base: 1, Run: 1, Visit: 2, Step: 1, Time: 6, Changes: []Change{
			{"list", 0, []codec.Edit{{Op: codec.Splice, At: 1, Drop: 1, Data: []byte("[5]")}, edit(codec.Append, "[6]")}},
			{"map", 0, []codec.Edit{edit(codec.Put, `{"b":2}`), edit(codec.Delete, `{"a":0}`)}},
			{"new", 7, []codec.Edit{edit(codec.Set, "true")}}}},
	}
}

func sampleReply() *Reply {
	return &Reply{ID: "id", Run: 1, Path: []string{"sub"}, Node: "n", Question: "q", Prompt: []byte("1"), Value: []byte("true"), By: "me", Asked: 3, At: 4}
}

func sampleWork() (*Work, []checkpoint.Record) {
	root := &Work{Key: Pending}
	sub := root.Task(TaskID(1, "sub", 0))
	inner := sub.Task(TaskID(1, "ask", 0))
	var records []checkpoint.Record
	for _, op := range []checkpoint.Op{
		root.SetBreaks(&Breaks{Before: []string{"a"}, After: []string{"b"}, Passed: true}),
		root.Task(TaskID(1, "c", 1)).SetResult(&Result{Writes: []Value{{"n", 7, false, []byte("2")}}, Routes: sampleFrontier().Tasks, Caught: true}),
		sub.AddStep(&InnerStep{Writes: []Value{{"n", 7, false, []byte("3")}}, Frontier: sampleFrontier()}),
		inner.SetNote(&Note{Attempts: 2, Waiting: true, Error: "e", Interrupts: []Interrupt{{"id", "q", "s", "r", []byte("1"), []byte("2"), []byte("{}"), 3, 4}}}),
		inner.SetAnswered("id"),
		inner.SetEntry("okey", []byte("4")),
	} {
		records = append(records, stored(op))
	}
	slices.SortFunc(records, func(a, b checkpoint.Record) int { return slices.Compare([]byte(a.Key), []byte(b.Key)) })
	return root, records
}

func samples() []checkpoint.Record {
	_, records := sampleWork()
	return append(records, stored(sampleChain()[0].Put()), stored(sampleChain()[1].Put()), stored(sampleReply().Put()))
}

func decodeAny(r checkpoint.Record) (any, error) {
	switch r.Key[:1] {
	case Checkpoints:
		return DecodeCheckpoint(r)
	case Replies:
		return DecodeReply(r)
	}
	return DecodeWork([]checkpoint.Record{r})
}

func TestRecordsComeBack(t *testing.T) {
	check := func(want, got any, err error) {
		t.Helper()
		if diff := cmp.Diff(want, got, equal); err != nil || diff != "" {
			t.Errorf("%v (-want +got):\n%s", err, diff)
		}
	}
	for _, c := range sampleChain() {
		got, err := DecodeCheckpoint(stored(c.Put()))
		check(c, got, err)
	}
	reply, err := DecodeReply(stored(sampleReply().Put()))
	check(sampleReply(), reply, err)
	want, records := sampleWork()
	work, err := DecodeWork(records)
	check(want, work, err)
	values, err := Rebuild(sampleChain())
	check([]Value{{"list", 9, false, []byte("[1,5,6]")}, {"map", 8, false, []byte(`{"b":2}`)}, {"new", 7, false, []byte("true")}}, values, err)
}

// The example in docs/format.md.
func TestDocumentedRecord(t *testing.T) {
	if got := fmt.Sprintf("% x", PutBlob(Numbered(Journals, 1)+"n", []byte("42")).Value); got != "01 02 34 32 f8 62 09 0c" {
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
		if _, err := Rebuild(chain); !errors.Is(err, checkpoint.ErrFormat) {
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
				again, err := DecodeCheckpoint(stored(c.Put()))
				if diff := cmp.Diff(c, again, equal); err != nil || diff != "" {
					t.Fatalf("stored again: %v\n%s", err, diff)
				}
			}
			_, err = Rebuild([]*Checkpoint{sampleChain()[0], c})
		}
		if err != nil && !errors.Is(err, checkpoint.ErrFormat) {
			t.Fatalf("%v is not an ErrFormat", err)
		}
	})
}
