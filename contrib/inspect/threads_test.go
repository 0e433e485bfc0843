package inspect_test

import (
	"testing"
	"testing/synctest"

	"github.com/superstep/superstep/checkpoint"
	"github.com/superstep/superstep/contrib/inspect"
)

func TestTheListTellsASleepingThreadFromOneThatAsks(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		store := checkpoint.NewMemory()
		pause(t, asking(t, store), "asks")
		c := newClient(t, store, inspect.WithGraphs(tenanted(t, store)))
		c.postFor("acme", "start?thread=naps", `{"graph":"tenanted","input":{"score":1}}`)
		synctest.Wait()

		type row struct {
			ID, Status string
			Sleeping   bool
		}
		list := get[struct{ Threads []row }](c, "threads")
		equal(t, "threads", list.Threads, []row{{"asks", "paused", false}, {"naps", "paused", true}})
	})
}
