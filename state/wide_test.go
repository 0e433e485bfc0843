package state_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/superstep/superstep/state"
)

func ExampleSnapshot_Scan() {
	userID := state.Value[string]("user_id")
	tags := state.Value[[]string]("tags")
	s := state.NewSnapshot(userID.Write("u7"), tags.Write([]string{"new"}))

	var view struct {
		UserID string
		Labels []string `state:"tags"`
	}
	err := s.Scan(&view)
	fmt.Println(view, err)
	// Output: {u7 [new]} <nil>
}

func TestScanCopiesAndReachesEmbeddedFields(t *testing.T) {
	list, anything := state.Value[[]int]("list"), state.Value[any]("anything")
	s := state.NewSnapshot(list.Write([]int{1}), anything.Write(nil))
	type base struct{ List []int }
	view := struct {
		base
		Anything any
		Absent   int
		Kept     int `state:"-"`
	}{Anything: "stale", Absent: 3, Kept: 4}
	if err := s.Scan(&view); err != nil {
		t.Fatal(err)
	}
	if got := fmt.Sprint(view); got != "{{[1]} <nil> 0 4}" {
		t.Fatalf("got %s", got)
	}
	view.List[0] = 2
	if list.Get(s)[0] != 1 {
		t.Error("changing a field changed the snapshot")
	}
}

func TestScanRefusesWhatDoesNotFit(t *testing.T) {
	s := state.NewSnapshot(state.Value[int]("n").Write(1), state.Value[int]("a_b").Write(2), state.Value[int]("ab").Write(3))
	partial := &struct{ N, AB int }{}
	for want, dst := range map[string]any{
		"needs a pointer to a struct": struct{ N int }{},
		"was given <nil>":             nil,
		"was given *struct":           (*struct{})(nil),
		`channel "n" holds int`:       &struct{ N string }{},
		`fits both "a_b" and "ab"`:    partial,
		"is unexported": &struct {
			n int `state:"n"`
		}{},
	} {
		if err := s.Scan(dst); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
	if partial.N != 0 {
		t.Error("a failed Scan changed the struct")
	}
}
