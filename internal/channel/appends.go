package channel

import (
	"reflect"
	"runtime"
	"slices"
	"sync"

	"github.com/superstep/superstep/internal/codec"
)

// minShare is the fewest edits that are worth a goroutine.
const minShare = 64

// DecodeAppends decodes a long list that has only been appended to, such as a
// conversation, on every core and without first joining its JSON. It returns nil
// for any other edits, or if decoding fails; [codec.Apply] and [Def.Decode] then
// give the value or the reason.
func (d *Def) DecodeAppends(edits []codec.Edit) Write {
	if len(edits) < minShare || d.GoType.Kind() != reflect.Slice || d.Type.Schema.Type != "array" || !edits[0].Whole() ||
		slices.ContainsFunc(edits[1:], func(e codec.Edit) bool { return e.Op != codec.Append || len(e.Path) > 0 }) {
		return nil
	}
	parts := reflect.MakeSlice(reflect.SliceOf(d.GoType), len(edits), len(edits))
	share := max(minShare, len(edits)/runtime.GOMAXPROCS(0)+1)
	var group sync.WaitGroup
	for first := 0; first < len(edits); first += share {
		group.Go(func() {
			i := first
			defer func() {
				if recover() != nil { // in an item's UnmarshalJSON
					parts.Index(i).SetZero()
				}
			}()
			for ; i < min(first+share, len(edits)); i++ {
				if codec.Decode(edits[i].Data, parts.Index(i).Addr().Interface()) != nil {
					parts.Index(i).SetZero()
				}
			}
		})
	}
	group.Wait()
	list := reflect.New(d.GoType)
	for _, part := range parts.Seq2() {
		if part.Len() == 0 { // no stored part is empty, so it failed
			return nil
		}
		list.Elem().Set(reflect.AppendSlice(list.Elem(), part))
	}
	return d.wrap(list.Interface(), false)
}
