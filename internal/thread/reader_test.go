package thread

import (
	"slices"
	"strings"
	"testing"

	"github.com/superstep/superstep/checkpoint"
	"github.com/superstep/superstep/internal/record"
)

// filled stores count journal entries, some of which are large, and returns their keys.
func filled(t *testing.T, count int) (Reader, []string) {
	store := checkpoint.NewMemory()
	open, err := Open(t.Context(), store, "t", Options{Lease: DefaultLease, Create: true})
	if err != nil {
		t.Fatal(err)
	}
	var keys []string
	for i := range count {
		key := record.Numbered(record.Journals, int64(i/2))
		if i%2 == 1 { // It is the very next key, which a page's edge must not pass over.
			key += "\x00"
		}
		keys = append(keys, key)
		open.Queue(record.PutBlob(key, valueAt(key)))
	}
	open.Queue(record.PutBlob(record.Claims+"beyond", []byte("1")))
	if err := open.Close(); err != nil {
		t.Fatal(err)
	}
	return Reader{Source: store, ID: "t"}, keys
}

func valueAt(key string) []byte {
	if key[len(key)-1]%16 == 15 {
		return []byte(key + `"` + strings.Repeat("x", record.Large) + `"`)
	}
	return []byte(key)
}

func TestScanVisitsEachRecordOnceAcrossPages(t *testing.T) {
	for _, count := range []int{0, 1, 31, 32, 33, 160, 161, 672, 1300} {
		reader, keys := filled(t, count)
		for _, reverse := range []bool{false, true} {
			want := slices.Clone(keys)
			if reverse {
				slices.Reverse(want)
			}
			for _, most := range []int{33, count + 1} {
				var got []string
				over := record.Under(record.Journals)
				over.Reverse = reverse
				err := reader.Scan(t.Context(), over, func(rec checkpoint.Record) (bool, error) {
					got = append(got, rec.Key)
					value, err := record.DecodeBlob(rec)
					if !slices.Equal(value, valueAt(rec.Key)) {
						t.Errorf("record %q did not come back whole", rec.Key)
					}
					return len(got) < most, err
				})
				if err != nil || !slices.Equal(got, want[:min(most, count)]) {
					t.Errorf("of %d records, with reverse=%v and a stop at %d, it visited %d: %v", count, reverse, most, len(got), err)
				}
			}
		}
	}
}
