package backend_test

import (
	"fmt"
	"time"

	"github.com/superstep/superstep/memory/backend"
)

// A table's Expire removes the rows that report true.
func ExampleRow_Expired() {
	now := time.Now()
	for _, row := range []backend.Row{{ID: "forever"}, {ID: "until now", Expires: now}} {
		fmt.Println(row.ID, row.Expired(now))
	}
	// Output:
	// forever false
	// until now true
}
