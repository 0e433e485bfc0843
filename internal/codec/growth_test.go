package codec_test

import (
	"fmt"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/superstep/superstep/internal/clone"
	"github.com/superstep/superstep/internal/codec"
)

// grows checks that a value which gains one item at each step is stored once, and comes back.
func grows[T any](value T, add func(v *T, item string)) func(*testing.T) {
	return func(t *testing.T) {
		const steps, itemSize = 100, 200
		typ := codec.Analyze(reflect.TypeFor[T]())
		chain, _ := typ.Diff(nil, &value)
		size := 0
		for i := range steps {
			old := clone.Of(value)
			add(&value, fmt.Sprintf("%*d", itemSize, i))
			edits, err := typ.Diff(&old, &value)
			if err != nil {
				t.Fatal(err)
			}
			for _, e := range edits {
				size += len(e.Data) + len(strings.Join(e.Path, ""))
			}
			chain = append(chain, edits...)
		}
		if size > 4*steps*itemSize {
			t.Errorf("the edits take %d bytes, for %d of data", size, steps*itemSize)
		}
		var back T
		stored, err := codec.Apply(chain)
		if err == nil {
			err = codec.Decode(stored, &back)
		}
		if err != nil || !codec.Identical(back, value) {
			t.Errorf("it came back changed: %v", err)
		}
	}
}

func TestWhatGrowsInsideAValueIsStoredOnce(t *testing.T) {
	type (
		Notes struct {
			Items []string `json:"items,omitempty"`
		}
		doc struct {
			*Notes
			Edited time.Time
			Text   string
			Data   []byte
			Seen   map[string]bool
		}
		object = map[string]any
		lists  = map[string][]string
	)
	for name, test := range map[string]func(*testing.T){
		"embedded": grows(doc{Notes: &Notes{}}, func(d *doc, item string) { d.Items, d.Edited = append(d.Items, item), time.Now() }),
		"text":     grows(&doc{}, func(d **doc, item string) { (*d).Text += item }),
		"not text": grows(doc{}, func(d *doc, item string) { d.Text += "\xa9" + item + "\xc3" }),
		"bytes":    grows(doc{}, func(d *doc, item string) { d.Data = append(d.Data, item...) }),
		"set":      grows(doc{Seen: map[string]bool{}}, func(d *doc, item string) { d.Seen[item] = true }),
		"key":      grows(lists{}, func(m *lists, item string) { (*m)["k"] = append((*m)["k"], item) }),
		"odd keys": grows(lists{}, func(m *lists, item string) { (*m)["\xff"] = append((*m)["\xff"], item) }),
		"item":     grows([]Notes{{}, {}}, func(l *[]Notes, item string) { (*l)[0].Items = append((*l)[0].Items, item) }),
		"array":    grows([2][]string{}, func(a *[2][]string, item string) { a[1] = append(a[1], item) }),
		"front":    grows(Notes{}, func(n *Notes, item string) { n.Items = slices.Insert(n.Items, 0, item) }),
		"any": grows(object{"in": object{"list": []string{}}}, func(m *object, item string) {
			in := (*m)["in"].(object)
			in["list"], in["count"] = append(in["list"].([]string), item), len(in["list"].([]string))
		}),
		"window": grows(Notes{}, func(n *Notes, item string) {
			n.Items = append(n.Items, item)
			if len(n.Items) > 50 {
				n.Items = n.Items[20:]
			}
		}),
	} {
		t.Run(name, test)
	}
}

func TestEditsFitAValueStoredBeforeItsTypeGainedAField(t *testing.T) {
	type doc struct {
		Text  string
		Added struct{ Scores [64]int }
	}
	old := doc{Text: strings.Repeat("x", 200)}
	next := old
	next.Added.Scores[1] = 1
	edits, err := codec.Analyze(reflect.TypeFor[doc]()).Diff(&old, &next)
	if err != nil {
		t.Fatal(err)
	}
	var back doc
	stored, err := codec.Apply(append([]codec.Edit{{Op: codec.Set, Data: []byte(`{"Text":"` + old.Text + `"}`)}}, edits...))
	if err == nil {
		err = codec.Decode(stored, &back)
	}
	if err != nil || back != next {
		t.Errorf("it came back as %v, %v", back, err)
	}
}

func TestApplyTakesASetAnywhere(t *testing.T) {
	edit := func(op codec.Op, data string, path ...string) codec.Edit {
		return codec.Edit{Op: op, Path: path, Data: []byte(data)}
	}
	got, err := codec.Apply([]codec.Edit{
		edit(codec.Append, `[0]`), edit(codec.Set, `1`), edit(codec.Set, `{"z":[1,2],"a":"x"}`),
		edit(codec.Set, "3\x00"+`{"type":"int"}`, "z", "1"), edit(codec.Append, `"y"`, "a"),
	})
	if want := `{"z":[1,3],"a":"xy"}` + "\x00" + `{"/z":{"/1":{"type":"int"}}}`; err != nil || string(got) != want {
		t.Errorf("got %q, %v; want %q", got, err, want)
	}
	for _, path := range [][]string{{"missing"}, {"z", "2"}, {"z", "x"}, {"z", "0", "0"}} {
		if got, err := codec.Apply([]codec.Edit{edit(codec.Set, `{"z":[1,2]}`), edit(codec.Set, `0`, path...)}); err == nil {
			t.Errorf("at %q got %s, want an error", path, got)
		}
	}
}
