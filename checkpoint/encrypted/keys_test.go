package encrypted_test

import (
	"regexp"
	"testing"
	"time"

	"github.com/superstep/superstep/checkpoint"
	"github.com/superstep/superstep/internal/expect"
)

// If the same conversation made the same digests twice, anyone could test a guess of it.
func TestNoDigestInAKeyFollowsFromTheContentAlone(t *testing.T) {
	eachDatabase(t, func(t *testing.T, db database) {
		s, threads := newSecrets(), wrap(t, db.store, newKey)
		seen := map[string]int{}
		for round := 1; round <= 2; round++ {
			converse(t, db, threads, s)
			_, found, err := db.store.Read(t.Context(), "chat", checkpoint.Range{From: "\x00", To: "\xff"})
			expect.NoError(t, err)
			for _, rec := range found[0] {
				for _, digest := range regexp.MustCompile(`(?:prompt|standing|leader|effect)/([\w-]{16,})`).FindAllString(rec.Key, -1) {
					if round == 2 && seen[digest] == 1 {
						t.Errorf("both threads have the key %q", rec.Key)
					}
					seen[digest] = round
				}
			}
			lease := checkpoint.Lease{Thread: "chat", Owner: "test", TTL: time.Minute}
			_, err = threads.Acquire(t.Context(), lease, false)
			expect.NoError(t, err)
			expect.NoError(t, threads.Delete(t.Context(), lease))
		}
		if len(seen) < 8 {
			t.Errorf("found only these digests: %v", seen)
		}
	})
}
