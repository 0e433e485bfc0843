package clone_test

import (
	"container/list"
	"context"
	"database/sql"
	"errors"
	"log/slog"
	"math/big"
	"net/netip"
	"os"
	"reflect"
	"regexp"
	"sync"
	"testing"
	"time"
	"unique"

	"github.com/superstep/superstep/internal/clone"
	"github.com/superstep/superstep/internal/valuetest"
)

func TestNoChangeToACopyReachesTheOriginal(t *testing.T) {
	for seed := range uint64(1000) {
		source := valuetest.New(seed)
		original := source.Value(source.Type(3), 4).Addr().Interface()
		want := valuetest.Describe(original)
		copied := clone.Any(original)
		if got := valuetest.Describe(copied); got != want {
			t.Fatalf("seed %d: the copy is %s, want %s", seed, got, want)
		}
		for range 20 {
			source.Change(reflect.ValueOf(copied).Elem(), 4)
		}
		if got := valuetest.Describe(original); got != want {
			t.Fatalf("seed %d: the original became %s, want %s", seed, got, want)
		}
	}
}

func TestUnexportedFieldsAreCopied(t *testing.T) {
	type cart struct {
		items []string
		stock map[string][]int
		total *big.Int
		extra any
	}
	fresh := func() cart { return cart{[]string{"a"}, map[string][]int{"a": {1}}, big.NewInt(7), []int{1}} }
	original := fresh()
	c := clone.Of(original)
	c.items[0], c.stock["a"][0], c.extra.([]int)[0] = "b", 2, 2
	c.total.SetInt64(8)
	if !reflect.DeepEqual(original, fresh()) {
		t.Errorf("the original became %v", original)
	}
}

type problem struct{ Fields []string }

func (*problem) Error() string { return "problem" }

// An account can be stored, but has a live object inside.
type account struct{ db *sql.DB }

func (*account) MarshalText() ([]byte, error) { return nil, nil }
func (*account) UnmarshalText([]byte) error   { return nil }

func TestLiveObjectsAndIdentitiesAreKept(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	for _, v := range []any{
		new(sql.DB), os.Stdin, ctx, make(chan int), new(sync.Mutex), errors.New("x"), &problem{}, reflect.TypeFor[int](),
		time.Now(), time.Local, netip.MustParseAddr("fe80::1%eth0"), unique.Make("a"), struct{ Err error }{&problem{}}, account{new(sql.DB)},
	} {
		if clone.Of([]any{v})[0] != v {
			t.Errorf("a %T is not == to its copy", v)
		}
	}
	if got := clone.Of(slog.String("key", "a value")); got.String() != "key=a value" {
		t.Errorf("a slog.Attr became %v", got)
	}
	if !clone.Of(regexp.MustCompile(`^a+(b|c)$`)).MatchString("aac") {
		t.Error("a copied pattern does not match")
	}
}

// An ordered keeps its data as ordered maps do: in a linked list, with an index.
type ordered struct {
	order *list.List
	index map[string]*list.Element
}

func (*ordered) MarshalJSON() ([]byte, error) { return nil, nil }
func (*ordered) UnmarshalJSON([]byte) error   { return nil }

func TestContainerThatMarshalsItselfIsCopiedWhole(t *testing.T) {
	original := &ordered{order: list.New(), index: map[string]*list.Element{}}
	for _, key := range []string{"a", "b"} {
		original.index[key] = original.order.PushBack(key)
	}
	c := clone.Of(original)
	c.order.Remove(c.index["a"])
	if first := c.order.Front(); first.Value != "b" || first.Next() != nil || first.Prev() != nil {
		t.Errorf("the copy begins with %v, and should have only b", first.Value)
	}
	if original.order.Len() != 2 || original.order.Front().Value != "a" {
		t.Error("the original has changed")
	}
}

func TestCopyIsUnlocked(t *testing.T) {
	type guarded struct {
		Mu sync.Mutex `json:"-"`
		N  int
	}
	original := &guarded{N: 1}
	original.Mu.Lock()
	defer original.Mu.Unlock()
	c := clone.Of(original)
	free := c.Mu.TryLock()
	if !free || c.N != 1 {
		t.Error("the copy is locked, or has lost its value")
	}
}

func TestCyclesKeepTheirShape(t *testing.T) {
	type ring struct{ Next *ring }
	r := &ring{}
	r.Next = &ring{r}
	if c := clone.Of(r); c == r || c.Next == r.Next || c.Next.Next != c {
		t.Error("the ring was not copied as a ring")
	}
	object, items := map[string]any{}, make([]any, 1)
	object["items"], object["self"], items[0] = items, object, items
	c := clone.Of(object)
	c["new"] = 1
	copiedItems := c["items"].([]any)
	if len(object) != 2 || len(c["self"].(map[string]any)) != 3 || &copiedItems[0] == &items[0] || &copiedItems[0].([]any)[0] != &copiedItems[0] {
		t.Error("the map and the slice were not copied as cycles")
	}
}

func TestSharedBranchesAreCopiedOnce(t *testing.T) {
	type fork struct{ Left, Right *fork }
	var top *fork
	for range 200 { // as a tree, it would have 2^200 nodes
		top = &fork{top, top}
	}
	if c := clone.Of(top); c == top || c.Left != c.Right {
		t.Error("the copy has another shape")
	}
}

func TestFlatTypesNeedNoCopy(t *testing.T) {
	type flat struct {
		Name string
		At   time.Time
		Size [2]float64
	}
	if clone.For[int]() != nil || clone.For[string]() != nil || clone.For[flat]() != nil {
		t.Error("a flat type has a copier")
	}
}
