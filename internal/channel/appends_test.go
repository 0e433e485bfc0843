package channel

import (
	"fmt"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/superstep/superstep/internal/codec"
)

func TestDecodeAppends(t *testing.T) {
	c := New[[]int]("list", nil)
	edits, want := []codec.Edit{{Op: codec.Set, Data: []byte(`[-1]`)}}, []int{-1}
	for i := range 1000 {
		edits, want = append(edits, codec.Edit{Op: codec.Append, Data: fmt.Appendf(nil, "[%d,0]", i)}), append(want, i, 0)
	}
	if diff := cmp.Diff(want, c.Value(c.DecodeAppends(edits))); diff != "" {
		t.Error(diff)
	}
	for _, bad := range []codec.Edit{{Op: codec.Append, Data: []byte(`[1,"x"]`)}, {Op: codec.Append, Data: []byte(`null`)}, {Op: codec.Splice, Data: []byte(`[1]`)}} {
		if edits[700] = bad; c.DecodeAppends(edits) != nil {
			t.Errorf("it decoded a list with the edit %v %s", bad.Op, bad.Data)
		}
	}
}
